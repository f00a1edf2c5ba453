"""Where a command's rows go: JSON Lines when piped, a table on a terminal, or a file."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from streamhmm.formats.files.overlap import overlapped
from streamhmm.formats.files.writer import TABLE_SUFFIXES, replacing, write_table
from streamhmm.formats.frames import json_lines, record_frame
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
            write_table(map(_flattened, frames), self._path)
        else:
            _show(pl.concat(map(_flattened, frames), how="diagonal_relaxed"), self._most_rows)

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


def write_model(model: HMM, path: Path | None) -> None:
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


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    structs = [name for name, kind in frame.schema.items() if kind == pl.Struct]
    return _flattened(frame.unnest(structs, separator=".")) if structs else frame


def _show(frame: pl.DataFrame, most_rows: int) -> None:
    console = Console()
    if frame.width > 8:
        frame = frame.drop([c for c in frame.columns if c.startswith(DETAILS)])
    frame = frame.drop([c.name for c in frame if c.null_count() == len(c) > 0])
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
    text = "" if value is None else str(value).removesuffix("+00:00").removesuffix(" 00:00:00")
    return text if text.isprintable() else repr(text)
