"""The thread that does the slow part of every query, so that the event loop goes on filtering."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from aiohttp import web

MOST_WAITING = 64
Answer = TypeVar("Answer")


class QueryThread:
    """Its own thread, since a checkpoint must not queue behind queries in the loop's pool."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "queries")
        self._turn, self._waiting = asyncio.Lock(), 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """One query at a time, so that a crowd of them costs the loop no more than one does."""
        if self._waiting >= MOST_WAITING:
            raise web.HTTPServiceUnavailable(
                text="too many queries are waiting", headers={"Retry-After": "1"}
            )
        self._waiting += 1
        try:
            async with self._turn:
                yield
        finally:
            self._waiting -= 1

    async def run(self, work: Callable[[], Answer]) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
