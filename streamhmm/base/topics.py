"""The rules of MQTT topic names and filters."""

import hashlib
import re
from collections.abc import Iterable
from itertools import zip_longest

MAX_BYTES = 65_535
MAX_LEVELS = 200  # Mosquitto disconnects a client that goes deeper

# An escaped name leaves room for the prefix that goes before it.
_NAME_BYTES = 60_000
_NAME_LEVELS = 100

# Control characters, surrogates and non-characters: brokers disconnect a client that sends one.
_FORBIDDEN = r"\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef" + "".join(
    rf"\U{plane:04x}fffe\U{plane:04x}ffff" for plane in range(17)
)
_FORBIDDEN_CHARACTER = re.compile(f"[{_FORBIDDEN}]")
_PLACEHOLDER = re.compile(r"\{[^{}]+\}")
_NEEDS_ESCAPE = re.compile(f"[+#{_FORBIDDEN}]|%(?=[0-9A-F]{{2}})")


def check_topic(topic: str) -> str:
    """Return `topic` if it can be published to; otherwise raise ValueError with the cause."""
    _check_text(topic, "topic")
    if "+" in topic or "#" in topic:
        raise ValueError(f"cannot publish to {topic!r}: + and # are only for subscribing")
    return topic


def check_filter(filter: str) -> str:
    """Return `filter` if it can be subscribed to; otherwise raise ValueError with the cause."""
    _check_text(filter, "topic filter")
    if filter.startswith(("$share/", "$queue/")):
        raise ValueError(
            f"{filter!r} is a shared subscription, which would spread one stream's observations "
            "over several workers; give each worker its own topics instead"
        )
    levels = filter.split("/")
    if "#" in filter[:-1] or ("#" in filter and levels[-1] != "#"):
        raise ValueError(f"in {filter!r}, # must be the whole of the last level, as in plant/#")
    if any("+" in level and level != "+" for level in levels):
        raise ValueError(f"in {filter!r}, + must be a whole level, as in plant/+/power")
    return filter


def matches(filter: str, topic: str) -> bool:
    """Whether a subscription to `filter` receives `topic`."""
    return overlap(filter, topic)


def selects(filter: str, name: str) -> bool:
    """Whether a filter covers a stream, whose name may hold any character."""
    return filter in (name, "#") or matches(filter, name.replace("+", "_").replace("#", "_"))


def placeholders(template: str) -> list[str]:
    """The levels in braces, such as {room}."""
    return [level for level in template.split("/") if _PLACEHOLDER.fullmatch(level)]


def template_filter(template: str) -> str:
    return "/".join(
        "+" if _PLACEHOLDER.fullmatch(level) else level for level in template.split("/")
    )


def filled(name: str, template: str, topic: str) -> str:
    """`name`, with each placeholder as a topic that matches `template` has it."""
    levels = dict(zip(template.split("/"), topic.split("/"), strict=True))
    return "/".join(
        levels[level] if _PLACEHOLDER.fullmatch(level) else level for level in name.split("/")
    )


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that cover the given ones, and of which no topic matches two.

    A broker may deliver a message once for each filter it matches. Filters that overlap are
    replaced by the narrowest one that covers both, which may match further topics.
    """
    kept: list[str] = []
    for filter in filters:
        while other := next((other for other in kept if overlap(filter, other)), None):
            kept.remove(other)
            filter = _cover(filter, other)
        kept.append(filter)
    return kept


def escape(name: str) -> str:
    """`name`, made safe as the tail of a published topic. Two names never give the same tail.

    Only what a broker would refuse is percent-encoded, and any `%` that looks like an encoding.
    """
    tail = _NEEDS_ESCAPE.sub(_percent_encode, name)
    if tail.count("/") >= _NAME_LEVELS:
        *levels, rest = tail.split("/", _NAME_LEVELS - 1)
        tail = "/".join([*levels, rest.replace("/", "%2F")])
    if len(encoded := tail.encode()) > _NAME_BYTES:
        # UTF-8 has no byte FF, so no other name is escaped to this.
        return f"{tail[:200]}%FF{hashlib.sha256(encoded).hexdigest()}"
    return tail


def _check_text(text: str, kind: str) -> None:
    if not text:
        raise ValueError(f"a {kind} cannot be empty")
    if found := _FORBIDDEN_CHARACTER.search(text):
        raise ValueError(f"the {kind} {text!r} holds U+{ord(found[0]):04X}, which MQTT forbids")
    if len(text.encode()) > MAX_BYTES:
        raise ValueError(f"a {kind} cannot be longer than {MAX_BYTES:,} bytes")
    if text.count("/") >= MAX_LEVELS:
        raise ValueError(f"a {kind} cannot have more than {MAX_LEVELS} levels")


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both filters."""
    if first.startswith("$") != second.startswith("$"):
        return False  # a leading wildcard does not match the broker's own topics
    for ours, theirs in zip_longest(first.split("/"), second.split("/")):
        if "#" in (ours, theirs):
            return True
        if ours != theirs and (None in (ours, theirs) or "+" not in (ours, theirs)):
            return False
    return True


def _cover(first: str, second: str) -> str:
    """The narrowest filter that covers two overlapping ones."""
    levels: list[str] = []
    for ours, theirs in zip_longest(first.split("/"), second.split("/")):
        if "#" in (ours, theirs):
            return "/".join([*levels, "#"])
        levels.append(ours if ours == theirs else "+")
    return "/".join(levels)


def _percent_encode(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogatepass"))
