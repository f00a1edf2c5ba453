"""Noticing that a stream which keeps to the clock is active, or at rest, at the wrong time.

Its row has a bit for each half-hour of the last two weeks: whether it was watched then, and whether
it left its resting state. A refit's window may be shorter than that, so they are kept there.
"""

from streamhmm.base.times import DAY
from streamhmm.engine.state.rows import DAYS_KEPT
from streamhmm.hmm.kernels.compiling import inner, shared
from streamhmm.hmm.kernels.layout import View

SLOTS = 48  # in a day
SLOT = DAY // SLOTS
FEWEST_DAYS = 4  # of the same kind, which for a weekend takes two weeks
CLOCKWORK = 0.15  # the most exceptions to its timetable, against the rarer of rest and activity


@inner
def mark(stream: View, slot: int, active: bool, is_held: bool) -> None:
    """Note what it does now. On a feed of changes, it went on as before until now."""
    for passed in range(max(stream.slot + 1, slot - DAYS_KEPT * SLOTS + 1), slot + 1):
        day, bit = passed // SLOTS % DAYS_KEPT, 1 << passed % SLOTS
        known = is_held and stream.slot != 0
        stream.watched[day] = stream.watched[day] & ~bit | bit * known
        stream.active[day] = stream.active[day] & ~bit | bit * (known and stream.is_active)
    day, bit = slot // SLOTS % DAYS_KEPT, 1 << slot % SLOTS
    stream.watched[day] |= bit
    stream.active[day] |= bit * active
    stream.slot, stream.is_active = slot, active


@shared
def unmark(stream: View, slot: int) -> None:
    """Have a half-hour count as one at which it was not watched."""
    day, bit = slot // SLOTS % DAYS_KEPT, 1 << slot % SLOTS
    stream["watched"][day] &= ~bit
    stream["active"][day] &= ~bit


@inner
def forget_timetable(stream: View) -> None:
    stream.slot = 0
    for day in range(DAYS_KEPT):
        stream.watched[day] = stream.active[day] = 0


@inner
def is_off_schedule(stream: View) -> bool:
    """With half an hour's grace on either side. What has happened twice at a time is usual."""
    if stream.is_active:
        slot = stream.slot
        for near in range(slot - 1, slot + 2):
            watched, active = _habit(stream, near)
            if active > 1 or (near == slot and watched < FEWEST_DAYS):
                return False
    else:
        slot = stream.slot - 2
        for near in range(slot - 1, stream.slot + 1):
            if stream.active[near // SLOTS % DAYS_KEPT] >> near % SLOTS & 1:
                return False
        watched, active = _habit(stream, slot)
        was_watched = stream.watched[slot // SLOTS % DAYS_KEPT] >> slot % SLOTS & 1
        if not was_watched or active < max(watched - 1, FEWEST_DAYS):
            return False
    return _keeps_time(stream, slot // SLOTS)


@inner
def _habit(stream: View, slot: int) -> tuple[int, int]:
    """On how many earlier days of its kind it was watched at this time, and was active."""
    today, watched, active = slot // SLOTS, 0, 0
    for day in range(max(today, stream.slot // SLOTS) - DAYS_KEPT + 1, today):
        if is_weekend(day) == is_weekend(today):
            watched += stream.watched[day % DAYS_KEPT] >> slot % SLOTS & 1
            active += stream.active[day % DAYS_KEPT] >> slot % SLOTS & 1
    return watched, active


@inner
def _keeps_time(stream: View, day: int) -> bool:
    exceptions = activity = rest = 0
    for slot in range(day * SLOTS, (day + 1) * SLOTS):
        watched, active = _habit(stream, slot)
        exceptions += min(active, watched - active)
        activity += active
        rest += watched - active
    return exceptions < CLOCKWORK * min(activity, rest)


@shared
def is_weekend(day: int) -> bool:
    return (day + 3) % 7 >= 5  # day 0 was a Thursday
