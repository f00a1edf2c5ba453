"""Writing one piece of output while the next is being made."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


def overlapped(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> Iterator[Answer]:
    """`map`, with `work` on a thread and at most two pieces in hand."""
    with ThreadPoolExecutor(1) as thread:
        working: list[Future[Answer]] = []
        for piece in pieces:
            working.append(thread.submit(work, piece))
            if len(working) > 1:
                yield working.pop(0).result()
        yield from map(Future.result, working)
