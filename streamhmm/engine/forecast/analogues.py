"""Forecasting a stream that cycles between modes by what followed its most similar past moments.

A moment is known by its mode, the time spent in that, the two stays before, and its reading and
last change. The past is whole cycles, so it can be read round and round.

Packed, it is ANALOGUES, a MODE for each state, the STAYs, and the readings.
"""

import math
from typing import NamedTuple

from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import View, record
from streamhmm.hmm.kernels.views import records

NEIGHBOURS = 20
AGES = 2  # steps on either side of the present age that are looked at in each past stay
AGE_TOLERANCE = 0.07  # of the present age
OUTLASTING = 1.2  # times the longest stay, beyond which the past has nothing like it

ANALOGUES, ANALOGUES_SIZE = record(("modes", "i8"), ("stays", "i8"))
MODE, MODE_SIZE = record(
    ("top", "f8"),  # the reading above which the next mode begins
    ("longest", "f8"),
    # How much each is apt to differ between its moments:
    ("previous", "f8"),
    ("before", "f8"),
    ("level", "f8"),
)
STAY, STAY_SIZE = record(
    ("mode", "i8"), ("start", "i8"), ("length", "i8"), ("previous", "f8"), ("before", "f8")
)
MOMENT, MOMENT_SIZE = record(
    ("mode", "i8"),
    ("age", "i8"),
    ("previous", "f8"),  # the last stay's length
    ("before", "f8"),  # and that of the one before
    ("value", "f8"),
    ("change", "f8"),
    ("unseen", "i8"),  # steps since that value
)
NEIGHBOUR, NEIGHBOUR_SIZE = record(("distance", "f8"), ("at", "i8"), ("stay_ends", "i8"))


class Library(NamedTuple):
    modes: View
    stays: View
    values: Floats


@inlined
def library_of(packed: Floats) -> Library:
    header = records(packed, ANALOGUES)[0]
    stays = ANALOGUES_SIZE + header.modes * MODE_SIZE
    values = stays + header.stays * STAY_SIZE
    return Library(
        records(packed[ANALOGUES_SIZE:stays], MODE),
        records(packed[stays:values], STAY),
        packed[values:],
    )


@inlined
def mode_of(library: Library, x: float) -> int:
    mode = 0
    while mode < len(library.modes) - 1 and x > library.modes[mode].top:
        mode += 1
    return mode


@inner
def follow_cycle(packed: Floats, moment: View, x: float, steps: int) -> None:
    """Take in a reading, some steps after the last. It is NaN if it is missing."""
    moment.age += steps
    moment.unseen += steps
    if math.isnan(x):
        return
    mode = mode_of(library_of(packed), x)
    if mode != moment.mode:
        moment.previous, moment.before = max(moment.age - 1, 1), moment.previous
        moment.mode, moment.age = mode, 1
    moment.value, moment.change, moment.unseen = x, x - moment.value, 0


@inner
def find_neighbours(packed: Floats, moment: View, nearest: View) -> bool:
    """The nearest first. Returns whether the past has enough that are anything like it."""
    library = library_of(packed)
    mode, values = library.modes[moment.mode], library.values
    if moment.age > OUTLASTING * mode.longest + 1 or moment.unseen > AGES:
        return False
    for one in nearest:
        one.distance = math.inf
    last, unit = len(nearest) - 1, AGE_TOLERANCE * moment.age + 0.5
    for s in range(len(library.stays) - 1, -1, -1):
        stay = library.stays[s]
        apart = ((stay.previous - moment.previous) / mode.previous) ** 2
        apart += ((stay.before - moment.before) / mode.before) ** 2
        if stay.mode != moment.mode or apart >= nearest[last].distance:
            continue
        middle = min(moment.age, stay.length)
        for age in range(max(middle - AGES, 1), min(middle + AGES, stay.length) + 1):
            at = stay.start + age - 1
            change = values[at] - values[at - 1 if at else len(values) - 1]
            levels = (values[at] - moment.value) ** 2 + (change - moment.change) ** 2
            distance = apart + ((age - moment.age) / unit) ** 2 + levels / mode.level**2
            if distance < nearest[last].distance:
                _insert(nearest, distance, at, stay.start + stay.length)
    return bool(nearest[last].distance < math.inf)


@inlined
def _insert(nearest: View, distance: float, at: int, stay_ends: int) -> None:
    i = len(nearest) - 1
    while i and nearest[i - 1].distance > distance:
        nearest[i] = nearest[i - 1]
        i -= 1
    nearest[i].distance, nearest[i].at, nearest[i].stay_ends = distance, at, stay_ends


@inlined
def sequel(library: Library, moment: View, neighbour: View, steps: int) -> float:
    """What followed a neighbour. Until its stay ended, it is moved to the present level."""
    values, at = library.values, neighbour.at + steps
    shift = moment.value - values[neighbour.at] if at < neighbour.stay_ends else 0.0
    return float(values[at % len(values)] + shift)


@inner
def summarise_sample(sample: Floats, levels: Floats, out: Floats) -> None:
    """Its mean and quantiles, placed so that a new draw is below each as often as it says."""
    total = 0.0
    for i in range(len(sample)):
        x, j = sample[i], i
        total += x
        while j and sample[j - 1] > x:
            sample[j] = sample[j - 1]
            j -= 1
        sample[j] = x
    out[0] = total / len(sample)
    for n in range(len(levels)):
        place = min(max(levels[n] * (len(sample) + 1) - 1, 0.0), len(sample) - 1.0)
        i = min(int(place), len(sample) - 2)
        out[1 + n] = sample[i] + (place - i) * (sample[i + 1] - sample[i])
