"""How far a signal's recent means lie beyond anything in its past.

A mean is kept over about 1, 4, 16 and 64 steps. Each joins the past only one to two of its own
lengths later, so that an incident is not measured against itself, and a lasting one becomes normal.
"""

import math

from streamhmm.hmm.kernels.compiling import Floats, inner

WINDOWS = 4
LEAST_REACH = 5.0  # standard errors: a past that has been dull so far is no reason to be jumpy
MEMORY = 20_000  # steps over which the mean and variance are taken
FADING = 100_000  # steps over which an extreme is forgotten

# A signal's memory: these, then a block for each window.
COUNT, MEAN, VARIANCE, LAST, ROUGHNESS, BLOCKS = range(6)
# A block: the recent mean; the past's centre, spread and extremes; what will join the past at the
# window's next turn; and the extremes of the current turn.
RECENT, CENTRE, SPREAD, HIGH, LOW = range(5)
NEXT_CENTRE, NEXT_SPREAD, NEXT_HIGH, NEXT_LOW, TURN_HIGH, TURN_LOW, BLOCK = range(5, 12)
SIGNAL_SIZE = BLOCKS + WINDOWS * BLOCK


@inner
def excess(memory: Floats, x: float, both_sides: bool, may_wander: bool) -> tuple[float, int]:
    """Take in a value. Returns the largest excess, as a share of the past's reach, and its window.

    With `may_wander`, a signal that moves slowly needs to go much further, since few of its values
    are independent.
    """
    t = int(memory[COUNT])
    steps_alike = (
        max(4 * memory[VARIANCE] / (memory[ROUGHNESS] + 1e-300) - 1, 1.0) if may_wander else 1.0
    )
    largest, window = -1.0, 0
    for w in range(WINDOWS):
        size, own = 1 << 2 * w, memory[BLOCKS + w * BLOCK :]
        recent = own[RECENT] = own[RECENT] + (x - own[RECENT]) * max(2 / (size + 1), 1 / (t + 1))
        if t == 0:
            own[HIGH] = own[NEXT_HIGH] = own[TURN_HIGH] = -math.inf
            own[LOW] = own[NEXT_LOW] = own[TURN_LOW] = math.inf
        if t & (size - 1) == 0:
            if size == 1:  # a single value can join the past at once
                _turn(own, memory, size)
            _turn(own, memory, size)
        if t >= 3 * size:
            gap = recent - own[CENTRE]
            reach = own[HIGH] - own[CENTRE] if gap > 0 else own[CENTRE] - own[LOW]
            reach = max(reach, LEAST_REACH * own[SPREAD] * math.sqrt(min(steps_alike / size, 1.0)))
            unit = reach + 0.1 * own[SPREAD] + 1e-12 * abs(own[CENTRE]) + 1e-200
            # A short past has held few such windows, and is easily exceeded.
            beyond = (abs(gap) - reach) / unit - 0.5 * size / t
            if beyond > largest and (both_sides or gap > 0):
                largest, window = beyond, w
        if 2 * t >= size - 1:
            own[TURN_HIGH], own[TURN_LOW] = max(own[TURN_HIGH], recent), min(own[TURN_LOW], recent)
    gain, gap = 1 / min(t + 1, MEMORY), x - memory[MEAN]
    memory[MEAN] += gain * gap
    memory[VARIANCE] += gain * (gap * (x - memory[MEAN]) - memory[VARIANCE])
    if t:
        memory[ROUGHNESS] += gain * ((x - memory[LAST]) ** 2 - memory[ROUGHNESS])
    memory[COUNT], memory[LAST] = t + 1, x
    return largest, window


@inner
def _turn(own: Floats, memory: Floats, size: int) -> None:
    own[CENTRE], own[SPREAD] = own[NEXT_CENTRE], own[NEXT_SPREAD]
    own[NEXT_CENTRE], own[NEXT_SPREAD] = memory[MEAN], math.sqrt(memory[VARIANCE])
    kept = 1 - size / FADING
    own[HIGH] = max(own[CENTRE] + kept * (own[HIGH] - own[CENTRE]), own[NEXT_HIGH])
    own[LOW] = min(own[CENTRE] + kept * (own[LOW] - own[CENTRE]), own[NEXT_LOW])
    own[NEXT_HIGH], own[NEXT_LOW] = own[TURN_HIGH], own[TURN_LOW]
    own[TURN_HIGH], own[TURN_LOW] = -math.inf, math.inf
