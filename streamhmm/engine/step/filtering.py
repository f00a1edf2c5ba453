"""One observation through a stream's models: predict, judge it, update, and watch for trouble."""

import math

from streamhmm.engine.alerts.detector import (
    FLATLINE,
    SIGNALS,
    SURPRISE,
    UNUSUAL,
    WARM_UP,
    life_cycle,
    outlier_ratio,
    score_of,
    unusual_ratio,
)
from streamhmm.engine.alerts.extremes import COUNT
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.learning.schedule import hurry
from streamhmm.engine.predictor import DYNAMICS_LEADS, predictor_parts, stream_parts
from streamhmm.engine.state.tables import IMPOSSIBLE, Row
from streamhmm.engine.step.clock import LONGEST_GAP
from streamhmm.engine.step.scoring import expected_range, expected_value, track
from streamhmm.hmm.emissions.categorical import UNKNOWN
from streamhmm.hmm.inference.predictive import judge
from streamhmm.hmm.inference.step import load, observe, transit
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, inner
from streamhmm.hmm.kernels.layout import STATES, WORK_ROWS, state_parts

PATIENCE = 1e-18  # about nine standard deviations; see `observe`
MISSES_TO_HURRY = 0.4
# `work` has room for the regime model, the dynamics model, and then these rows.
READING, PREDICTED, ERRORS, ALL_WORK_ROWS = range(2 * WORK_ROWS, 2 * WORK_ROWS + 4)


@inlined
def follow(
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
    alerting: bool,
) -> None:
    keys, regime, dynamics = predictor_parts(predictor)
    regime_state, dynamics_state, memory = stream_parts(predictor, state)
    reading, leads = work[READING, : len(values)], int(predictor[DYNAMICS_LEADS])
    possible = translate(values, keys, reading)
    numbers = reading[: 0 if len(keys) else feed.features]
    errors = work[ERRORS, : len(numbers) if len(dynamics) else 0]
    regime_surprise = dynamics_surprise = math.nan
    incident.feature = 0
    for which in range(2 if len(dynamics) else 1):
        model, own = (dynamics, dynamics_state) if which else (regime, regime_state)
        room, belief = work[which * WORK_ROWS :], state_parts(model, own)[0]
        transit(model, own, steps, room)
        load(model, own, reading, clock, room)
        p_value, surprise, worst = judge(model, own, room)
        if which:
            dynamics_surprise = surprise
            for d in range(len(errors)):
                errors[d] = numbers[d] - expected_value(model, belief, d, room)
        else:
            regime_surprise = surprise
        if which == leads and not math.isnan(p_value):
            result.p_value, incident.feature = p_value, worst
            copy(belief, work[PREDICTED])
            track(stream, p_value, model, belief, keys, values, previous, room)
        log_likelihood = observe(model, own, clock, PATIENCE, room)
        if which == leads and not math.isnan(p_value):
            result.log_likelihood = log_likelihood
        if log_likelihood == -math.inf:
            possible = possible and which != leads
            hurry(stream, feed)
    if not possible:
        result.status, result.log_likelihood, result.p_value = IMPOSSIBLE, math.nan, 0.0
        regime_surprise = dynamics_surprise = -math.log(1e-300)
    if not possible or stream.misses > MISSES_TO_HURRY:
        hurry(stream, feed)
    if math.isnan(regime_surprise):
        return

    # A vector's features drift apart from its regimes too easily to judge it by them.
    if len(errors) > 1 and leads and not math.isnan(dynamics_surprise):
        regime_surprise = dynamics_surprise
    surprise = max(regime_surprise, 0.0)  # it may have rounded to just below
    outlier = outlier_ratio(memory, feed.given, surprise, dynamics_surprise, leads > 0)
    unusual, flat = unusual_ratio(
        memory, incident, stream.stuck, surprise, numbers, errors, leads > 0
    )
    if memory[SIGNALS + COUNT] <= WARM_UP:
        outlier, unusual, flat = outlier * feed.given, 0.0, 0.0
    outlier, unusual, flat = score_of(outlier), score_of(unusual), score_of(flat * (not feed.hold))
    result.anomaly_score = max(outlier, unusual, flat)
    if alerting:
        life_cycle(stream, feed, incident, memory, outlier, unusual, flat)
    if incident.opened:
        if incident.opened & FLATLINE:
            incident.feature = incident.flat_feature
        elif incident.opened & UNUSUAL and incident.signal != SURPRISE:
            incident.feature = incident.odd_feature
        model = dynamics if leads else regime
        incident.low = incident.high = math.nan
        if len(numbers) and not math.isnan(numbers[incident.feature]):
            weights = work[PREDICTED, : int(model[STATES])]
            expected_range(incident, model, weights, work[leads * WORK_ROWS :])


@inlined
def hold(predictor: Floats, state: Floats, steps: int, last: Floats, work: Floats) -> int:
    """Count the last value again at each step before the next one. Returns the steps left."""
    keys, regime, dynamics = predictor_parts(predictor)
    regime_state, dynamics_state, _ = stream_parts(predictor, state)
    reading, repeats = work[READING, : len(last)], min(steps - 1, LONGEST_GAP)
    translate(last, keys, reading)
    for which in range(2 if len(dynamics) else 1):
        model, own = (dynamics, dynamics_state) if which else (regime, regime_state)
        for n in range(repeats):
            transit(model, own, 1 if n else steps - repeats, work)
            load(model, own, reading, math.nan, work)
            observe(model, own, math.nan, PATIENCE, work)
    return 1


@inner
def translate(values: Floats, keys: Floats, reading: Floats) -> bool:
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
