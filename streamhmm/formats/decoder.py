"""A batch of messages to readings: which feeds take each topic, and their streams' names."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Readings
from streamhmm.engine.settings import Limits
from streamhmm.formats.joins import PartReader
from streamhmm.formats.payloads import PayloadReader, RowBuffer, check_name
from streamhmm.formats.spellings import Spellings, composed
from streamhmm.formats.values import Unusable
from streamhmm.hmm.kernels.compiling import Floats

REMEMBERED_TOPICS = 1_000_000
SPARKPLUG = "the payload is Sparkplug B, which is not supported; have it republished as JSON"
Route = tuple[
    tuple[PayloadReader | PartReader, str], ...
]  # each reader, and what it appends to the topic


class Incoming(Protocol):
    topic: str
    payload: bytes


@dataclass
class Decoded:
    readings: Readings
    messages: Sequence[int]  # for each of the readings' names, the message it came from
    problems: list[tuple[int, Unusable]]  # by message
    unrouted: int  # messages that no feed takes


class Decoder:
    """It remembers each topic's route, so that matching filters is not paid for each message."""

    def __init__(
        self,
        feeds: Sequence[Feed],
        limits: Limits,
        matches: Callable[[str, str], bool],
        held: Collection[str] = (),
    ) -> None:
        """`matches(filter, topic)` is the transport's rule; `held` names the present streams."""
        self._feeds, self.spellings = feeds, Spellings(held)
        self._readers = [
            PayloadReader(i, feed, limits) for i, feed in enumerate(feeds) if not feed.settings.join
        ]
        self._parts = [
            PartReader(i, feed, name, limits)
            for i, feed in enumerate(feeds)
            for name in feed.settings.join
        ]
        self._limits, self._matches = limits, matches
        self._widths = np.array([len(feed.columns) for feed in feeds], dtype=np.int64)
        self._routes: dict[str, Route] = {}
        self._distinct: dict[Route, Route] = {}

    def decode(self, messages: Sequence[Incoming], now: int) -> Decoded:
        rows, problems, unrouted = RowBuffer(), list[tuple[int, Unusable]](), 0
        largest = self._limits.payload_bytes
        for position, message in enumerate(messages):
            topic, payload = message.topic, message.payload
            try:
                route = self._routes.get(topic) or self.route(topic)
                unrouted += not route
                if len(payload) > largest and route:
                    reason = f"the payload is larger than {largest} bytes (limits.payload_bytes)"
                    raise Unusable("too_large", reason)
                before, found = len(rows.runs), []
                for reader, suffix in route:
                    found += reader.read(topic + suffix, payload, position, now, rows)
                if found:
                    if topic.startswith("spBv1.0/") and not payload.startswith(b"{"):
                        raise Unusable("malformed", SPARKPLUG)
                    # A field that one feed misses is no fault if another feed found its own.
                    used = len(rows.runs) > before
                    problems += [(position, p) for p in found if not used or p.code != "no_field"]
            except Unusable as problem:
                problems.append((position, problem))
        names, feeds, origins, sizes = zip(*rows.runs, strict=True) if rows.runs else ((),) * 4
        if not "".join(names).isascii():
            names = tuple(map(self.spellings.of, names, [self._feeds[feed] for feed in feeds]))
        source = np.arange(len(names))
        readings = Readings(
            names,
            feeds,
            source if len(names) == len(rows.ts) else np.repeat(source, sizes),
            np.array(rows.ts, dtype=np.int64),
            self._table(rows, feeds, sizes),
            rows.symbols,
        )
        return Decoded(readings, origins, problems, unrouted)

    def _table(self, rows: RowBuffer, feeds: Sequence[int], sizes: Sequence[int]) -> Floats:
        """Padded only to the widest feed in this batch."""
        values = np.array(rows.values, dtype=np.float64)
        if len(values) == len(rows.ts):
            return values.reshape(-1, 1)
        widths = self._widths[list(feeds)].repeat(sizes)
        table = np.full((len(widths), widths.max()), np.nan)
        table[np.arange(table.shape[1]) < widths[:, None]] = values
        return table

    def route(self, topic: str) -> Route:
        """The first feed to match a topic names its stream after it; any others add a suffix."""
        usual = composed(topic)

        def takes(filter: str) -> bool:
            return self._matches(filter, topic) or (usual != topic and self._matches(filter, usual))

        readers = [r for r in self._readers if takes(r.feed.settings.topic)]
        route: Route = tuple(
            (reader, reader.feed.suffix(rank)) for rank, reader in enumerate(readers)
        )
        route += tuple((part, "") for part in self._parts if takes(part.filter))
        if route:
            check_name(topic, self._limits)
            if len(self._routes) >= min(self._limits.streams, REMEMBERED_TOPICS):
                self._routes.clear()
            route = self._routes[topic] = self._distinct.setdefault(route, route)
        return route
