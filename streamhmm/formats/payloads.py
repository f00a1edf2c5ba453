"""One feed's payloads to rows of readings."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

import msgspec
import pydantic_core

from streamhmm.base.times import EPOCH, MICROSECOND, NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import Limits
from streamhmm.formats.echoes import Echoes
from streamhmm.formats.fields import ABSENT, Field, leaves
from streamhmm.formats.numbers import unpadded
from streamhmm.formats.times import EARLIEST, LATEST, TimeReader, from_epoch
from streamhmm.formats.values import Unusable, ValueReader
from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.emissions.categorical import spell

MOST_CHANNELS = 32

# Strings are matched too, so that nothing inside one is taken for a bare word.
_BARE_WORD = re.compile(
    r'"(?:[^"\\]|\\.)*+"?|[-+]?\b(?:(nan|none)|(inf|infinity))\b', re.IGNORECASE
)
_Number = Annotated[float, msgspec.Meta(ge=-LARGEST, le=LARGEST)]


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    value: _Number
    ts: (
        Annotated[float, msgspec.Meta(ge=0, le=1e13)]
        | Annotated[datetime, msgspec.Meta(tz=True)]
        | None
    ) = None


_decode_plain = msgspec.json.Decoder(_Number | _Plain | list[_Plain]).decode


@dataclass
class RowBuffer:
    """Readings as they are gathered; a run is some consecutive rows of one stream and message."""

    runs: list[tuple[str, int, int, int]] = field(default_factory=list)  # name, feed, message, rows
    ts: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # each row's own, end to end
    symbols: dict[float, str] = field(default_factory=dict)


class PayloadReader:
    def __init__(self, position: int, feed: Feed, limits: Limits, channels: bool = True) -> None:
        settings = feed.settings
        self.position, self.feed, self._limits = position, feed, limits
        self._fields = [Field(expression) for expression in feed.fields]
        self._inputs = list(map(Field if settings.inputs else Field.named, feed.inputs))
        self._inputs += map(Field, feed.limits)
        self._time = Field(settings.time or "ts")
        self._stream = Field(settings.stream) if settings.stream else None
        self._first = self._fields[0] if self._fields else Field("value")
        for other in (*self._fields, *self._inputs, self._time, self._stream):
            if other and other.records not in (None, self._first.records):
                raise ValueError(f"{other.expression!r} must run over the same records as `value`")
        self._times = TimeReader(settings.timezone)
        self._values = ValueReader(feed, limits.symbol_length)
        self._channels = channels and bool(self._fields)
        held = settings.hold and settings.interval
        self._echoes = Echoes(held, limits.streams) if held else None
        custom = settings.value not in (None, "value") or settings.time not in (None, "ts")
        self._plain = len(feed.columns) == 1 and not custom and not settings.stream

    def read(
        self, name: str, payload: bytes, message: int, now: int, rows: RowBuffer
    ) -> list[Unusable]:
        """Add a payload's readings to `rows`, and return what was wrong with any others."""
        if self._plain and self._read_plain(name, payload, message, rows):
            return []
        try:
            document = parse_payload(payload, self._limits)
            records = self._records(document)
        except Unusable as error:
            return [error]
        problems, before = [], len(rows.ts)
        for record in records:
            try:
                problems += self._read_record(name, record, document, message, now, rows)
            except Unusable as error:
                problems.append(error)
            except ValueError as error:
                problems.append(Unusable("malformed", str(error)))
        return problems or ([] if len(rows.ts) > before else [self._no_value(document)])

    def _read_plain(self, name: str, payload: bytes, message: int, rows: RowBuffer) -> bool:
        """The fast path, for well-formed numbers in the default shapes."""
        try:
            plain = _decode_plain(payload)
            if type(plain) is float:
                ts, value = NO_TIME, plain
            elif type(plain) is _Plain:
                ts, value = _plain_time(plain.ts), plain.value
            else:
                return self._read_plain_list(name, plain, message, rows)
        except (msgspec.DecodeError, ValueError):
            return False
        if self._echoes and ts != NO_TIME:
            ts = self._echoes.time_of(name, ts, [value])
        rows.runs.append((name, self.position, message, 1))
        rows.ts.append(ts)
        rows.values.append(value)
        return True

    def _read_plain_list(
        self, name: str, plain: list[_Plain], message: int, rows: RowBuffer
    ) -> bool:
        if self._echoes or not 0 < len(plain) <= self._limits.observations_per_message:
            return False
        rows.ts += [_plain_time(p.ts) for p in plain]
        rows.values += [p.value for p in plain]
        rows.runs.append((name, self.position, message, len(plain)))
        return True

    def _records(self, document: Any) -> list[Any]:
        features = len(self.feed.features)
        is_a_vector = isinstance(document, list) and not any(
            isinstance(x, dict | list) for x in document
        )
        records = [document] if features and is_a_vector else self._first.split(document)
        if len(records) > (limit := self._limits.observations_per_message):
            reason = (
                f"more than {limit} observations in one message (limits.observations_per_message)"
            )
            raise Unusable("too_large", reason)
        return records

    def _read_record(
        self, name: str, record: Any, document: Any, message: int, now: int, rows: RowBuffer
    ) -> list[Unusable]:
        def find(field: Field) -> Any:
            """A field outside the records, such as one time for them all, is shared by them."""
            return field.find(document if self._first.records and not field.records else record)

        given = [find(field) for field in self._fields] or self._default_values(record)
        if given.count(ABSENT) == len(given):
            return []
        if self._stream:
            name = self._named(name, find(self._stream))
        if (stamp := find(self._time)) in (None, ABSENT):
            ts = NO_TIME
        else:
            try:
                ts = self._times.read(stamp, name, now)
            except ValueError as error:
                raise Unusable("bad_time", str(error)) from None
        inputs = [find(field) for field in self._inputs] if self._inputs else []
        if not (self._channels and list in map(type, given)):
            self._add(name, ts, given, inputs, message, rows)
            return []
        problems = []
        for n, channel in enumerate(_channels(given), 1):
            try:
                check_name(own := f"{name}/ch{n}", self._limits)
                self._add(own, ts, channel, inputs, message, rows)
            except Unusable as error:
                problems.append(error)
        return problems

    def _add(
        self, name: str, ts: int, given: list[Any], inputs: list[Any], message: int, rows: RowBuffer
    ) -> None:
        values = [self._values.read(given[0], rows.symbols, name)] if len(given) == 1 else []
        for x in inputs if values else given + inputs:
            values.append(math.nan if x is ABSENT else self._values.number(x, name, len(values)))
        if self._echoes and ts != NO_TIME:
            ts = self._echoes.time_of(name, ts, values)
        rows.runs.append((name, self.position, message, 1))
        rows.ts.append(ts)
        rows.values += values

    def _default_values(self, record: Any) -> list[Any]:
        """With no `value` setting: the record itself, or its `value`, or a model's features."""
        features = self.feed.features
        if not features:
            return [record.get("value", ABSENT) if isinstance(record, dict) else record]
        vector = record.get("value", record) if isinstance(record, dict) else record
        if isinstance(vector, dict):
            return [vector.get(feature, ABSENT) for feature in features]
        if vector is None or (isinstance(vector, list) and len(vector) == len(features)):
            return vector or [None] * len(features)
        raise Unusable("malformed", f"expected the features {', '.join(features)}")

    def _named(self, topic: str, identity: Any) -> str:
        assert self._stream
        if identity == "" or not isinstance(identity, str | int | float):
            raise Unusable("no_stream", f"`stream: {self._stream.expression}` finds no name")
        name = f"{topic}/{spell(identity)}"
        check_name(name, self._limits)
        return name

    def _no_value(self, document: Any) -> Unusable:
        fields = leaves(document)
        found = f"; it has {', '.join(list(fields)[:20]):.500}" if fields else ""
        if self._fields:
            return Unusable(
                "no_field", f"the message has no {' or '.join(self.feed.fields)}{found}"
            )
        numeric = [name for name, value in fields.items() if type(value) in (int, float)]
        example = next(iter(numeric or fields), None)
        hint = f". Add `value: {example:.100}`, or another of them, to the feed" if example else ""
        return Unusable("no_value", f"the message has no `value`{found}{hint}")


