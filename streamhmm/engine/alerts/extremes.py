"""How far a signal's recent means lie beyond anything in its past.

A mean is kept over about 1, 4, 16 and 64 steps. Each joins the past only one to two of its own
lengths later, so that an incident is not measured against itself. What happens during an incident
is kept apart, and joins the past only once it has happened twice, or has lasted.

    excess = (|recent - centre| - reach) / reach

where the reach is how far from the centre that mean has ever gone on the same side.
"""

import math

from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.kernels.compiling import inner
from streamhmm.hmm.kernels.layout import View, record

WINDOWS = 4  # each four times as long as the one before
LEAST_REACH = 5.0  # standard errors: a past that has been dull so far is no reason to be jumpy
REMEMBERED = 20_000  # steps over which the mean and variance are taken
FADING = 100_000  # steps over which an extreme is forgotten

WINDOW, _ = record(
    ("recent", "f8"),
    # The past:
    ("centre", "f8"),
    ("spread", "f8"),
    ("high", "f8"),
    ("low", "f8"),
    # What will join it at the window's next turn:
    ("next_centre", "f8"),
    ("next_spread", "f8"),
    ("next_high", "f8"),
    ("next_low", "f8"),
    # The extremes of the current turn:
    ("turn_high", "f8"),
    ("turn_low", "f8"),
    # Those of the current incident, and of earlier ones:
    ("apart_high", "f8"),
    ("apart_low", "f8"),
    ("once_high", "f8"),
    ("once_low", "f8"),
)
SIGNAL, SIGNAL_SIZE = record(
    ("count", "i8"),
    ("mean", "f8"),
    ("variance", "f8"),
    ("last", "f8"),
    ("before", "f8"),
    ("is_new", "i8"),  # the last is yet to be remembered
    ("roughness", "f8"),  # the mean square of its changes
    ("windows", WINDOW, (WINDOWS,)),
)


@inner
def excess(
    signal: View, x: float, both_sides: bool, may_wander: bool, windows: int
) -> tuple[float, int]:
    """Take in a value. Returns the largest excess in the first few windows, and which that is.

    With `may_wander`, a signal that moves slowly needs to go much further, since few of its values
    are independent.
    """
    t = signal.count
    steps_alike = 1.0
    if may_wander:
        steps_alike = max(4 * signal.variance / (signal.roughness + TINY) - 1, 1.0)
    largest, where = -1.0, 0
    for w in range(WINDOWS):
        window, size = signal.windows[w], 1 << 2 * w
        window.recent += (x - window.recent) * max(2 / (size + 1), 1 / (t + 1))
        if t == 0:
            window.high = window.next_high = window.turn_high = -math.inf
            window.apart_high = window.once_high = -math.inf
            window.low = window.next_low = window.turn_low = math.inf
            window.apart_low = window.once_low = math.inf
        if t & (size - 1) == 0:
            if size == 1:  # a single value can join the past at once
                _turn(window, signal, size)
            _turn(window, signal, size)
        if t >= 3 * size and w < windows:
            gap = window.recent - window.centre
            reach = window.high - window.centre if gap > 0 else window.centre - window.low
            reach = max(
                reach, LEAST_REACH * window.spread * math.sqrt(min(steps_alike / size, 1.0))
            )
            unit = reach + 0.1 * window.spread + 1e-12 * abs(window.centre) + 1e-200
            # A short past has held few such windows, and is easily exceeded.
            beyond = (abs(gap) - reach) / unit - 0.5 * size / t
            if beyond > largest and (both_sides or gap > 0):
                largest, where = beyond, w
    signal.before, signal.last = signal.last, x
    signal.is_new = 1
    return largest, where


@inner
def remember(signal: View, apart: bool, is_fault: bool) -> None:
    """After `excess`, once it is known whether its value was part of an incident."""
    if not signal.is_new:
        return
    t, x = signal.count, signal.last
    signal.count, signal.is_new = t + 1, 0
    for w in range(0 if is_fault else WINDOWS):
        window = signal.windows[w]
        if apart:
            window.apart_high = max(window.apart_high, window.recent)
            window.apart_low = min(window.apart_low, window.recent)
        elif 2 * t >= (1 << 2 * w) - 1:
            window.turn_high = max(window.turn_high, window.recent)
            window.turn_low = min(window.turn_low, window.recent)
    if not (apart or is_fault):
        gain = 1 / min(t + 1, REMEMBERED)
        gap = x - signal.mean
        signal.mean += gain * gap
        signal.variance += gain * (gap * (x - signal.mean) - signal.variance)
        if t:
            signal.roughness += gain * ((x - signal.before) ** 2 - signal.roughness)


@inner
def settle(signal: View, has_lasted: bool) -> None:
    """At the end of an incident."""
    for w in range(WINDOWS if signal.count else 0):
        window = signal.windows[w]
        high, low = window.apart_high, window.apart_low
        if has_lasted:  # the longer means are still on their way there
            high, low = max(high, signal.windows[1].recent), min(low, signal.windows[1].recent)
        window.high = max(window.high, high if has_lasted else min(high, window.once_high))
        window.low = min(window.low, low if has_lasted else max(low, window.once_low))
        window.once_high, window.once_low = max(window.once_high, high), min(window.once_low, low)
        window.apart_high, window.apart_low = -math.inf, math.inf


@inner
def _turn(window: View, signal: View, size: int) -> None:
    window.centre, window.spread = window.next_centre, window.next_spread
    window.next_centre, window.next_spread = signal.mean, math.sqrt(signal.variance)
    kept = 1 - size / FADING
    window.high = max(window.centre + kept * (window.high - window.centre), window.next_high)
    window.low = min(window.centre + kept * (window.low - window.centre), window.next_low)
    window.next_high, window.next_low = window.turn_high, window.turn_low
    window.turn_high, window.turn_low = -math.inf, math.inf
