"""The one kernel behind live filtering, files, recovery, refits and the dashboard."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.detector import SURPRISE, Evidence, as_score, detect
from streamhmm.engine.alerts.habits import mind_stay, mind_timetable
from streamhmm.engine.alerts.kinds import FLATLINE, OFF_SCHEDULE, STUCK, UNUSUAL
from streamhmm.engine.alerts.life_cycle import follow_shift, life_cycle
from streamhmm.engine.alerts.marks import excused
from streamhmm.engine.alerts.silence import hear
from streamhmm.engine.alerts.stuck import follow_stay
from streamhmm.engine.forecast.analogues import follow_cycle
from streamhmm.engine.forecast.bounds import note_extremes, range_of
from streamhmm.engine.forecast.calendar import is_holiday
from streamhmm.engine.ingest.observations import (
    EXCLUDED,
    FAULT,
    LATE,
    REVISION,
    STAMPED,
    SYMBOL_FLOOR,
    Bytes,
)
from streamhmm.engine.learning.schedule import hurry, is_due
from streamhmm.engine.state.rows import (
    IMPOSSIBLE,
    INCIDENT,
    LEFT_OUT,
    MISSING,
    NONE,
    OK,
    OUT_OF_RANGE,
    RESULT,
    REVISED,
    TOO_LATE,
    WARMING_UP,
    Rows,
)
from streamhmm.engine.step.clock import LATE_STEP, is_catching_up, local_time, seconds, tick
from streamhmm.engine.step.filtering import hold, predict, set_reading, update
from streamhmm.engine.step.gauge import LEVEL, convert, is_unsuited, range_seen, unchanged
from streamhmm.engine.step.layout import Running, leader, memory_size, model_feature, running_of
from streamhmm.engine.step.reporting import report
from streamhmm.engine.step.scoring import note_errors, prediction, score
from streamhmm.engine.step.stays import note_gap, note_state, report_stay, step_length
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.inference.mixture import mixture_quantile
from streamhmm.hmm.kernels.compiling import Floats, Ints, argmax, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import View, Work, filter_memory, header_of

# What to do with each row.
OBSERVE = 1  # without it, the row is given its stream's latest result
REPORT = 2  # work out its beliefs and forecast
STOP_AT_REFIT = 4
ALERT = 8
LOOK_AHEAD = 16  # stop wherever a feed has more for Python to add

MISSES_TO_HURRY = 0.4  # of recent readings outside the 90% interval, four times too many


class Arrays(NamedTuple):
    """All that the engine remembers. A stream's row points into the last four."""

    streams: Rows
    latest: Rows  # each stream's newest result
    feeds: Rows
    constants: Floats  # that feeds' rows point into
    work: Work
    packed: Floats  # predictors
    memories: Floats
    last_values: Floats
    precedents: Rows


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


class Turn(NamedTuple):
    """One observation, and the rows that it changes."""

    stream: View
    feed: View
    result: View
    incident: View
    values: Floats
    last: Floats  # the stream's values before it
    precedents: Rows


class _Seen(NamedTuple):
    """What the detector is told of an observation."""

    surprises: tuple[float, float]  # of each model
    oddest: int  # feature
    held: int  # steps before it at which the last value counted again
    local: int  # its wall-clock time
    is_fault: bool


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
            _observe(arrays, turn, int(batch.flags[i]), mode & ALERT != 0, now)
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
            running = _running(arrays, stream)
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


@inner
def _running(arrays: Arrays, stream: View) -> Running:
    return running_of(arrays.packed[stream.packed :], arrays.memories[stream.memory :], arrays.work)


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


