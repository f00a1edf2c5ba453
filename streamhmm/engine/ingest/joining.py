"""Gathering readings from several topics into vectors, so that each is in exactly one.

A vector goes out once it has all the features that it can expect. It goes out short of some when
one of its own comes again, or when waiting has made it older than `max_age`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Gathering, Readings
from streamhmm.hmm.kernels.compiling import Floats, Ints


def gather(
    readings: Readings, arrivals: int | Ints, feeds: Sequence[Feed], known: Mapping[str, Gathering]
) -> tuple[Readings, dict[str, Gathering]]:
    """The readings, with those of joined feeds made into vectors; and what is now waiting."""
    changed: dict[str, Gathering] = {}
    rows: list[tuple[int, int, Floats]] = []
    moments = np.where(readings.ts == NO_TIME, arrivals, readings.ts).tolist()
    for source, ts, moment, values in zip(
        readings.source.tolist(), readings.ts.tolist(), moments, readings.values, strict=True
    ):
        name, feed = readings.names[source], feeds[readings.feeds[source]]
        if not feed.settings.join:
            rows.append((source, ts, values))
            continue
        size = feed.dimensions
        if name not in changed:
            changed[name] = deepcopy(known.get(name)) or Gathering(
                [NO_TIME] * size, [0.0] * size, [False] * size
            )
        max_age = feed.settings.max_age // MICROSECOND
        for feature in np.flatnonzero(~np.isnan(values)).tolist():
            reading = _Reading(feature, float(values[feature]), moment, ts != NO_TIME)
            for when, vector in _take(changed[name], reading, max_age):
                rows.append((source, when, np.r_[vector, np.full(len(values) - size, np.nan)]))
    sources, times, vectors = zip(*rows, strict=True) if rows else ((), (), ())
    table = np.array(vectors).reshape(-1, readings.values.shape[1])
    return replace(
        readings, source=np.array(sources, np.int64), ts=np.array(times, np.int64), values=table
    ), changed


class _Reading(NamedTuple):
    feature: int
    value: float
    time: int
    stamped: bool


def _take(
    gathering: Gathering, reading: _Reading, max_age: int
) -> Iterator[tuple[int, list[float]]]:
    feature, value, time, stamped = reading
    times, waiting = gathering.times, gathering.waiting
    previous = times[feature]
    if stamped and (previous, gathering.values[feature]) == (time, value):
        return  # a repeat
    too_far = any(
        abs(time - at) > max_age for at, waits in zip(times, waiting, strict=True) if waits
    )
    if waiting[feature] or too_far:
        yield _release(gathering)
    times[feature], gathering.values[feature], waiting[feature] = time, value, True
    gathering.stamped = stamped
    # A feature that has been silent for long, and through this one's last turn too, is not coming.
    if all(
        waits or at < min(time - max_age, previous)
        for at, waits in zip(times, waiting, strict=True)
    ):
        yield _release(gathering)


def _release(gathering: Gathering) -> tuple[int, list[float]]:
    waiting = gathering.waiting
    vector = [
        value if waits else math.nan for value, waits in zip(gathering.values, waiting, strict=True)
    ]
    newest = max(at for at, waits in zip(gathering.times, waiting, strict=True) if waits)
    waiting[:] = [False] * len(waiting)
    return newest if gathering.stamped else NO_TIME, vector
