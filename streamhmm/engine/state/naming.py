"""Which quantity a stream is, and what it is called under a list of feeds.

A name is a topic, then a suffix that depends on how many earlier feeds match that topic, then any
identity from the payload. So an edit of the feeds can give a name to another quantity.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import count

from msgspec import Struct

from streamhmm.base.topics import matches
from streamhmm.engine.feeds import Feed

_CHANNEL = re.compile(r"(/ch\d+)?")  # all that follows the suffix, in a feed with no `stream`


class Source(Struct, frozen=True):
    """Where a stream's readings come from."""

    topic: str
    identity: str  # with its leading slash; from the feed's `stream`, or a channel, or empty
    fields: dict[str, str] | None  # each feature's expression; None if that is not known
    columns: tuple[str, ...]  # of its last values


class Keys(dict[int, str]):
    """By row, what a stream is stored under, wherever that may not be its name."""

    def __init__(self, keys: Mapping[int, str] | None = None) -> None:
        super().__init__(keys or {})
        self._taken = set(self.values())

    def keep(self, row: int, key: str) -> None:
        self[row] = key
        self._taken.add(key)

    def reserve(self, row: int, name: str, names: Container[str]) -> None:
        """For a new stream, whose name another may have had."""
        if name in self._taken:
            spellings = (f"{name} ({n})" for n in count(2))
            self.keep(row, next(k for k in spellings if k not in self._taken and k not in names))

    def release(self, row: int) -> None:
        self._taken.discard(self.pop(row, ""))


def _fits(feed: Feed, identity: str) -> bool:
    return identity.startswith("/") if feed.settings.stream else bool(_CHANNEL.fullmatch(identity))


class Naming:
    """The names that one list of feeds gives."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = feeds
        # A feed for each device is common, and should not make every stream try them all.
        self._exact = defaultdict[str, list[int]](list)
        self._wild: list[int] = []
        self._joins = [p for p, feed in enumerate(feeds) if feed.settings.join]
        for position, feed in enumerate(feeds):
            if feed.settings.join:
                continue  # its streams are named as it says
            topic = feed.settings.topic
            (self._wild if {"+", "#"} & set(topic) else self._exact[topic]).append(position)

    def suffixes(self, topic: str) -> dict[int, str]:
        """By the position of each feed that matches a topic."""
        wild = [p for p in self._wild if matches(self._feeds[p].settings.topic, topic)]
        matching = sorted([*wild, *self._exact.get(topic, ())])
        return {
            position: self._feeds[position].suffix(rank) for rank, position in enumerate(matching)
        }

    def source(self, name: str, position: int) -> Source:
        """That of a feed's stream. Where a `#` leaves doubt, what looks like a suffix is one."""
        feed, levels = self._feeds[position], name.split("/")
        topics = ["/".join(levels[:n]) for n in range(len(levels), 0, -1)]
        parses = [(t, found[position]) for t in topics if position in (found := self.suffixes(t))]
        parses.sort(key=lambda parse: not parse[1])
        # Format 1 left a stream's name alone when its feed's rank changed.
        parses += [(topic, feed.suffix(rank)) for topic, _ in parses for rank in (0, 1)]
        for topic, suffix in parses:
            rest = name[len(topic) :]
            if rest.startswith(suffix) and _fits(feed, identity := rest[len(suffix) :]):
                return Source(topic, identity, feed.quantities, feed.columns)
        return Source(name, "", feed.quantities, feed.columns)

    def place(self, source: Source, old: Feed | None) -> tuple[int, str] | None:
        """The feed that reads a source, and its name there. Of several, the likest to `old`."""
        if source.fields is None:
            parses = ((p, self.source(source.topic, p)) for p in range(len(self._feeds)))
            places = ((p, self._name(parse, p)) for p, parse in parses)
            return next(((p, source.topic) for p, name in places if name == source.topic), None)
        for position in self._joins:
            feed = self._feeds[position]
            if matches(feed.settings.topic, source.topic) and feed.reads(source.fields):
                return position, source.topic
        readers = [
            position
            for position in self.suffixes(source.topic)
            if self._feeds[position].reads(source.fields)
            and _fits(self._feeds[position], source.identity)
        ]
        if not readers:
            return None
        position = max(readers, key=lambda p: self._feeds[p].likeness(old) if old else ())
        return position, self._name(source, position)

    def _name(self, source: Source, position: int) -> str:
        suffix = self.suffixes(source.topic).get(position)
        return "" if suffix is None else source.topic + suffix + source.identity
