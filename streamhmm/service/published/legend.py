"""What the numbers of a published row are called."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec

from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.formats.records import Record, forecast_record
from streamhmm.storage.published import Kind

Name = tuple[str, ...]  # the keys that lead to a number in a record
Column = TypeVar("Column")


class Legend(msgspec.Struct):
    version: str | None = None
    states: tuple[str, ...] = ()
    width: int = 0
    places: Record = {}  # shaped as the published record, with each number's place in a row

    @classmethod
    def of(cls, kind: Kind, feed: Feed, model: StoredModel | None) -> "Legend":
        if model is None:
            return cls()
        states, width = model.states, feed.result_size(model)
        numbers: list[Any] = list(range(width))
        places: Record
        if kind == "results":
            forecast = forecast_record(numbers[len(states) :], feed, model)
            places = {"belief": dict(zip(states, numbers, strict=False)), "forecast": forecast}
        else:  # a step has one belief, and ends with its chances of passing the limits
            places, width = forecast_record(numbers, feed, model), width - len(states)
            for side in sides(feed):
                places[f"p_{side}"] = width
                width += 1
        return cls(model.version, states, width, places)


def sides(feed: Feed) -> list[str]:
    """Those on which its forecasts have a limit."""
    return [s for s in ("above", "below") if getattr(feed.settings.forecast, s) is not None]


def named(record: Record, prefix: Name = ()) -> Iterator[tuple[Name, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from named(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def nested(columns: Mapping[Name, Column]) -> Record:
    """The opposite of `named`."""
    record: Record = {}
    for (*parents, key), column in columns.items():
        branch = record
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = column
    return record
