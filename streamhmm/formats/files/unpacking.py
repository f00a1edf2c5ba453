"""Whatever was given, as a file that can be read twice: off its pipe, unzipped, and in UTF-8."""

import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from io import UnsupportedOperation
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

PARQUET = b"PAR1"
WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
_PATIENCE = 0.1  # seconds


def is_pipe(path: Path | str) -> bool:
    return str(path) == "-" or not Path(path).is_file()


def arriving(path: Path | str) -> Iterator[bytes]:
    """A pipe's bytes as they come, and b"" while none do.

    A thread does the waiting, since polars sets up Ctrl-C so that it interrupts no read.
    """
    chunks: Queue[bytes | OSError] = Queue(64)

    def pump(descriptor: int) -> None:
        try:
            while chunk := os.read(descriptor, 1 << 20):
                chunks.put(chunk)
            chunks.put(b"")
        except OSError as error:
            chunks.put(error)

    with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as pipe:
        try:
            Thread(target=pump, args=[pipe.fileno()], daemon=True).start()
        except UnsupportedOperation:  # it is in memory
            yield pipe.read()
            return
        while True:
            try:
                chunk = chunks.get(timeout=_PATIENCE)
            except Empty:
                yield b""
                continue
            if isinstance(chunk, OSError):
                raise chunk
            if not chunk:
                return
            yield chunk


def on_disk(path: Path | str, scratch: Path) -> Path:
    if not is_pipe(path):
        return Path(path).absolute()
    with (scratch / "input").open("wb") as copy:
        copy.writelines(arriving(path))
    return scratch / "input"


def unpacked(file: Path, encoding: str | None, scratch: Path) -> Path:
    if start_of(file).startswith(_GZIP):
        try:
            with gzip.open(file) as packed, (file := scratch / "unzipped").open("wb") as copy:
                shutil.copyfileobj(packed, copy)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged or cut short ({error})") from None
    if encoding is None or start_of(file).startswith((PARQUET, *WORKBOOK)):
        return file
    try:
        with (
            file.open(encoding=encoding, newline="") as text,
            (scratch / "decoded").open("w", encoding="utf-8", newline="") as decoded,
        ):
            shutil.copyfileobj(text, decoded)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not one like windows-1252 or utf-16") from None
    except UnicodeError as error:
        raise ValueError(f"it is not {encoding} text, as --encoding says ({error})") from None
    return scratch / "decoded"


def start_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(256)
