"""A file and its flags, as a feed and a batch of observations for the engine."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from streamhmm.base.documents import parse
from streamhmm.base.times import NO_TIME
from streamhmm.base.topics import escape
from streamhmm.cli.commands.options import FileOptions
from streamhmm.engine.configuring import new_engine
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.ingest.observations import Observations, Past
from streamhmm.engine.learning.timeline import as_series
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.formats.files.reader import Selection, Table, read_table
from streamhmm.formats.files.unpacking import on_disk
from streamhmm.formats.predictor_file import load_feed
from streamhmm.formats.tables import distinct_streams, table_readings
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.hmm.series import Series

_ONE_KEY = re.compile(r'\w+|"[^"]*"')


@dataclass
class Loaded:
    feed: Feed
    engine: Engine  # it knows the streams, and has yet to see the batch
    batch: Observations
    row: Ints  # each observation's row in the file
    labels: list[str | None] | None

    def series(self, symbols: tuple[str, ...]) -> tuple[Series, Ints]:
        """A sequence for each stream, and each observation's place among them."""
        order = np.argsort(self.batch.stream, kind="stable")
        pasts = np.split(order, np.flatnonzero(np.diff(self.batch.stream[order])) + 1)
        series, places = as_series(
            self.feed,
            [Past(*self.batch[own].columns) for own in pasts],
            symbols,
            gauge=self.feed.gauge,
        )
        return series, places[np.argsort(order)]


def load(
    file: Path,
    options: FileOptions,
    model: Path | None = None,
    labels: str | None = None,
    **overrides: dict[str, Any],
) -> Loaded:
    """`overrides` go into the feed's sections, such as `forecast`."""
    settings, limits = feed_settings(options, model, overrides)
    feed = load_feed(settings)
    return loaded_from(read(file, options, feed, labels=labels), file, options, feed, limits)


def loaded_from(
    table: Table, file: Path, options: FileOptions, feed: Feed, limits: Limits
) -> Loaded:
    update = {
        "value": tuple(table.values.columns),
        "inputs": tuple(options.input or feed.settings.inputs),
    }
    feed = replace(feed, settings=feed.settings.model_copy(update=update))
    engine = new_engine([feed])
    return admitted(table, file, engine, Intake(engine, limits), limits)


def admitted(table: Table, file: Path, engine: Engine, intake: Intake, limits: Limits) -> Loaded:
    (feed,) = engine.feeds
    keys, source = distinct_streams(table)
    unnamed = "stdin" if str(file) == "-" else Path(file.name.removesuffix(".gz")).stem
    names = ["/".join(key) or unnamed for key in keys]
    if len(set(names)) < len(names):  # as a/b and c would share one with a and b/c
        names = ["/".join(map(escape, key)) for key in keys]
    try:
        admission = intake.admit(table_readings(table, names, source, feed, limits), NO_TIME)
        for refusal in admission.refusals:
            raise ValueError(f"row {table.row[refusal.row]}: {refusal.reason}")
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    if admission.repeats:
        note(f"left out {admission.repeats} rows that repeat an earlier row's time and value")
    kept_labels = None if table.labels is None else table.labels.filter(admission.kept).to_list()
    return Loaded(
        feed, engine, engine.introduce(admission.entry), table.row[admission.kept], kept_labels
    )


def feed_settings(
    options: FileOptions, model: Path | None, overrides: dict[str, dict[str, Any]]
) -> tuple[FeedSettings, Limits]:
    """The chosen feed's settings, if there is a configuration, under the flags."""
    document: dict[str, Any] = {"topic": "file"}
    limits = Limits()
    if options.config:
        from streamhmm.service.config.config import load_config

        config = load_config(options.config)
        feeds = [feed for feed in config.feeds if options.feed in (None, feed.topic, feed.name)]
        if len(feeds) != 1:
            choices = ", ".join(feed.name or feed.topic for feed in config.feeds) or "none"
            raise ValueError(f"choose one of the feeds in {options.config} with --feed: {choices}")
        # What is left unset may come from a predictor's file.
        document = feeds[0].model_dump(mode="json", by_alias=True, exclude_unset=True)
        limits = config.limits
    flags = {"interval": options.interval, "timezone": options.timezone}
    document |= {key: value for key, value in flags.items() if value is not None}
    for section, values in overrides.items():
        chosen = {key: value for key, value in values.items() if value is not None}
        document[section] = document.get(section, {}) | chosen
    if model:
        document |= {"model": model, "refit": False, "learn": {}}
    return parse(FeedSettings, document), limits


def read(
    file: Path,
    options: FileOptions,
    feed: Feed,
    streams: Sequence[str] = (),
    labels: str | None = None,
) -> Table:
    with TemporaryDirectory(prefix="streamhmm-") as scratch:
        table = read_copy(file, on_disk(file, Path(scratch)), options, feed, streams, labels)
    for line in table.notes:
        note(line)
    return table


def read_copy(
    file: Path,
    copy: Path,
    options: FileOptions,
    feed: Feed,
    streams: Sequence[str] = (),
    labels: str | None = None,
) -> Table:
    """The flags name the columns; failing that, the feed's fields or the model's features do."""
    settings, flags = feed.settings, options.stream or []
    streams = [*streams, ""] if streams and "" in flags else streams or flags
    fields = {
        "value": () if options.value else feed.fields,
        "time": () if options.time or not settings.time else (settings.time,),
        "stream": () if streams or not settings.stream else (settings.stream,),
        "inputs": () if options.input else settings.inputs,
    }
    value = options.value or list(map(_column, feed.fields)) or feed.features
    selection = Selection(
        value=feed.features if set(value) == set(feed.features) else value,
        time=options.time or (settings.time and _column(settings.time)),
        stream=streams or list(map(_column, fields["stream"])),
        since=options.since,
        labels=labels,
        extras=[*(options.input or feed.inputs), *feed.limits],
        timezone=settings.timezone,
        day_first=options.day_first,
        decimal=options.decimal,
        sheet=options.sheet,
        encoding=options.encoding,
        wide=options.wide,
        expressions=[e for given in fields.values() for e in given if not _ONE_KEY.fullmatch(e)],
        symbols=tuple(feed.spellings.values()) if feed.symbolic else None,
    )
    try:
        return read_table(file, selection, copy)
    except ValueError as error:
        # A file need not name its columns as the feed's payloads name their fields.
        flagged = replace(
            selection,
            value=options.value or (selection.value if feed.features else ()),
            time=options.time,
            stream=streams,
            expressions=[],
            extras=selection.extras[: len(selection.extras) - len(feed.limits)],
        )
        if flagged == selection:
            raise
        try:
            table = read_table(file, flagged, copy)
        except ValueError:
            raise error from None
        cause = str(error).removeprefix(f"{file}: ")
        # Another column is no stand-in for a value that has to be worked out.
        computed = any("(" in field for field in fields["value"])
        if computed and not feed.features and table.values.columns != ["value"]:
            raise
        table.notes.insert(0, f"not all of the feed's fields are columns here: {cause}")
        return table


def _column(expression: str) -> str:
    return expression.strip('"') if _ONE_KEY.fullmatch(expression) else expression


def note(line: str) -> None:
    print(f"note: {line}", file=sys.stderr)
