"""The one kernel behind live filtering, files, recovery, refits and the dashboard."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.forecast.bounds import range_of
from streamhmm.engine.forecast.calendar import is_holiday
from streamhmm.engine.ingest.observations import (
    Bytes,
)
from streamhmm.engine.learning.schedule import is_due
from streamhmm.engine.state.rows import (
    INCIDENT,
    NONE,
    RESULT,
    Rows,
)
from streamhmm.engine.step.clock import local_time
from streamhmm.engine.step.layout import Running
from streamhmm.engine.step.observing import observe
from streamhmm.engine.step.reporting import report
from streamhmm.engine.step.stays import report_stay, step_length
from streamhmm.engine.step.turn import Arrays, Turn, running_in
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inlined, kernel
from streamhmm.hmm.kernels.layout import header_of

# What to do with each row.
OBSERVE = 1  # without it, the row is given its stream's latest result
REPORT = 2  # work out its beliefs and forecast
STOP_AT_REFIT = 4
ALERT = 8
LOOK_AHEAD = 16  # stop wherever a feed has more for Python to add


class Inputs(NamedTuple):
    stream: Ints
    ts: Ints
    flags: Bytes
    values: Floats


class Outputs(NamedTuple):
    results: Rows
    incidents: Rows
    numbers: Floats  # see `Results`

    @classmethod
    def empty(cls, count: int, size: int) -> "Outputs":
        return cls(np.empty(count, RESULT), np.empty(count, INCIDENT), np.empty((count, size)))


@kernel
def advance(
    arrays: Arrays, batch: Inputs, out: Outputs, start: int, mode: int, now: int
) -> tuple[int, bool]:
    """Take rows from `start` until one needs Python. Returns the next row, and if a refit is due.

    It checks no bounds, so the batch must have passed `measure`.
    """
    for i in range(start, len(batch.stream)):
        row = batch.stream[i]
        stream, result, incident = arrays.streams[row], out.results[i], out.incidents[i]
        feed = arrays.feeds[stream.feed]
        last = arrays.last_values[stream.last_values : stream.last_values + feed.width]
        precedents = arrays.precedents[stream.precedents[0] : stream.precedents[1]]
        turn = Turn(stream, feed, result, incident, batch.values[i][: feed.width], last, precedents)
        incident.opened = incident.resolved = incident.adopted = incident.closed = 0
        if mode & OBSERVE:
            result.ts = batch.ts[i]
            observe(arrays, turn, int(batch.flags[i]), mode & ALERT != 0, now)
            if not result.late:
                arrays.latest[row] = result
        else:
            out.results[i] = arrays.latest[row]
            result.left = NONE
            copy(last, turn.values)
        result.stream = row
        result.feed = stream.feed
        result.model = stream.model
        result.state = NONE
        result.since = NO_TIME
        if stream.model != NONE:
            running = running_in(arrays, stream)
            report_stay(stream, feed, result, running)
            if mode & REPORT:
                levels = arrays.constants[feed.levels[0] : feed.levels[1]]
                _set_next_inputs(arrays.constants, turn, running)
                report(running, levels, range_of(feed, last, last), out.numbers[i])
        if mode & STOP_AT_REFIT and is_due(stream, feed, result.ts):
            return i + 1, True
        if mode & LOOK_AHEAD and feed.looks_ahead:
            return i + 1, False
    return len(batch.stream), False


@kernel
def measure(streams: Rows, feeds: Rows, rows: Ints) -> tuple[int, int]:
    """The most values, and numbers in a result, that some streams have. NONE if one is not live."""
    width = result_size = 1
    for row in rows:
        if not 0 <= row < len(streams) or streams[row].feed == NONE:
            return NONE, NONE
        feed = feeds[streams[row].feed]
        width = max(width, feed.width)
        result_size = max(result_size, feed.result_size)
    return width, result_size


@inlined
def _set_next_inputs(constants: Floats, turn: Turn, running: Running) -> None:
    stream, feed = turn.stream, turn.feed
    features = header_of(running.regime.model).features
    for c in range(len(running.reading)):
        is_input = features <= c < len(running.sources)
        column = int(constants[feed.coming[0] + c - features]) if is_input else 0
        running.reading[c] = turn.last[column] if column else math.nan
    if len(running.reading) > len(running.sources):
        local = local_time(stream, feed, constants, stream.clock) + step_length(stream, feed)
        running.reading[-1] = is_holiday(
            constants[feed.holidays[0] : feed.holidays[1]], local / 1e6
        )
