"""A stream's past as stays in its states, with hindsight."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamhmm.base.times import DAY
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.stream_view import DetachedStream
from streamhmm.hmm.learning.stays import Runs


class Episode(NamedTuple):
    state: str
    start: int
    end: int  # when the next began; the last one's is its newest reading's time
    readings: int


def episodes_of(stream: DetachedStream, past: Past) -> list[Episode]:
    """Oldest first; none while it has no model."""
    if not (stream.predictor and len(past)):
        return []
    regime = stream.predictor.regime
    series, places = stream.series(past)
    path = regime.decode(series)[places]
    states, starts, lengths, _ = Runs.of(path, np.zeros(len(path), np.bool_))
    times = past.ts[np.r_[starts, -1]].tolist()
    rows = zip(states.tolist(), pairwise(times), lengths.tolist(), strict=True)
    return [Episode(regime.states[k], *span, length) for k, span, length in rows]


def time_in_states(
    states: Sequence[str], episodes: list[Episode]
) -> dict[str, dict[str, float | None]]:
    """By state. A cycle is counted each time that the state is entered."""
    whole = (episodes[-1].end - episodes[0].start) if episodes else 0
    found = {}
    for state in states:
        lengths = [one.end - one.start for one in episodes if one.state == state]
        entered = sum(one.state == state for one in episodes[1:])
        found[state] = {
            "seconds": sum(lengths) / 1e6,
            "share": sum(lengths) / whole if whole else None,
            "episodes": len(lengths),
            "cycles_a_day": entered * DAY / whole if whole else None,
        }
    return found