@inlined
def _observe(arrays: Arrays, turn: Turn, flags: int, alerting: bool, now: int) -> None:
    stream, feed, result, incident, values, last, _ = turn
    stream.count += 1
    feed.count += 1
    if result.ts < stream.clock and is_catching_up(stream, result.ts, now):
        flags |= LATE
    stream.heard = now
    result.seq = stream.count
    result.left = NONE
    result.log_likelihood = result.p_value = result.anomaly_score = math.nan

    ts, before = result.ts, stream.clock
    local = local_time(stream, feed, arrays.constants, ts)
    steps = tick(stream, feed, ts, local, flags)
    result.late = steps == LATE_STEP
    result.status = _status(turn, flags)
    if not result.late:
        stream.lag = now - ts if now != NO_TIME and ts != NO_TIME else 0
        if stream.excluded:
            last[: feed.features] = math.nan
        stream.excluded = flags & EXCLUDED != 0 or _is_out_of_range(turn)
    if before != NO_TIME:
        note_gap(stream, ts - before)
    if now != NO_TIME and result.status != MISSING and result.status != OUT_OF_RANGE:
        hear(stream, incident, now, ts - before if flags & STAMPED and before != NO_TIME else 0)

    if stream.model != NONE and not result.late:
        running = _running(arrays, stream)
        size = memory_size(arrays.packed[stream.packed :])
        memory = arrays.memories[stream.memory : stream.memory + size]
        undo = arrays.memories[stream.memory + size : stream.memory + 2 * size]
        is_redone = feed.revisions and flags & REVISION != 0 and ts == before
        if len(running.gauge):
            last[0] = unchanged(running.gauge[0]) if feed.hold else running.gauge[0].seen
        if is_redone:
            copy(undo, memory)
        else:
            stream.last_steps = steps
            if feed.hold and steps > 1:
                hold(running, steps - 1, last)
                stream.last_steps = 1
            if feed.revisions:
                copy(memory, undo)
        is_fault = flags & FAULT != 0 or stream.at_fault != 0
        clock, holidays = seconds(ts, local), arrays.constants[feed.holidays[0] : feed.holidays[1]]
        reading = values[0]
        if len(running.gauge):  # until it is put back, all that follows sees what the models do
            values[0] = _gauged(turn, running.gauge[0], flags)
        set_reading(running, values, is_holiday(holidays, clock))
        surprises, oddest = _filter(turn, running, clock, is_fault)
        note_state(stream, result, running, is_redone)
        if not math.isnan(surprises[0]):
            held = steps - 1 if feed.hold and steps > 1 else 0
            oddest = int(running.sources[oddest])
            _judge(turn, running, _Seen(surprises, oddest, held, local, is_fault), alerting)
            if incident.opened | incident.adopted:
                feature = oddest if incident.opened else stream.odd_feature
                incident.feature = min(feature, feed.features - 1)
                incident.pace = stream.pace
                _note_expectation(incident, running, _numbers(turn, running))
                incident.value = values[incident.feature]
                incident.form = running.gauge[0].form if len(running.gauge) else LEVEL
            if stream.open:
                follow_shift(stream, incident, _numbers(turn, running))
        values[0] = reading
    result.alert = incident.opened != 0
    for c in range(0 if result.late else len(last)):
        if not (feed.columns <= c < feed.standing and math.isnan(values[c])):  # as a limit does
            last[c] = values[c]


@inner
def _gauged(turn: Turn, gauge: View, flags: int) -> float:
    reading = math.nan if turn.stream.excluded else turn.values[0]
    if is_unsuited(gauge, reading):
        hurry(turn.stream, turn.feed)
    seen = convert(gauge, reading, turn.result.ts, flags)
    if gauge.form == LEVEL and math.isnan(seen) and not math.isnan(reading):
        turn.result.status = OUT_OF_RANGE
    return seen


@inlined
def _status(turn: Turn, flags: int) -> int:
    stream, revises = turn.stream, flags & REVISION != 0
    if turn.result.late:
        return REVISED if revises else TOO_LATE
    if flags & EXCLUDED:
        return LEFT_OUT
    if _is_out_of_range(turn):
        return OUT_OF_RANGE
    if not _present(turn.values[: turn.feed.features]):
        return REVISED if revises else MISSING
    stream.numeric |= not stream.symbolic
    return REVISED if revises else WARMING_UP if stream.model == NONE else OK


@inner
def _is_out_of_range(turn: Turn) -> bool:
    low, high = range_of(turn.feed, turn.values, turn.last)
    found = False
    for value in turn.values[: turn.feed.features]:
        found |= value < low or high < value < SYMBOL_FLOOR
    return found


