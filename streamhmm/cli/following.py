"""A pipe that stays open, as from `tail -f`, filtered a few lines at a time."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import (
    Loaded,
    admitted,
    feed_settings,
    load,
    loaded_from,
    note,
    read_copy,
)
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.settings import Limits
from streamhmm.formats.files.columns import is_naming
from streamhmm.formats.files.layout import NO_SEPARATOR, find_separator
from streamhmm.formats.files.sources import SAMPLE_ROWS
from streamhmm.formats.files.unpacking import arriving, is_pipe, start_of
from streamhmm.formats.predictor_file import load_feed

# An open pipe that brings fewer bytes than this in these seconds is no file being copied.
TRICKLE, SECONDS = 1 << 18, 0.5


def pieces(
    file: Path, options: FileOptions, model: Path | None, forecast: dict[str, Any], follow: bool
) -> Iterator[Loaded]:
    """A file is one piece. Each must have been run before the next is asked for."""
    if not (follow and is_pipe(file)):
        yield load(file, options, model, forecast=forecast)
        return
    settings, limits = feed_settings(options, model, {"forecast": forecast})
    feed, chunks = load_feed(settings), arriving(file)
    with TemporaryDirectory(prefix="streamhmm-") as scratch:
        copy = Path(scratch, "input")
        if _stays_open(chunks, copy, options):
            yield from _Follower(file, copy, options, feed, limits).pieces(chunks)
        else:
            table = read_copy(file, copy, options, feed)
            for line in table.notes:
                note(line)
            yield loaded_from(table, file, options, feed, limits)


def _stays_open(chunks: Iterator[bytes], copy: Path, options: FileOptions) -> bool:
    """Copies the pipe until it ends, or turns out to be a trickle of lines that stand alone."""
    with copy.open("wb", buffering=0) as kept:
        since, size = time.monotonic(), 0
        for chunk in chunks:
            if not kept.tell():
                since = time.monotonic()
            kept.write(chunk)
            if time.monotonic() - since > SECONDS:
                if kept.tell() - size < TRICKLE and _has_lone_lines(copy, options):
                    return True
                since, size = time.monotonic(), kept.tell()
    return False


def _has_lone_lines(copy: Path, options: FileOptions) -> bool:
    with suppress(UnicodeDecodeError), copy.open(encoding="utf-8-sig") as text:
        lines = [line for line in text.readlines(1 << 16) if line.endswith("\n") and line.strip()]
        if lines and b"\0" not in start_of(copy) and not lines[0].startswith(("sep=", "#")):
            separator = find_separator(lines[:SAMPLE_ROWS], options.decimal)
            return lines[0].startswith("{") or separator == NO_SEPARATOR
    return False


class _Follower:
    """The first lines are read as a file is, and settle the columns for all that follow."""

    def __init__(
        self, file: Path, copy: Path, options: FileOptions, feed: Feed, limits: Limits
    ) -> None:
        self._file, self._copy, self._options = file, copy, options
        self._feed, self._limits = feed, limits
        self._rows = 0

    def pieces(self, chunks: Iterator[bytes]) -> Iterator[Loaded]:
        batches = _whole_lines(chain([self._copy.read_bytes()], chunks))
        first, header = self._first(batches)
        yield first
        engine = first.engine
        intake = Intake(engine, self._limits)
        for batch in batches:
            waiting = [batch]
            while waiting:
                lines = waiting.pop()
                self._copy.write_bytes(header + b"".join(lines))
                try:
                    table = read_copy(self._file, self._copy, self._options, self._feed)
                    table = replace(table, row=table.row + self._rows)
                    piece = admitted(table, self._file, engine, intake, self._limits)
                except ValueError as error:
                    # As for a worker, one bad line stops nothing.
                    if half := len(lines) // 2:
                        waiting += [lines[half:], lines[:half]]
                        continue
                    cause = re.sub(r"^.*?: (row \d+[:,] )?", "", str(error))
                    note(f"left out row {self._rows + 1}: {cause}")
                else:
                    if len(piece.batch):
                        yield piece
                self._rows += len(lines)

    def _first(self, batches: Iterator[list[bytes]]) -> tuple[Loaded, bytes]:
        """Also returns the header that later lines need."""
        lines, options, feed = next(batches), self._options, self._feed
        is_json = lines[0].lstrip(b"\xef\xbb\xbf").startswith(b"{")
        if is_json and not (options.stream or feed.settings.stream):
            options = replace(options, stream=_naming_fields(lines[0], options, feed) or None)
        elif not is_json and len(lines) == 1 and not _is_reading(lines[0], feed):
            lines += next(batches, [])  # it may be a header
        self._copy.write_bytes(b"".join(lines))
        table = read_copy(self._file, self._copy, options, feed)
        for line in [*table.notes, "the pipe stays open, so lines are filtered as they come"]:
            note(line)
        if not is_json:
            options = replace(options, value=["value"])
        elif not (options.value or feed.fields):
            options = replace(options, value=table.values.columns)
        if not feed.settings.stream:
            options = replace(options, stream=[*table.streams.columns, ""])
        self._options, self._rows = options, int(table.row.max())
        first = loaded_from(table, self._file, options, feed, self._limits)
        return first, b"" if is_json else b"value\n"


def _is_reading(line: bytes, feed: Feed) -> bool:
    word = line.decode().strip()
    return not word[:1].isalpha() or word in feed.spellings.values()


def _naming_fields(line: bytes, options: FileOptions, feed: Feed) -> list[str]:
    """The first lines may all be one sensor's, so go by the fields' names."""
    with suppress(ValueError):
        record, values = json.loads(line), options.value or feed.fields
        named = [key for key, cell in record.items() if is_naming(key) and isinstance(cell, str)]
        if "stream" not in record and len(record) > len(named):
            return [key for key in named if key not in values]
    return []


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    rest = b""
    for chunk in chain(chunks, [b"\n"]):
        *lines, rest = (rest + chunk).split(b"\n")
        if lines := [line + b"\n" for line in lines if line.strip()]:
            yield lines
