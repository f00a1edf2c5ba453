"""The compiled path: predict, update, judge and forecast for each observation of a batch."""

import math

from streamhmm.engine.alerts.detector import watch
from streamhmm.engine.clock import LATE_STEP, local_time, seconds, tick
from streamhmm.engine.observations import NO_TIME, SYMBOL_FLOOR, Bytes
from streamhmm.engine.predictor import DYNAMICS_LEADS, predictor_parts, stream_parts
from streamhmm.engine.schedule import hurry
from streamhmm.engine.tables import (
    IMPOSSIBLE,
    MISSING,
    NONE,
    OK,
    TOO_LATE,
    WARMING_UP,
    Row,
    Table,
)
from streamhmm.engine.tracking import expected_range, track
from streamhmm.hmm.compiled import Floats, Ints, copy, inner, kernel
from streamhmm.hmm.emissions.categorical import UNKNOWN
from streamhmm.hmm.live import load, observe, transit
from streamhmm.hmm.packed import STATES, WORK_ROWS, state_parts
from streamhmm.hmm.predictive import judge, next_belief, summarise

# What to do with each row.
OBSERVE = 1
REPORT = 2  # work out its beliefs and forecast
STOP_AT_REFIT = 4

PATIENCE = 1e-18  # about nine standard deviations; see `observe`
# `work` has room for the regime model, the dynamics model, and two rows of the engine's own.
READING, SPARE = 2 * WORK_ROWS, 2 * WORK_ROWS + 1
ALL_WORK_ROWS = SPARE + 1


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
            local = local_time(feed, constants, ts[i])
            steps = tick(stream, feed, ts[i], local, int(flags[i]))
            result.status = TOO_LATE if steps == LATE_STEP else _status(stream, feed, values[i])
            if steps != LATE_STEP and len(predictor):
                clock, previous = seconds(ts[i], local), latest_values[key[i]]
                _follow(
                    stream,
                    feed,
                    result,
                    incident,
                    predictor,
                    state,
                    steps,
                    clock,
                    values[i],
                    previous,
                    work,
                )
            result.alert = incident.opened != 0
            if steps != LATE_STEP:
                latest[key[i]] = result
                copy(values[i], latest_values[key[i]])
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
        if feed.looks_ahead:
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
def _status(stream: Row, feed: Row, values: Floats) -> int:
    for d in range(feed.features):
        if not math.isnan(values[d]):
            stream.numeric |= not stream.symbolic
            return WARMING_UP if stream.model == NONE else OK
    return MISSING


@inner
def _follow(
    stream: Row,
    feed: Row,
    result: Row,
    incident: Row,
    predictor: Floats,
    state: Floats,
    steps: int,
    clock: float,
    values: Floats,
    previous: Floats,
    work: Floats,
) -> None:
    """Predict, judge the observation against the prediction, then update."""
    _, keys, regime, dynamics = predictor_parts(predictor)
    regime_state, dynamics_state, _ = stream_parts(predictor, state)
    reading = work[READING, : len(values)]
    fits = _translate(values, keys, reading)
    leads = int(predictor[DYNAMICS_LEADS])
    for which in range(2 if len(dynamics) else 1):
        model, own = (dynamics, dynamics_state) if which else (regime, regime_state)
        room = work[which * WORK_ROWS : (which + 1) * WORK_ROWS]
        transit(model, own, steps, room)
        load(model, own, reading, clock, room)
        if which == leads and result.status == OK:
            result.p_value, incident.feature = judge(model, own, room)
            if not math.isnan(result.p_value) or not fits:
                track(stream, result, model, own, keys, values, previous, room)
                if result.p_value < 1e-3:
                    expected_range(incident, model, own, room)
        log_likelihood = observe(model, own, clock, PATIENCE, room)
        if which == leads and not math.isnan(result.p_value):
            result.log_likelihood = log_likelihood
        if log_likelihood == -math.inf:
            fits = fits and which != leads
            hurry(stream, feed)
    if not fits:
        result.status, result.log_likelihood, result.p_value = IMPOSSIBLE, math.nan, 0.0
        hurry(stream, feed)
    if not math.isnan(result.p_value):
        watch(stream, result, incident)
        if stream.misses > 0.4:
            hurry(stream, feed)


@inner
def _translate(values: Floats, keys: Floats, reading: Floats) -> bool:
    """Give a categorical model its symbol's position. False if a numeric model is sent a symbol."""
    copy(values, reading)
    if math.isnan(values[0]):
        return True
    if len(keys):
        reading[0] = UNKNOWN
        for position in range(len(keys)):
            if keys[position] == values[0]:
                reading[0] = position
                break
    elif values[0] >= SYMBOL_FLOOR:
        reading[0] = math.nan
        return False
    return True


@inner
def _report(predictor: Floats, state: Floats, levels: Floats, out: Floats, work: Floats) -> int:
    """Write the belief, the next belief and the forecast, and return the likeliest state."""
    _, _, regime, dynamics = predictor_parts(predictor)
    regime_state, dynamics_state, _ = stream_parts(predictor, state)
    belief = state_parts(regime, regime_state)[0]
    states = len(belief)
    copy(belief, out)
    model, own, weights = regime, regime_state, out[states : 2 * states]
    next_belief(model, own, weights)
    if predictor[DYNAMICS_LEADS]:
        model, own, weights = dynamics, dynamics_state, work[SPARE, : int(dynamics[STATES])]
        next_belief(model, own, weights)
    summarise(model, own, weights, levels, out[2 * states :], work)
    likeliest = 0
    for k in range(states):
        likeliest = k if belief[k] > belief[likeliest] else likeliest
    return likeliest