def _channels(given: list[Any]) -> list[list[Any]]:
    """Each channel's values. A field that is no list, such as one voltage, is shared by them."""
    sizes = {len(value) for value in given if isinstance(value, list)}
    if len(sizes) > 1:
        raise Unusable("malformed", "the fields have different numbers of channels")
    if (size := sizes.pop()) > MOST_CHANNELS:
        hint = "if they are one stream's readings, end `value` with []"
        raise Unusable("too_large", f"a list of more than {MOST_CHANNELS} channels; {hint}")
    return [[x[n] if isinstance(x, list) else x for x in given] for n in range(size)]


def _plain_time(ts: float | datetime | None) -> int:
    if ts is None:
        return NO_TIME
    if isinstance(ts, float):
        return from_epoch(ts)
    if not EARLIEST <= (exact := (ts - EPOCH) // MICROSECOND) <= LATEST:
        raise ValueError(ts)
    return exact


def check_name(name: str, limits: Limits) -> None:
    if len(name) > limits.name_length:
        reason = f"the stream's name is longer than {limits.name_length} (limits.name_length)"
        raise Unusable("too_large", reason)


def parse_payload(payload: bytes, limits: Limits) -> Any:
    """JSON, or else a bare word."""
    try:
        text = unpadded(payload.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise Unusable("malformed", "the payload is not UTF-8 text") from None
    if not text:
        raise Unusable("malformed", "the payload is empty")
    if text[0] not in '{["':
        return text
    try:
        document = _from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(limits) from None
        raise Unusable("malformed", f"not valid JSON: {error}") from None
    if text.count("[") + text.count("{") > limits.nesting:
        level = [document]
        for _ in range(limits.nesting):
            inside = (
                x.values() if isinstance(x, dict) else x
                for x in level
                if isinstance(x, dict | list)
            )
            level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if level:
            raise _too_deep(limits)
    return document


def _from_json(text: str) -> Any:
    """Firmware prints a failed sensor as `nan` or `inf`, which must not cost the other fields."""
    try:
        return pydantic_core.from_json(text)
    except ValueError:
        mended = _BARE_WORD.sub(lambda m: "NaN" if m[1] else "Infinity" if m[2] else m[0], text)
        return pydantic_core.from_json(mended)


def _too_deep(limits: Limits) -> Unusable:
    return Unusable("too_large", f"nested more than {limits.nesting} deep (limits.nesting)")
