"""A command that sends a worker a first observation, in the shape that its feed reads."""

import json
import shlex
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import jmespath

from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import Limits
from streamhmm.formats.fields import Syntax, quoted
from streamhmm.formats.payloads import PayloadReader, RowBuffer
from streamhmm.formats.records import Record
from streamhmm.service.config.config import Config

NAME = "test"  # for each wildcard, and for a stream that the payload names
NUMBER = 21
FEEDS_TRIED = 20


def welcome(config: Config, feeds: Sequence[Feed]) -> Record:
    """`command` is None if every feed has an expression that cannot be worked backwards."""
    messages = next(filter(None, map(example_messages, feeds[:FEEDS_TRIED])), [])
    flags, blanks = _connection(config)
    lines = [shlex.join(["streamhmm", "send", *flags, *message]) for message in messages]
    return {"command": "\n".join(lines) or None, "blanks": blanks}


def example_messages(feed: Feed) -> list[tuple[str, str]]:
    """The topics and payloads that make one observation, or none if it cannot think of any."""
    settings, value = feed.settings, _example_value(feed)
    try:
        if settings.join:
            parts = settings.join.values()
            return [(_topic(p.filter), _payload({p.value or "value": value})) for p in parts]
        paths = feed.fields or tuple(map(quoted, feed.features)) or ("value",)
        named = {settings.stream: NAME} if settings.stream else {}
        topic, payload = _topic(settings.topic), _payload(dict.fromkeys(paths, value) | named)
    except ValueError:
        return []
    problems = PayloadReader(0, feed, Limits()).read(topic, payload.encode(), 0, 0, RowBuffer())
    return [] if problems else [(topic, payload)]


def _connection(config: Config) -> tuple[list[str], list[str]]:
    """The flags that reach the worker's broker, and the words in them that stand for secrets."""
    origin, broker = config.origin, config.broker
    flags = ["--config", str(origin.file)] if origin.file else []
    if not origin.broker_flag:
        return flags, []
    url, blanks = urlsplit(broker.url), []
    address = broker.address + url.path
    if origin.login_in_flag:
        login = ["USER", "PASSWORD"] if broker.password else ["USER"]
        address, blanks = address.replace("://", f"://{':'.join(login)}@", 1), login
    if url.query:
        address, blanks = f"{address}?QUERY", [*blanks, "QUERY"]
    return [*flags, "--broker", address], blanks


def _example_value(feed: Feed) -> str | float:
    if feed.symbolic:
        return next(iter(feed.spellings.values()), "on")
    low, high = (end if isinstance(end, float) else None for end in feed.settings.range)
    value = NUMBER if low is None else max(NUMBER, low)
    return value if high is None else min(value, high)


def _topic(filter: str) -> str:
    return filter.replace("+", NAME).replace("#", NAME)


def _payload(values: dict[str, Any]) -> str:
    document = None
    for expression, value in values.items():
        document = _merged(document, _holding(jmespath.compile(expression).parsed, value))
    return json.dumps(document, ensure_ascii=False)


def _holding(node: Syntax | Any, value: Any) -> Any:
    """A document in which an expression finds this value."""
    children = node["children"]
    match node["type"]:
        case "identity" | "current":
            return value
        case "field":
            return {node["value"]: value}
        case "index":
            return [None] * max(node["value"], 0) + [value]
        case "subexpression" | "index_expression" | "pipe":
            for child in reversed(children):
                value = _holding(child, value)
            return value
        case "flatten" | "or_expression":
            return _holding(children[0], value)
        case "projection":
            return _holding(children[0], [_holding(children[1], value)])
        case "value_projection":
            return _holding(children[0], {NAME: _holding(children[1], value)})
        case "filter_projection" if children[2].get("value") == "eq":
            field, literal = children[2]["children"]
            record = _merged(_holding(children[1], value), _holding(field, literal.get("value")))
            return _holding(children[0], [record])
    raise ValueError(f"no example is known for a {node['type']}")


def _merged(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return {key: _merged(ours.get(key), theirs.get(key)) for key in ours | theirs}
    if isinstance(ours, list) and isinstance(theirs, list):
        shared = min(len(ours), len(theirs))
        return [*map(_merged, ours, theirs), *ours[shared:], *theirs[shared:]]
    return theirs if ours is None else ours
