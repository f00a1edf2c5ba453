"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    Path,
    Argument(metavar="FILE", help="CSV, TSV, JSON Lines, Parquet or xlsx; - for standard input."),
]
Model = Annotated[Path, Option(metavar="FILE", help="A model file, or an exported predictor.")]
OptionalModel = Annotated[
    Path | None, Option(metavar="FILE", help="Pin this model instead of learning one.")
]
Out = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write .jsonl, .csv, .tsv, .parquet or .xlsx."),
]
Quantiles = Annotated[
    str | None, Option(metavar="LEVELS", help="Forecast quantiles, such as 0.05,0.5,0.95.")
]
History = Annotated[
    float,
    Option(metavar="SHARE", min=0, max=0.99, help="The part of each stream that is not scored."),
]
HISTORY = 0.4
Broker = Annotated[
    str | None, Option(metavar="URL", help="Such as mqtt://localhost:1883, the default.")
]
ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Use a worker's configuration.")
]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="The worker's data directory.")]
Http = Annotated[str | None, Option(metavar="HOST:PORT", help="Where to serve HTTP, or off.")]


@dataclass(frozen=True)
class FileOptions:
    value: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The readings; repeat it for a vector.")
    ] = None
    time: Annotated[str | None, Option(metavar="COLUMN", help="The timestamps.")] = None
    stream: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="What tells streams apart; repeat it for several."),
    ] = None
    wide: Annotated[
        bool, Option("--wide", help="Each --value, or each column of numbers, is a stream.")
    ] = False
    input: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="A number that explains the readings, such as a holiday flag."
        ),
    ] = None
    since: Annotated[str | None, Option(metavar="TIME", help="Leave out earlier rows.")] = None
    interval: Annotated[
        str | None, Option(metavar="DURATION", help="One transition per interval, such as 1d.")
    ] = None
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of times that name none; default UTC.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read 03/04/2025.", show_default=False),
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as windows-1252 or utf-16; default UTF-8.")
    ] = None
    config: ConfigFile = None
    feed: Annotated[
        str | None, Option(metavar="TOPIC", help="Which of the configuration's feeds.")
    ] = None


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every field of FileOptions as a flag, gathered into its `options`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    shared = inspect.signature(FileOptions).parameters

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        options = FileOptions(**{name: given.pop(name) for name in shared})
        command(options=options, **given)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in parameters}
    return gathered
