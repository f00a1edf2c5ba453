"""Proposing feeds from a sample of what a broker carries."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from streamhmm.engine.settings import Limits
from streamhmm.formats.decoder import Incoming
from streamhmm.formats.fields import leaves
from streamhmm.formats.payloads import parse_payload
from streamhmm.formats.times import TimeReader
from streamhmm.formats.values import Unusable, number

BARE = ""  # in place of a field's expression, for a payload that is just a value
MOST_FIELDS = 12  # given a feed in one shape; the rest are listed in a comment
_TIME_WORDS = re.compile(r"(time|timestamp|ts|date|datum|seen|_at)\"?$", re.IGNORECASE)
_IDENTITY_WORDS = re.compile(r"((^|[._])(id|device|name|serial)|tags\..*)$", re.IGNORECASE)
_YEAR_2000 = 946_684_800_000_000


@dataclass
class Shape:
    """Topics of one depth whose payloads are alike."""

    topics: list[str] = field(default_factory=list)
    examples: dict[str, Any] = field(default_factory=dict)  # by the expression that finds each

    @property
    def filter(self) -> str:
        levels = zip(*(topic.split("/") for topic in self.topics), strict=True)
        return "/".join(level[0] if len(set(level)) == 1 else "+" for level in levels)

    @property
    def time(self) -> str | None:
        return next(
            (name for name, x in self.examples.items() if _TIME_WORDS.search(name) and _is_time(x)),
            None,
        )

    @property
    def identity(self) -> str | None:
        """Needed only where the topic does not tell the senders apart."""
        named = [name for name in self.examples if _IDENTITY_WORDS.search(name)]
        return named[-1] if named and (len(self.topics) == 1 or "[]" in named[-1]) else None

    @property
    def values(self) -> list[str]:
        """The numbers or, failing those, the words."""
        rest = [name for name in self.examples if name not in (self.time, self.identity)]
        return [name for name in rest if _is_number(self.examples[name])] or rest


def survey(messages: Iterable[Incoming]) -> list[Shape]:
    examples: dict[str, dict[str, Any]] = defaultdict(dict)
    for message in messages:
        try:
            document = parse_payload(message.payload[: Limits().payload_bytes], Limits())
        except Unusable:
            continue
        found = leaves(document) or {BARE: document}
        examples[message.topic] |= found
    shapes: dict[tuple[Any, ...], Shape] = defaultdict(Shape)
    for topic, found in sorted(examples.items()):
        if found:
            shape = shapes[topic.split("/")[0], topic.count("/"), *sorted(found)]
            shape.topics.append(topic)
            shape.examples |= found
    return list(shapes.values())


def configuration(url: str, shapes: list[Shape]) -> str:
    lines = [
        "# Written by `streamhmm init`. Remove the feeds that you do not need.",
        "# A password belongs in STREAMHMM_BROKER__PASSWORD, with `username` under `broker`.",
        "broker:",
        f"  url: {_text(url)}",
        "feeds:",
    ]
    written = set()
    for shape in shapes:
        lines += ["", f"  # {len(shape.topics)} seen, such as {_text(shape.topics[0])}"]
        for value in shape.values[:MOST_FIELDS]:
            if (shape.filter, value) in written:
                continue
            written.add((shape.filter, value))
            lines.append(f"  - topic: {_text(shape.filter)}")
            if value != BARE:
                lines.append(
                    f"    value: {_text(value)}  # such as {_text(shape.examples[value]):.60}"
                )
            if value not in (BARE, "value"):  # named, so that removing one renames no other
                lines.append(f"    name: {_text(value.rpartition('[].')[2].replace(chr(34), ''))}")
            for key, other in (("time", shape.time), ("stream", shape.identity)):
                # Only a field of the same records, or one outside all records, can go with it.
                if other and other.rpartition("[]")[0] in ("", value.rpartition("[]")[0]):
                    lines.append(f"    {key}: {_text(other)}")
        if shape.time and re.search(r"\d:\d\d(\.\d+)?$", str(shape.examples[shape.time])):
            lines.append("    # If these times are local, add a `timezone`, such as Europe/Berlin.")
        if rest := shape.values[MOST_FIELDS:]:
            lines.append(f"  # Also there: {_text(', '.join(rest))}")
    return "\n".join(lines) + "\n"


def _text(value: object) -> str:
    """JSON is YAML too, and keeps any text as text."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _is_number(value: object) -> bool:
    try:
        return not isinstance(value, bool) and math.isfinite(number(value))
    except Unusable:
        return False


def _is_time(value: object) -> bool:
    try:
        return TimeReader("UTC").read(value, "", 0) > _YEAR_2000
    except ValueError:
        return False
