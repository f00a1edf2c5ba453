"""Where a command's rows go: JSON Lines when piped, a table on a terminal, or a file."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from streamhmm.engine.feeds import Feed
from streamhmm.formats.files.local_times import in_zone
from streamhmm.formats.files.overlap import overlapped
from streamhmm.formats.files.writer import TABLE_SUFFIXES, replacing, write_table
from streamhmm.formats.frames import flattened, json_lines, record_frame
from streamhmm.formats.predictor_file import PredictorFile
from streamhmm.formats.records import Record, encode_lines
from streamhmm.hmm.model import HMM

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SHOWN_ROWS = 60
# Left out on a terminal, where they would squeeze the rest.
DETAILS = (
    "model",
    "state_since",
    "forecast.stay_seconds",
    "belief.",
    "forecast.belief.",
    "forecast.ahead.",
    "anomaly_score",
    "log_likelihood",
)
_MEDIAN = re.compile(r"((?:\w+\.)*?)quantiles(.*)\.0\.5")


class Output:
    def __init__(self, path: Path | None, whole: bool = False) -> None:
        """Checked at once, before any long work. With `whole`, a terminal gets every row."""
        self._most_rows = sys.maxsize if whole else SHOWN_ROWS
        self._path = None if str(path) == "-" else path
        suffix = self._path.suffix.lower() if self._path else None
        if self._path and suffix not in (*JSON_SUFFIXES, *TABLE_SUFFIXES):
            known = ", ".join([".jsonl", *sorted(TABLE_SUFFIXES)])
            raise ValueError(
                f"cannot tell a format from the name {path}; end it with one of {known}"
            )
        check_folder(self._path)
        self.is_json = suffix in JSON_SUFFIXES if suffix else not sys.stdout.isatty()
        self._zone = "UTC"

    def in_zone_of(self, feeds: Iterable[Feed]) -> Self:
        """Have tables follow these feeds' zone, if they agree on one. JSON stays in UTC."""
        zones = {feed.settings.timezone for feed in feeds}
        self._zone = zones.pop() if len(zones) == 1 else "UTC"
        return self

    def records(self, pieces: Iterable[list[Record]]) -> None:
        if self.is_json:
            self._lines(map(encode_lines, pieces))
        else:
            self.frames(map(record_frame, pieces))

    def frames(self, frames: Iterable[pl.DataFrame]) -> None:
        """Struct columns nest in JSON, and are flattened for a table."""
        if self.is_json:
            pieces = (piece for frame in frames for piece in frame.iter_slices(1 << 16))
            self._lines(overlapped(json_lines, pieces))
        elif self._path:
            write_table(map(flattened, frames), self._path, self._zone)
        else:
            table = pl.concat(map(flattened, frames), how="diagonal_relaxed")
            _show(in_zone(table.lazy(), self._zone).collect(), self._most_rows)

    def _lines(self, pieces: Iterable[bytes]) -> None:
        if self._path is None:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.flush()
            return
        with replacing(self._path) as draft, draft.open("wb") as file:
            if self._path.suffix.lower() != ".json":
                file.writelines(pieces)
            else:  # one array
                file.write(b"[" + b"".join(pieces).rstrip().replace(b"\n", b",\n") + b"]\n")


def write_model(model: HMM | PredictorFile, path: Path | None) -> None:
    """To a file, or else as YAML on standard output."""
    if path:
        model.save(path)
    else:
        print(model.to_yaml(), end="")


def check_folder(path: Path | None) -> None:
    if path and not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        yield bar


def _with_medians(frame: pl.DataFrame) -> pl.DataFrame:
    """In place of the means, which a skewed forecast puts where no reading is likely to be."""
    for name in frame.columns:
        if found := _MEDIAN.fullmatch(name):
            mean, median = (f"{found[1]}{word}{found[2]}" for word in ("mean", "median"))
            if mean in frame.columns:
                frame = frame.with_columns(frame[name].alias(mean)).drop(name)
                frame = frame.rename({mean: median})
    return frame


def _show(frame: pl.DataFrame, most_rows: int) -> None:
    console = Console()
    if frame.width > 8:
        frame = frame.drop([c for c in frame.columns if c.startswith(DETAILS)])
    frame = _with_medians(frame.drop([c.name for c in frame if c.null_count() == len(c) > 0]))
    table = Table(box=None, header_style="bold")
    for name, kind in frame.schema.items():
        short = (
            name.removeprefix("forecast.")
            .replace("quantiles.", "q")
            .replace("probabilities.", "p.")
        )
        table.add_column(
            Text(short), justify="right" if kind.is_numeric() else "left", overflow="fold"
        )
    for row in frame[-most_rows:].rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    console.print(table)
    if len(frame) > most_rows:
        console.print(f"The last {most_rows} of {len(frame):,} rows. Pipe it, or use -o, for all.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None)
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
