"""Noticing that a stream has gone quiet for much longer than it usually does."""

import math

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.kinds import SILENCE
from streamhmm.engine.state.rows import NONE, Rows
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View

MARGIN = 4  # times the usual longest gap
SHORTEST = 10e6  # microseconds, like every time here
FEWEST_GAPS = 10  # before it is known what is usual
LEAST_GAP = 20e3  # readings closer than this are one burst
FADING = 30 * 86_400e6  # over which a long gap is forgotten
AUTOMATIC = 0  # a feed's `silence`, unless it is a duration or NONE


@inner
def hear(stream: View, incident: View, now: int, since_last_stamp: int) -> None:
    """Note a usable reading. A backlog arrives at once, so its own timestamps count as well."""
    gap = max(now - stream.last_reading if stream.last_reading != NO_TIME else 0, since_last_stamp)
    stream.last_reading = now
    incident.resolved |= stream.open & SILENCE
    stream.open &= ~SILENCE
    teaches = not (stream.at_fault & SILENCE)
    stream.at_fault &= ~SILENCE
    if gap >= LEAST_GAP and teaches:
        stream.gaps += 1
        # The second longest is the usual one: a pause has to recur, or one outage would deafen us.
        kept = math.exp(-gap / max(FADING, 100 * stream.usual_gap))
        longest, usual = stream.longest_gap * kept, stream.usual_gap * kept
        stream.longest_gap, stream.usual_gap = max(longest, gap), max(usual, min(longest, gap))


def patience(streams: Rows, feeds: Rows) -> Floats:
    """How long each stream may be silent; infinite where there is no telling."""
    chosen, interval = feeds["silence"][streams["feed"]], feeds["interval"][streams["feed"]]
    usual = np.maximum(streams["usual_gap"], interval)
    known = (streams["gaps"] >= FEWEST_GAPS) | (interval > 0)
    learned = np.where(known, np.maximum(MARGIN * usual, SHORTEST), np.inf)
    never = (chosen == NONE) | (streams["feed"] == NONE) | (streams["last_reading"] == NO_TIME)
    return np.where(never, np.inf, np.where(chosen == AUTOMATIC, learned, chosen))
