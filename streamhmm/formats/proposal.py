"""The configuration that `init` writes for the measurements that a survey found."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from streamhmm.base.topics import matches
from streamhmm.formats.survey import Reading, Topic

MOST_NOTES = 30


@dataclass
class Proposed:
    topics: list[Topic]
    reading: Reading

    @property
    def filter(self) -> str:
        return _filter(self.topics)

    @property
    def example(self) -> Any:
        return self.topics[0].examples[self.reading.value]


@dataclass
class Proposal:
    feeds: list[Proposed]
    partial: list[Proposed]  # feeds that would find nothing in some of their messages
    left_out: list[str]  # a line for some topics and their other fields


def propose(heard: list[Topic]) -> Proposal:
    # A gateway may send each field on a topic of its own as well, which is its stream's name.
    taken = {f"{t.name}/{_name(t, r)}" for t in heard for r in t.measurements if _name(t, r)}
    useful = [topic for topic in heard if topic.measurements and topic.name not in taken]
    whole = [topic for topic in useful if not topic.is_partial]
    partial = [topic for topic in useful if topic.is_partial and whole]
    return Proposal(_feeds(whole or useful, heard), _feeds(partial, heard), _rest(heard, useful))


def _feeds(topics: list[Topic], heard: list[Topic]) -> list[Proposed]:
    alike = defaultdict[tuple[Any, ...], list[Topic]](list)
    for topic in topics:
        levels = topic.name.split("/")
        for reading in topic.measurements:
            alike[reading, levels[0], len(levels), len(levels) > 2 and levels[-1]].append(topic)
    read = {topic.name for topic in topics}
    return [feed for key, own in alike.items() for feed in _cover(own, key[0], heard, read)]


def _cover(
    topics: list[Topic], reading: Reading, heard: list[Topic], read: set[str]
) -> Iterator[Proposed]:
    """Wildcards, as far as they take in no topic whose messages the feed would reject."""
    filter, own = _filter(topics), {topic.name for topic in topics}
    others = (t for t in heard if t.name not in own and matches(filter, t.name))
    # A message without the field is no fault where another feed reads it.
    if len(topics) == 1 or all(
        reading.value and t.name in read and reading.value not in t.examples for t in others
    ):
        yield Proposed(topics, reading)
        return
    splits = []
    for depth in (n for n, level in enumerate(filter.split("/")) if level == "+"):
        splits.append(parts := defaultdict[str, list[Topic]](list))
        for topic in topics:
            parts[topic.name.split("/")[depth]].append(topic)
    for part in min(splits, key=len).values():
        yield from _cover(part, reading, heard, read)


def _filter(topics: list[Topic]) -> str:
    levels = zip(*(topic.name.split("/") for topic in topics), strict=True)
    return "/".join(level[0] if len(set(level)) == 1 else "+" for level in levels)


def _name(topic: Topic, reading: Reading) -> str | None:
    """Feeds are named, so that removing one renames no other's streams."""
    if not reading.value or reading.value == "value":
        return "value" if reading.value and len(topic.measurements) > 1 else None
    short = reading.value.rpartition("[].")[2]
    twins = [r for r in topic.measurements if (r.value or "").rpartition("[].")[2] == short]
    return (reading.value if len(twins) > 1 else short).replace('"', "")


def _rest(heard: list[Topic], useful: list[Topic]) -> list[str]:
    """Other fields of the topics that are read come first, being the likeliest to be wanted."""
    read = {topic.name for topic in useful}
    groups = defaultdict[tuple[bool, str, int], list[Topic]](list)
    for topic in heard:
        groups[topic.name not in read, topic.name.split("/")[0], topic.name.count("/")].append(
            topic
        )
    lines = []
    for (is_unread, *_), topics in sorted(groups.items()):
        used = {name for topic in topics for reading in topic.measurements for name in reading}
        names = [name for topic in topics for name in topic.examples if name and name not in used]
        if names or is_unread:
            found = ", ".join(dict.fromkeys(names)) or f"such as {topics[0].name}"
            lines.append(f"{_filter(topics)}: {textwrap.shorten(found, 200, placeholder=' …')}")
    more = len(lines) - MOST_NOTES
    return lines[:MOST_NOTES] + [f"and {more} more kinds of topic"] * (more > 0)


def configuration(url: str, proposal: Proposal) -> str:
    lines = [
        "# Written by `streamhmm init`. Remove the feeds that you do not need.",
        "# A password belongs in STREAMHMM_BROKER__PASSWORD, with `username` under `broker`.",
        "broker:",
        f"  url: {_text(url)}",
        "feeds:",
        *(f"  {_line(feed)}" for feed in proposal.feeds),
    ]
    if proposal.partial:
        lines += ["", "  # Some messages lack these fields, and would be counted as `no_field`:"]
        lines += [f"  # {_line(feed)}" for feed in proposal.partial]
    if proposal.left_out:
        lines += ["", "# Also heard. To read one, add a feed with its `topic` and `value`."]
        lines += [
            f"#   {line if line.isprintable() else ascii(line)}" for line in proposal.left_out
        ]
    return "\n".join(lines) + "\n"


def _line(feed: Proposed) -> str:
    settings = {"topic": feed.filter, **feed.reading._asdict()}
    settings["name"] = _name(feed.topics[0], feed.reading)
    written = ", ".join(f"{key}: {_text(value)}" for key, value in settings.items() if value)
    if feed.reading.time == "last_seen":  # not the time of the value, which may be a cached one
        written += ", interval: 5m, hold: true"
    return f"- {{{written}}}  # such as {_text(feed.example):.40}"


def _text(value: object) -> str:
    """JSON is YAML too, and keeps any text as text."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
