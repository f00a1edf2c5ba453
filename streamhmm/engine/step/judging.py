"""Giving an observation its anomaly score, and opening and resolving alerts."""

import math
from typing import NamedTuple

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.detector import SURPRISE, Evidence, as_score, detect
from streamhmm.engine.alerts.habits import mind_stay, mind_timetable
from streamhmm.engine.alerts.kinds import FLATLINE, OFF_SCHEDULE, STUCK, UNUSUAL
from streamhmm.engine.alerts.life_cycle import life_cycle
from streamhmm.engine.alerts.marks import excused
from streamhmm.engine.alerts.stuck import follow_stay
from streamhmm.engine.ingest.observations import (
    SYMBOL_FLOOR,
)
from streamhmm.engine.state.rows import (
    NONE,
)
from streamhmm.engine.step.layout import Running, leader, model_feature
from streamhmm.engine.step.scoring import prediction
from streamhmm.engine.step.turn import Turn
from streamhmm.hmm.inference.mixture import mixture_quantile
from streamhmm.hmm.kernels.compiling import Floats, argmax, inlined
from streamhmm.hmm.kernels.layout import View, filter_memory


class Seen(NamedTuple):
    """What the detector is told of an observation."""

    surprises: tuple[float, float]  # of each model
    oddest: int  # feature
    held: int  # steps before it at which the last value counted again
    local: int  # its wall-clock time
    is_fault: bool


@inlined
def judge(turn: Turn, running: Running, seen: Seen, alerting: bool) -> None:
    """Give it an anomaly score, and open and resolve alerts."""
    stream, feed, result, incident, values, _, precedents = turn
    evidence = Evidence(
        seen.surprises[0],
        seen.surprises[1],
        running.dynamics_leads,
        len(running.stays) > 0,
        numbers_of(turn, running),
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
def numbers_of(turn: Turn, running: Running) -> Floats:
    return turn.values[: 0 if len(running.keys) else turn.feed.features]


@inlined
def note_expectation(incident: View, running: Running, numbers: Floats) -> None:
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
