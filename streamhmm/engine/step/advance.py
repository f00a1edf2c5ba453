"""The compiled path: predict, update, judge and forecast for each observation of a batch."""

import math

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.detector import SILENCE
from streamhmm.engine.alerts.silence import hear
from streamhmm.engine.ingest.observations import REVISION, STAMPED, Bytes
from streamhmm.engine.predictor import DYNAMICS_LEADS, predictor_parts, stream_parts
from streamhmm.engine.state.tables import (
    MISSING,
    NONE,
    OK,
    REVISED,
    REVISED_EARLIER,
    TOO_LATE,
    WARMING_UP,
    Row,
    Table,
)
from streamhmm.engine.step.clock import LATE_STEP, local_time, seconds, tick
from streamhmm.engine.step.filtering import PREDICTED, follow, hold
from streamhmm.hmm.inference.predictive import next_belief, summarise
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import STATES, state_parts

# What to do with each row.
OBSERVE = 1
REPORT = 2  # work out its beliefs and forecast
STOP_AT_REFIT = 4
ALERT = 8
LOOK_AHEAD = 16  # stop wherever a feed has more for Python to add


@kernel
def advance(
    start: int,
    mode: int,
    now: int,
    key: Ints,
    ts: Ints,
    flags: Bytes,
    values: Floats,
    results: Table,
    incidents: Table,
    numbers: Floats,
    streams: Table,
    latest: Table,
    latest_values: Floats,
    feeds: Table,
    constants: Floats,
    arena: Floats,
    work: Floats,
) -> tuple[int, bool]:
    """Take rows from `start` until one needs Python. Returns the next row, and if a refit is due.

    Without OBSERVE, each row is given its stream's latest result.
    """
    for i in range(start, len(key)):
        stream, result, incident = streams[key[i]], results[i], incidents[i]
        feed = feeds[stream.feed]
        predictor, state = _blocks(arena, stream)
        incident.opened = incident.resolved = 0
        if mode & OBSERVE:
            stream.count += 1
            feed.count += 1
            stream.heard, stream.settled = now, True
            result.stream, result.seq, result.ts = key[i], stream.count, ts[i]
            result.log_likelihood = result.p_value = result.anomaly_score = math.nan
            local, before = local_time(stream, feed, constants, ts[i]), stream.clock
            steps, revises = tick(stream, feed, ts[i], local, int(flags[i])), flags[i] & REVISION
            result.status = _status(stream, feed, values[i], steps, revises != 0)
            if now != NO_TIME and result.status != MISSING:
                hear(stream, now, ts[i] - before if flags[i] & STAMPED and before != NO_TIME else 0)
                incident.resolved, stream.open = stream.open & SILENCE, stream.open & ~SILENCE
            held = latest_values[key[i]]
            if steps != LATE_STEP and len(predictor):
                if revises and ts[i] == before:
                    steps = stream.last_steps
                    copy(state[len(state) // 2 :], state)
                else:
                    if feed.hold and steps > 1:
                        steps = hold(predictor, state, steps, held, work)
                    if feed.revisions:
                        copy(state[: len(state) // 2], state[len(state) // 2 :])
                clock, alerting, stream.last_steps = seconds(ts[i], local), mode & ALERT != 0, steps
                follow(
                    stream,
                    feed,
                    result,
                    incident,
                    predictor,
                    state,
                    steps,
                    clock,
                    values[i],
                    held,
                    work,
                    alerting,
                )
            result.alert = incident.opened != 0
            if steps != LATE_STEP:
                latest[key[i]] = result
                for c in range(len(values[i])):  # a limit stands until another comes
                    if c < feed.columns or not math.isnan(values[i, c]):
                        held[c] = values[i, c]
        else:
            results[i] = latest[key[i]]
        result.feed, result.model, result.state = stream.feed, stream.model, NONE
        if mode & REPORT and len(predictor):
            levels = constants[feed.levels[0] : feed.levels[1]]
            result.state = _report(predictor, state, levels, numbers[i], work)
        if mode & STOP_AT_REFIT:
            count, due, not_before = stream.count, stream.due, stream.not_before
            if feed.shared:
                count, due, not_before = feed.count, feed.due, feed.not_before
            if count >= due and (ts[i] >= not_before or ts[i] == NO_TIME):
                return i + 1, True
        if mode & LOOK_AHEAD and feed.looks_ahead:
            return i + 1, False
    return len(key), False


@inner
def _blocks(arena: Floats, stream: Row) -> tuple[Floats, Floats]:
    """A stream's packed predictor and its state; both empty while it is warming up."""
    if stream.model == NONE:
        return arena[:0], arena[:0]
    return (
        arena[stream.model : stream.model + int(arena[stream.model - 1])],
        arena[stream.state : stream.state + int(arena[stream.state - 1])],
    )


@inner
def _status(stream: Row, feed: Row, values: Floats, steps: int, revises: bool) -> int:
    if steps == LATE_STEP:
        return REVISED_EARLIER if revises else TOO_LATE
    for d in range(feed.features):
        if not math.isnan(values[d]):
            stream.numeric |= not stream.symbolic
            return REVISED if revises else WARMING_UP if stream.model == NONE else OK
    return REVISED if revises else MISSING


@inlined
def _report(predictor: Floats, state: Floats, levels: Floats, out: Floats, work: Floats) -> int:
    """Write the belief, the next belief and the forecast, and return the likeliest state."""
    _, regime, dynamics = predictor_parts(predictor)
    regime_state, dynamics_state, _ = stream_parts(predictor, state)
    belief = state_parts(regime, regime_state)[0]
    states = len(belief)
    copy(belief, out)
    model, own, weights = regime, regime_state, out[states : 2 * states]
    next_belief(model, own, weights)
    if predictor[DYNAMICS_LEADS]:
        model, own, weights = dynamics, dynamics_state, work[PREDICTED, : int(dynamics[STATES])]
        next_belief(model, own, weights)
    summarise(model, own, weights, levels, out[2 * states :], work)
    likeliest = 0
    for k in range(states):
        likeliest = k if belief[k] > belief[likeliest] else likeliest
    return likeliest
