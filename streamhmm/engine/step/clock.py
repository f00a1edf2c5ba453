"""How an observation's time turns into steps of the model."""

import math

from streamhmm.base.times import DAY, NO_TIME
from streamhmm.engine.ingest.observations import BELATED, LATE, REVISION, STAMPED
from streamhmm.engine.state.rows import NEVER, Rows
from streamhmm.hmm.kernels.compiling import Floats, Ints, inner, kernel
from streamhmm.hmm.kernels.layout import View

LATE_STEP = -1
LONGEST_GAP = 1000  # steps that are taken one by one; a chain has forgotten its state by then
DATES_TO_BELIEVE = 3
LATES_TO_BELIEVE = 5  # in a row and in order; it is then our clock that was wrong
HASTE = 10  # old readings that come this much faster than their times run are catching up
PROMPT = DAY // 144  # a reading that arrives within this of its time is live
SLOW, LONGEST_CATCH_UP = DAY // 24, 100  # between readings; and readings


@inner
def is_catching_up(stream: View, ts: int, now: int) -> bool:
    """Whether an old reading follows the last too fast for a clock that has been set back.

    A stream that is not live is being replayed, and everything comes fast. It is given the benefit
    of the doubt only for a while, and if its readings are far apart.
    """
    gap = ts - stream.late_clock
    if now == NO_TIME or not stream.lates or gap <= HASTE * (now - stream.heard):
        return False
    if stream.lag < -max(DAY, 2 * gap):  # it is the newest time that is wrong
        return False
    is_live = abs(stream.lag) < max(PROMPT, 2 * gap)
    return bool(is_live or (gap >= SLOW and stream.lates < LONGEST_CATCH_UP))


@inner
def local_time(stream: View, feed: View, constants: Floats, ts: int) -> int:
    """The wall-clock time in the feed's zone.

    Once a stream has been timed by dates, as imported history often is, a time of day counts as
    its date, and so stays on the right step and weekday.
    """
    changes = (feed.zone[1] - feed.zone[0]) // 2
    low, high = feed.zone[0], feed.zone[0] + changes
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if constants[middle] <= ts else (low, middle)
    local = ts + int(constants[low + changes])
    if ts > stream.clock:
        frequent = ts - stream.clock < DAY // 4 and feed.interval < DAY
        if local % DAY == 0:
            stream.dates = min(stream.dates + 1, DATES_TO_BELIEVE)
        elif frequent or stream.dates < DATES_TO_BELIEVE:
            stream.dates = 0
    dated = stream.dates == DATES_TO_BELIEVE and not 0 < feed.interval < DAY
    return (local + DAY // 144) // DAY * DAY if dated else local  # ten minutes early is on time


@inner
def tick(stream: View, feed: View, ts: int, local: int, flags: int) -> int:
    """Move a stream's clock to an observation, and return how many steps passed, or LATE_STEP.

    One that amends the past marks the stream, to be run again in time order.
    """
    if ts == NO_TIME:
        return 1
    afresh = stream.clock == NO_TIME
    if flags & REVISION:
        stream.amended = stream.count
    if ts < stream.clock and flags & (REVISION | BELATED):
        stream.amended = stream.count
        return LATE_STEP
    if ts < stream.clock and flags & STAMPED:
        stream.lates = stream.lates + 1 if stream.lates and ts >= stream.late_clock else 1
        stream.late_clock = ts
        if stream.lates < LATES_TO_BELIEVE or flags & LATE:
            stream.amended = stream.count
            return LATE_STEP
        # Some of its history is now ahead of its clock, so there is no order to put it in.
        stream.amended, stream.left_clock = 0, stream.clock
    if ts >= stream.left_clock:  # as after a backfill
        stream.amended, stream.left_clock = stream.count, NEVER
    afresh |= ts < stream.clock - feed.interval
    stream.clock, stream.lates = ts, 0
    if not feed.interval:
        return 1
    time = local if feed.interval >= DAY else ts  # so a 23 or 25 hour day is one step
    if afresh:
        stream.step_time, stream.in_step = time, 1
        return 1
    steps = int(max((time - stream.step_time + feed.interval // 2) // feed.interval, 0))
    if steps:
        stream.step_time += steps * feed.interval
        if stream.in_step == 1:  # follow a publisher whose own interval is slightly off
            stream.step_time += (time - stream.step_time) // 4
        stream.in_step = 0
    stream.in_step += 1
    return steps


@inner
def seconds(ts: int, local: int) -> float:
    """The clock as a regression emission reads it."""
    return math.nan if ts == NO_TIME else local / 1e6


@kernel
def count_steps(
    streams: Rows, feeds: Rows, constants: Floats, ts: Ints, steps: Ints, clock: Floats
) -> None:
    """For one stream's observations in time order: the steps before each, and its clock."""
    for i in range(len(ts)):
        local = local_time(streams[0], feeds[0], constants, ts[i])
        steps[i], clock[i] = tick(streams[0], feeds[0], ts[i], local, 0), seconds(ts[i], local)
