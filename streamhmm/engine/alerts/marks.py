"""Keeping quiet about the like of an alert that someone has marked as normal.

A mark leaves precedents. Each is a range in which one quantity opens no alert of one kind.

    kind          which                  the range is of
    outlier       a feature              its reading
    WAY_BACK      a feature              its readings for a while after one in that range
    flatline      a feature, or ANY      the value that it rests at, or the length of the run
    stuck         a state, or ANY        the steps in it; ANY is short cycling
    off_schedule  see `timetable_key`    the half-hour of the day
    silence       ANY                    the gap
"""

from streamhmm.engine.alerts.detector import SURPRISE, Scores
from streamhmm.engine.alerts.kinds import FLATLINE, OFF_SCHEDULE, OUTLIER, UNUSUAL
from streamhmm.engine.alerts.timetable import SLOTS, is_weekend
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.state.rows import Rows
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import View

ANY = -1.0
WAY_BACK = UNUSUAL
GRACE = 64  # readings, which is how long the detector's slowest mean remembers one


@inner
def has_precedent(precedents: Rows, kind: int, which: float, x: float) -> bool:
    found = False
    for one in precedents:
        found |= one.kind == kind and one.which == which and one.low <= x <= one.high
    return found


@inner
def longest_allowed(precedents: Rows, kind: int, which: float) -> float:
    longest = 0.0
    for one in precedents:
        if one.kind == kind and one.which == which:
            longest = max(longest, one.high)
    return longest


@shared
def timetable_key(slot: int, is_active: bool) -> float:
    return 2.0 * is_active + is_weekend(slot // SLOTS)


@inner
def is_allowed_now(precedents: Rows, stream: View) -> bool:
    """Whether it may be off its timetable. A precedent can run past midnight."""
    found = False
    for slot in (stream.slot, stream.slot - SLOTS):
        key, since_midnight = timetable_key(slot, stream.is_active), stream.slot - slot
        found |= has_precedent(precedents, OFF_SCHEDULE, key, since_midnight + slot % SLOTS)
    return found


@inlined
def excused(
    scores: Scores, precedents: Rows, stream: View, incident: View, values: Floats, oddest: int
) -> Scores:
    """The scores, less those that a precedent explains."""
    for feature in range(len(values)):
        if has_precedent(precedents, OUTLIER, feature, values[feature]):
            stream.like, stream.grace = feature, GRACE + 1
    like = min(stream.like, len(values) - 1)
    is_like = stream.grace > GRACE
    is_near = is_like or has_precedent(precedents, WAY_BACK, like, values[like])
    stream.grace = max(stream.grace - 1, 0) * is_near
    in_grace = stream.grace > 0
    is_outlier_like = in_grace and oddest == like and (is_like or values[like] < SYMBOL_FLOOR)
    is_unusual_like = in_grace and (incident.signal == SURPRISE or incident.odd_feature == like)
    is_flat_like = scores.flatline > 0 and (
        has_precedent(precedents, FLATLINE, incident.flat_feature, values[incident.flat_feature])
        or has_precedent(precedents, FLATLINE, ANY, incident.run)
    )
    return Scores(
        0.0 if is_outlier_like else scores.outlier,
        0.0 if is_unusual_like else scores.unusual,
        0.0 if is_flat_like else scores.flatline,
        scores.unease,
        scores.since_adoption,
    )
