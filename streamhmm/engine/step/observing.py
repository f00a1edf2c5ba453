"""One observation: move the clock, predict, update, score and alert."""

import math

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.life_cycle import follow_shift
from streamhmm.engine.alerts.silence import hear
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
)
from streamhmm.engine.learning.schedule import hurry
from streamhmm.engine.state.rows import (
    IMPOSSIBLE,
    LEFT_OUT,
    MISSING,
    NONE,
    OK,
    OUT_OF_RANGE,
    REVISED,
    TOO_LATE,
    WARMING_UP,
)
from streamhmm.engine.step.clock import LATE_STEP, is_catching_up, local_time, seconds, tick
from streamhmm.engine.step.filtering import hold, predict, set_reading, update
from streamhmm.engine.step.gauge import LEVEL, convert, is_unsuited, range_seen, unchanged
from streamhmm.engine.step.judging import Seen, judge, note_expectation, numbers_of
from streamhmm.engine.step.layout import Running, memory_size
from streamhmm.engine.step.scoring import note_errors, score
from streamhmm.engine.step.stays import note_gap, note_state
from streamhmm.engine.step.turn import Arrays, Turn, running_in
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, inner
from streamhmm.hmm.kernels.layout import View, header_of

MISSES_TO_HURRY = 0.4  # of recent readings outside the 90% interval, four times too many


@inlined
def observe(arrays: Arrays, turn: Turn, flags: int, alerting: bool, now: int) -> None:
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
        running = running_in(arrays, stream)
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
            judge(turn, running, Seen(surprises, oddest, held, local, is_fault), alerting)
            if incident.opened | incident.adopted:
                feature = oddest if incident.opened else stream.odd_feature
                incident.feature = min(feature, feed.features - 1)
                incident.pace = stream.pace
                note_expectation(incident, running, numbers_of(turn, running))
                incident.value = values[incident.feature]
                incident.form = running.gauge[0].form if len(running.gauge) else LEVEL
            if stream.open:
                follow_shift(stream, incident, numbers_of(turn, running))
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


@inner
def _present(values: Floats) -> int:
    count = 0
    for value in values:
        count += not math.isnan(value)
    return count