@inlined
def _filter(
    turn: Turn, running: Running, clock: float, is_fault: bool
) -> tuple[tuple[float, float], int]:
    """Predict, update and score. Returns each model's surprise, and the oddest feature."""
    stream, feed, result, _, values, last, _ = turn
    if stream.excluded:
        running.reading[: header_of(running.regime.model).features] = math.nan

    predict(running, stream.last_steps)

    regime, dynamics = update(running, clock, is_fault)
    lead = dynamics if running.dynamics_leads else regime

    if not math.isnan(lead.surprise.p_value):
        result.p_value = lead.surprise.p_value
        result.log_likelihood = lead.log_likelihood
        given = range_seen(running.gauge, range_of(feed, last, last))
        score(stream, running, result.p_value, values, last, given)
    surprises = regime.surprise.size, dynamics.surprise.size
    if len(running.moment):
        follow_cycle(running.analogues, running.moment[0], running.reading[0], stream.last_steps)
    if stream.excluded:
        return surprises, 0
    if not is_fault:
        note_extremes(running.extremes, values)
    note_errors(running, values)
    if lead.log_likelihood == -math.inf or (values[0] >= SYMBOL_FLOOR and not len(running.keys)):
        result.status = IMPOSSIBLE
        result.log_likelihood = math.nan
        result.p_value = 0.0
        surprises = -math.log(TINY), -math.log(TINY)
    ruled_out = regime.log_likelihood == -math.inf or dynamics.log_likelihood == -math.inf
    unread = _present(values[: feed.features]) > _present(
        running.reading[: header_of(running.regime.model).features]
    )
    if ruled_out or unread or stream.misses > MISSES_TO_HURRY:
        hurry(stream, feed)
    return surprises, lead.surprise.feature


@inlined
def _judge(turn: Turn, running: Running, seen: _Seen, alerting: bool) -> None:
    """Give it an anomaly score, and open and resolve alerts."""
    stream, feed, result, incident, values, _, precedents = turn
    evidence = Evidence(
        seen.surprises[0],
        seen.surprises[1],
        running.dynamics_leads,
        len(running.stays) > 0,
        _numbers(turn, running),
        running.errors,
        seen.is_fault,
    )
    scores = detect(running.detector, evidence, stream, feed, incident)
    if len(precedents):
        scores = excused(scores, precedents, stream, incident, values[: feed.features], seen.oddest)
    stuck = 0.0
    if len(running.stays):
        state = argmax(filter_memory(running.regime.model, running.regime.memory).belief)
        stuck = as_score(follow_stay(running.stays, state, seen.held, seen.is_fault, incident))
    result.anomaly_score = max(scores.outlier, scores.unusual, scores.flatline, stuck)
    if not alerting:
        return
    if len(running.stays):
        mind_stay(stream, feed, incident, stuck, precedents)
        if result.ts != NO_TIME:
            mind_timetable(stream, feed, incident, running, seen.local, precedents)
    else:  # its states are no longer modes
        incident.closed |= stream.open & (STUCK | OFF_SCHEDULE)
        stream.stuck_steps, stream.slot = math.inf, 0
    if incident.opened & OFF_SCHEDULE:
        result.anomaly_score = max(result.anomaly_score, 1.0)
    life_cycle(stream, feed, incident, scores)
    incident.resolved |= incident.closed
    stream.open = stream.open & ~incident.resolved | incident.opened
    stream.at_fault &= ~incident.resolved


@inlined
def _numbers(turn: Turn, running: Running) -> Floats:
    return turn.values[: 0 if len(running.keys) else turn.feed.features]


@inner
def _present(values: Floats) -> int:
    count = 0
    for value in values:
        count += not math.isnan(value)
    return count


@inlined
def _note_expectation(incident: View, running: Running, numbers: Floats) -> None:
    """Which feature an alert is about, and its 90% interval."""
    if incident.opened & FLATLINE:
        incident.feature = incident.flat_feature
    elif incident.opened & UNUSUAL and incident.signal != SURPRISE:
        incident.feature = incident.odd_feature
    incident.low = incident.high = math.nan
    d = model_feature(running, incident.feature)
    if len(numbers) and numbers[incident.feature] < SYMBOL_FLOOR and d != NONE:
        expected = prediction(leader(running), d)
        incident.low = mixture_quantile(expected, 0.05)
        incident.high = mixture_quantile(expected, 0.95)
