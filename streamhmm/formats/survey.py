"""Finding the measurements in a sample of what a broker carries."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.formats.decoder import Incoming
from streamhmm.formats.fields import leaves
from streamhmm.formats.payloads import PayloadReader, RowBuffer, parse_payload
from streamhmm.formats.times import TimeReader
from streamhmm.formats.values import Unusable

MOST_FIELDS = 6  # of one topic
ARRIVAL = "`null`"  # as a feed's `time`, it finds none, where the default would find `ts`
_YEAR_2000 = 946_684_800_000_000
_TIME = re.compile(r"(^|\.)(time|time_?stamp|ts|date|date_?time|datum|last_seen|\w+_at)$", re.I)
_NO_ZONE = re.compile(r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?$")
_IDENTITY = re.compile(r"(^|\[\]\.)((\w+_)?(id|device|name|serial|sensor)|tags\.[^.]*)$", re.I)
# Levels under which devices describe themselves or take commands.
_PLUMBING = re.compile(
    r"(^|/)(config|discover\w*|bridge|set|get|cmnd|cmd|command|LWT|availability|online|announce"
    r"|info\d?|debug|sys|cloud|mqtt|ble|ws|RESULT|STATUS\d*|INFO\d|\$\w+)(/|$)"
)
# Words for what a device says of itself, its settings and its link.
_HOUSEKEEPING = re.compile(
    r"\b(id|version|ver|firmware|fw|build|update|serial|mac|ip|port|channel|model|uptime|heap|ram"
    r"|fs|sleep|load avg|mqtt|wifi|rssi|snr|signal|linkquality|lqi|time|timestamp|ts|last|seq"
    r"|by minute|today|yesterday|period|calibration|sensitivity|timeout|interval|precision|offset"
    r"|threshold|setpoint|limit|lock|led|color|brightness|transition|outage|tamper|battery low"
    r"|t f|unit|enabled?|restored|overtemperature|overpower|berry|elapsed|countdown|supported)\b"
)
_QUANTITY = re.compile(r"temp|humid|^a?power|\ba?power$|press|co2|level|flow|contact|occup|total")
_SWITCH_WORDS = frozenset({"on", "off", "true", "false", "open", "closed"})


class Reading(NamedTuple):
    """The settings that read one field; none, for a payload that is just a value."""

    value: str | None = None
    time: str | None = None
    stream: str | None = None


@dataclass
class Topic:
    name: str
    payloads: list[bytes] = field(default_factory=list)
    samples: list[dict[str | None, Any]] = field(default_factory=list)  # each message's fields
    examples: dict[str | None, Any] = field(default_factory=dict)
    measurements: list[Reading] = field(default_factory=list)
    is_partial: bool = False  # some of its messages hold none of the measurements


def survey(messages: Iterable[Incoming]) -> list[Topic]:
    topics: dict[str, Topic] = {}
    for message in messages:
        topic = topics.setdefault(message.topic, Topic(message.topic))
        topic.payloads.append(message.payload)
        with suppress(Unusable):
            document = parse_payload(message.payload[: Limits().payload_bytes], Limits())
            found: dict[str | None, Any] = dict(leaves(document).items()) or {None: document}
            topic.samples.append(found)
            topic.examples |= found
    for topic in topics.values():
        state = f"{topic.name.rpartition('/')[0]}/state"
        # Where a sensor's reading is its `state`, the topics beside that only describe it.
        describes = state != topic.name and state in topics and "sensor/" in state
        if not describes and not _PLUMBING.search(topic.name):
            _choose(topic)
    return sorted(topics.values(), key=lambda topic: topic.name)


def _choose(topic: Topic) -> None:
    covered = set[int]()
    for value in sorted(topic.examples, key=lambda name: not _QUANTITY.search(_words(name or ""))):
        if len(topic.measurements) < MOST_FIELDS and not _is_housekeeping(topic, value):
            reading = Reading(value, _time(topic, value), _identity(topic, value))
            if read := _try(topic, reading):
                topic.measurements.append(reading)
                covered |= read
    topic.is_partial = len(covered) < len(topic.payloads)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name)).lower()


def _is_housekeeping(topic: Topic, value: str | None) -> bool:
    if value in (None, "value"):  # then the topic says what it is
        name = topic.name.removesuffix("/state").rpartition("/")[2]
        return bool(_HOUSEKEEPING.search(_words(name)))
    assert value
    # Beside a battery's charge, a voltage is the battery's too.
    if value in ("battery", "voltage") and "battery" in topic.examples:
        return len(topic.examples.keys() - {"battery", "voltage"}) > 0
    return bool(
        _TIME.search(value) or _IDENTITY.search(value) or _HOUSEKEEPING.search(_words(value))
    )


def _beside(topic: Topic, value: str | None, names: re.Pattern[str]) -> dict[str, list[Any]]:
    """What came with every one of its values: in the same records, or outside all records."""
    samples = [sample for sample in topic.samples if value in sample]
    return {
        name: [sample[name] for sample in samples]
        for name in topic.examples
        if name and value and names.search(name) and all(name in sample for sample in samples)
        if name.rpartition("[]")[0] in ("", value.rpartition("[]")[0])
    }


def _time(topic: Topic, value: str | None) -> str | None:
    """Arrival is a better clock than one that stands still, or whose zone is unknown."""
    has_records = "[]" in (value or "") or topic.payloads[0].lstrip().startswith(b"[")
    messages = len({repr(sample) for sample in topic.samples if value in sample})
    for name, times in _beside(topic, value, _TIME).items():
        text = str(times[0])
        moves = 2 * len(set(map(str, times))) > messages or re.fullmatch(r"\d{4}-\d\d-\d\d", text)
        with suppress(ValueError):
            is_recent = TimeReader("UTC").read(times[0], "", 0) > _YEAR_2000
            if is_recent and (has_records or (moves and not _NO_ZONE.search(text))):
                return name
    return ARRIVAL if "ts" in topic.examples else None


def _identity(topic: Topic, value: str | None) -> str | None:
    """Needed only where the topic does not tell the senders apart."""
    levels, senders = re.split("[/:]", topic.name), defaultdict[str, int](int)
    for name, found in _beside(topic, value, _IDENTITY).items():
        if any(str(one) not in levels for one in found):
            senders[name] = len(set(map(str, found)))
    return max(reversed(senders), key=senders.__getitem__, default=None)


def _try(topic: Topic, reading: Reading) -> set[int]:
    """The messages that the worker's own reader takes, if it finds numbers or a switch."""
    settings = FeedSettings(
        topic="#", value=reading.value, time=reading.time, stream=reading.stream
    )
    reader, rows = PayloadReader(0, Feed(settings), Limits()), RowBuffer()
    for n, payload in enumerate(topic.payloads):
        if any(p.code != "no_field" for p in reader.read(topic.name, payload, n, 0, rows)):
            return set()
    words = {word.casefold() for word in rows.symbols.values()}
    if not words <= _SWITCH_WORDS or (words and any(x < SYMBOL_FLOOR for x in rows.values)):
        return set()
    return {message for _, _, message, _ in rows.runs}
