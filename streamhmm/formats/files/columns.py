"""Choose the columns of the time, the value and the streams."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from streamhmm.formats.files.cells import Kind, kind_of_column
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.files.sources import SAMPLE_ROWS, Source
from streamhmm.formats.values import MISSING_WORDS

_FEATURE = "value."
_TIME_NAME = re.compile(r"ts|time|timestamp|date|datum|datetime|epoch|year", re.IGNORECASE)
_TIME_HINT = re.compile(r"time|date|epoch|seen|(?<![a-z])(ts?|at)(?![a-z])", re.IGNORECASE)
_NAMING = re.compile(
    r"_?(entity|sensor|probe|device|series|metric|measure(ment)?|field|tags?|topic|host|channel"
    r"|variable|parameter|location|station|site|room|ward|machine|meter)[\W_]?(id|name|code)?",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")  # the years 2001 to 2065, in any unit


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    key: str  # in the source's cells
    source: Source
    head: pl.Series

    @cached_property
    def sample(self) -> list[str]:
        """Its first cells that hold something, however far down those are."""
        text = pl.col(self.key).cast(pl.String).str.strip_chars()
        present = text.str.to_lowercase().is_in(list(MISSING_WORDS)).not_()
        for cells in (self.head.to_frame().lazy(), self.source.cells):
            found = cells.select(text).filter(present).head(SAMPLE_ROWS).collect(engine="streaming")
            if found.height:
                break
        return found.to_series().to_list()

    @cached_property
    def kind(self) -> Kind:
        return kind_of_column(self.sample)


@dataclass(frozen=True)
class Roles:
    time: list[Column]  # none, one, or a date and a time of day
    values: list[Column]
    streams: list[Column]
    labels: list[Column]
    extras: list[Column]
    unused: list[Column]

    @property
    def used(self) -> list[Column]:
        return [*self.time, *self.values, *self.streams, *self.labels, *self.extras]


def list_columns(source: Source) -> list[Column]:
    head = source.cells.head(SAMPLE_ROWS).collect()
    if head.is_empty():
        raise ValueError("the file has no data rows")
    names = source.names or [""] * source.width
    columns = []
    for index, name in enumerate(names):
        if not name or names.count(name) > 1:
            name = f"{name} {index + 1}".strip()
        columns.append(Column(name, str(index), source, head[str(index)]))
    return columns


def assign_roles(columns: list[Column], selection: Selection, notes: list[str]) -> Roles:
    def find_all(names: Sequence[str | None]) -> list[Column]:
        return [_find(columns, name) for name in dict.fromkeys(names) if name]

    def others(*roles: list[Column]) -> list[Column]:
        taken = {column.key for role in roles for column in role}
        return [column for column in columns if column.key not in taken]

    has_plain = any(column.name == "value" and column.sample for column in columns)
    whole_vector = list(selection.value) == ["value"] and not has_plain and _named_values(columns)
    values = whole_vector or find_all(selection.value)
    time, streams = find_all([selection.time]), find_all(selection.stream)
    labels, extras = find_all([selection.labels]), find_all(selection.extras)

    if not time and (time := _choose_time(others(values, streams, labels, extras))):
        notes.append(f"time: column {time[0].name!r}")
    if time and not any(":" in cell for cell in time[0].sample) and time[0].kind == Kind.TIME:
        clocks = [c for c in others(values, streams, labels) if c.kind == Kind.CLOCK]
        if len(clocks) == 1:
            time += clocks
            notes.append(f"time of day: column {clocks[0].name!r}")
    if not selection.stream:
        streams = [c for c in others(time, values, labels) if c.name.lower() == "stream"][:1]
        streams = [replace(column, name="stream") for column in streams if column.sample]
        notes.extend("streams: column 'stream'" for _ in streams)
    if not values:
        values = _choose_values(others(time, streams, labels, extras), selection, bool(time))
        notes.append(f"value: column {listed(values)}")
    values = [replace(column, name=column.name.removeprefix(_FEATURE)) for column in values]
    unused = others(time, values, streams, labels, extras)
    return Roles(time, values, streams, labels, extras, unused)


def is_naming(name: str) -> bool:
    """Whether a column of this name usually says what was measured, or where."""
    return bool(_NAMING.fullmatch(name))


def listed(columns: list[Column]) -> str:
    return ", ".join(repr(column.name) for column in columns)


def _find(columns: list[Column], name: str) -> Column:
    """The column, under the caller's spelling, so that results do not depend on the file's."""
    loose = name.strip().casefold()
    for matches in (
        [column for column in columns if column.name == name],
        [column for column in columns if column.name.casefold() == loose],
        [column for column in columns if column.name.casefold() == _FEATURE + loose],
    ):
        if len(matches) == 1:
            return replace(matches[0], name=name)
        if matches:
            raise ValueError(f"{name!r} could be any of {listed(matches)}; spell it exactly")
    if columns[0].source.names is None:
        raise ValueError(f"no column {name!r}: with no header, columns are 1 to {len(columns)}")
    raise ValueError(f"no column {name!r}; the columns are {listed(columns)}")


def _choose_time(columns: list[Column]) -> list[Column]:
    named = [column for column in columns if column.name.lower() == "ts" and column.sample]
    times = (
        named
        or [column for column in columns if column.kind == Kind.TIME]
        or [column for column in columns if _is_numeric_time(column)]
        # Times in a form we cannot read should be refused, not ignored.
        or [column for column in columns if _is_unknown_time(column)]
    )
    if len(times) > 1:
        raise ValueError(f"several columns hold times; choose one with --time: {listed(times)}")
    return times


def _is_numeric_time(column: Column) -> bool:
    if column.kind != Kind.NUMBER or column.source.width == 1:
        return False
    hinted = column.source.names is None or _TIME_HINT.search(column.name)
    epochs = 2 * sum(bool(_EPOCH.fullmatch(cell)) for cell in column.sample) > len(column.sample)
    return bool(_TIME_NAME.fullmatch(column.name) or (hinted and epochs))


def _is_unknown_time(column: Column) -> bool:
    named = _TIME_NAME.fullmatch(column.name)
    return bool(named and column.kind == Kind.TEXT and re.search(r"\d{4}", column.sample[0]))


def _named_values(columns: list[Column]) -> list[Column]:
    features = [column for column in columns if column.name.startswith(_FEATURE)]
    plain = [column for column in columns if column.name == "value"] or [
        column for column in columns if column.name.lower() in ("value", "_value")
    ]
    if any(column.name == "entity_id" for column in columns):  # Home Assistant's history
        plain = plain or [column for column in columns if column.name == "state"]
    if features and any(column.sample for column in plain):
        raise ValueError(
            f"some rows have one value and others a vector; choose with --value: "
            f"{listed(plain + features)}"
        )
    return features or ([replace(plain[0], name="value")] if len(plain) == 1 else [])


def _choose_values(columns: list[Column], selection: Selection, timed: bool) -> list[Column]:
    if not selection.wide and (named := _named_values(columns)):
        return named
    # An unnamed first column is a data frame's index.
    columns = [c for c in columns if c.key != "0" or c.source.names is None or c.source.names[0]]
    numbers = [column for column in columns if column.kind == Kind.NUMBER]
    words = [column for column in columns if column.kind == Kind.TEXT]
    if selection.wide:
        taken = [c for c in columns if c.sample and c.kind in (Kind.NUMBER, Kind.TEXT)]
        # Words beside numbers may as well name the rows, so they have to be asked for.
        units = [c for c in words if re.match(r"\W?\d", c.sample[0])]
        return [c for c in taken if c in numbers + units] or taken or columns
    if selection.symbols is not None:
        symbols = {symbol.lower() for symbol in selection.symbols}
        known = [c for c in columns if symbols.intersection(map(str.lower, c.sample))]
        candidates = known or words or numbers
    elif len(numbers) == 1 and not timed and _counts_rows(numbers[0]):
        candidates = numbers + words
    else:
        candidates = numbers or words
    # A column with no readings may be the one meant, so it does not leave the choice to words.
    if not numbers and selection.symbols is None:
        candidates = candidates + [c for c in columns if not c.sample and not c.name.isdigit()]
    candidates = candidates or columns
    if not candidates:
        raise ValueError("no column is left to hold the value; name it with --value")
    if len(candidates) > 1:
        message = f"several columns could be the value; choose with --value: {listed(candidates)}"
        source = candidates[0].source
        if (source.names, source.separator, source.width, len(numbers)) == (None, ",", 2, 2):
            message += " (or --decimal , if each line is one number)"
        elif source.names:
            message += " (or --wide for a stream from each)"
        raise ValueError(message)
    return candidates


def _counts_rows(column: Column) -> bool:
    count = [str(number) for number in range(len(column.sample) + 1)]
    return column.key == "0" and column.sample in (count[:-1], count[1:])
