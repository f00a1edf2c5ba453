"""Opening and resolving the alerts about when a stream is in its states, and for how long."""

import math

from streamhmm.base.times import DAY
from streamhmm.engine.alerts import timetable
from streamhmm.engine.alerts.kinds import OFF_SCHEDULE, STUCK
from streamhmm.engine.alerts.marks import ANY, is_allowed_now, longest_allowed
from streamhmm.engine.alerts.stuck import SETTLED
from streamhmm.engine.state.rows import Rows
from streamhmm.engine.step.clock import local_time
from streamhmm.engine.step.layout import Running
from streamhmm.engine.step.stays import step_length
from streamhmm.hmm.kernels.compiling import Floats, Ints, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import View

NIGHT, LONG_WEEKEND = DAY // 2, 4 * DAY  # what rests for the one may rest for the other
PERSISTENT = 3  # readings in a state, before it is taken to be at the wrong time
DAYS_TO_ADOPT = 2  # by then a missing activity has been missed twice


@inner
def mind_stay(stream: View, feed: View, incident: View, score: float, precedents: Rows) -> None:
    """It is never adopted: a freezer that stays off is not a new normal."""
    if not stream.open & STUCK:
        # What a timer needs to open it, and what is needed to resolve it after any refit.
        stream.stuck_label, stream.cycling = stream.label, incident.short_stays > 0
        stream.steps, stream.usual_steps = incident.steps, incident.usual_steps
        incident.step = step_length(stream, feed)
        stream.stuck_steps = (incident.stuck_steps or math.inf) * (1 + feed.alert_line) / 2
        if stream.label == stream.resting_label and stream.stuck_steps * incident.step >= NIGHT:
            stream.stuck_steps = max(stream.stuck_steps, LONG_WEEKEND / incident.step)
        allowed = longest_allowed(precedents, STUCK, stream.label)
        stream.stuck_steps = max(stream.stuck_steps, allowed)
        is_stuck = stream.steps >= stream.stuck_steps
        if stream.cycling:
            is_stuck = score >= feed.alert_line and not longest_allowed(precedents, STUCK, ANY)
        incident.opened |= STUCK * is_stuck
    elif (
        stream.label != stream.stuck_label if not stream.cycling else _has_settled(stream, incident)
    ):
        incident.resolved |= STUCK
        stream.stuck_steps = math.inf


@inlined
def _has_settled(stream: View, incident: View) -> bool:
    return bool(incident.short_stays == 0 and incident.steps >= SETTLED * stream.usual_steps)


@inner
def mind_timetable(
    stream: View, feed: View, incident: View, running: Running, local: int, precedents: Rows
) -> None:
    known = False
    for label in running.labels:
        known |= label == stream.resting_label
    if not known:
        stream.resting_label = running.labels[running.resting]
        timetable.forget_timetable(stream)
    slot, active = local // timetable.SLOT, stream.label != stream.resting_label
    if slot < stream.slot - timetable.SLOTS:  # its clock was set back, and not for the winter
        timetable.forget_timetable(stream)
    is_news = slot != stream.slot or active != stream.is_active or stream.in_state == PERSISTENT
    if stream.open & OFF_SCHEDULE:
        outlasted = feed.refits and slot - stream.odd_slot >= DAYS_TO_ADOPT * timetable.SLOTS
        outlasted = outlasted and not stream.at_fault & OFF_SCHEDULE
        incident.resolved |= OFF_SCHEDULE * (active != stream.is_active or outlasted)
        incident.adopted |= OFF_SCHEDULE * (active == stream.is_active and outlasted)
    if not is_news:
        return
    timetable.mark(stream, max(slot, stream.slot), active, feed.hold)
    if stream.at_fault & OFF_SCHEDULE:
        timetable.unmark(stream, stream.slot)
    incident.slot, incident.is_active = stream.slot, active
    is_watched = feed.alert_line < math.inf and (feed.hold or stream.in_state >= PERSISTENT)
    if is_watched and _is_newly_off_schedule(stream, precedents):
        incident.opened |= OFF_SCHEDULE
        stream.odd_slot = stream.slot


@inner
def _is_newly_off_schedule(stream: View, precedents: Rows) -> bool:
    if stream.open & (OFF_SCHEDULE | STUCK):
        return False
    return timetable.is_off_schedule(stream) and not is_allowed_now(precedents, stream)


@kernel
def overdue(
    streams: Rows, feeds: Rows, constants: Floats, every_precedent: Rows, now: int, slots: Ints
) -> None:
    """For streams of changes that have sent none: the slot at which each left its timetable, or 0.

    It changes `streams`, which must be copies.
    """
    for i in range(len(streams)):
        stream = streams[i]
        precedents = every_precedent[stream.precedents[0] : stream.precedents[1]]
        ts = stream.clock + now - stream.heard
        slot = local_time(stream, feeds[stream.feed], constants, ts) // timetable.SLOT
        if stream.slot:
            timetable.mark(stream, max(slot, stream.slot), stream.is_active, True)
        slots[i] = stream.slot * (stream.slot != 0 and _is_newly_off_schedule(stream, precedents))
