"""What the direct regressions know: the dynamics model's levels, and seasons of their own.

A one-step model needs only a season's next change. A day ahead, its whole recent shape matters.
For each feature and season, the memory is a PROFILE and a SLOT for each time in the season.
"""

import math

import numpy as np

from streamhmm.hmm.emissions.regression.regressors import LEVEL_GAINS, feature_past, inputs_past
from streamhmm.hmm.emissions.seasons import periods_in
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import Packed, View, header_of, record
from streamhmm.hmm.kernels.views import records

GAINS = np.array([0.4, 0.1])  # for each turn of a season: about the last 2 turns, and the last 10
ADJUSTED_GAIN = 0.3  # of the level that is left once the season is taken out
SPREAD_GAIN, FAST_GAIN, SLOW_GAIN = 0.1, 0.05, 0.01  # of the size of departures from the season
CLIPPING = 3.0  # usual departures; one odd day moves a season no more than this would
WIDEST = 5.0  # that one time's departure counts as, against the usual
MOST_SLOTS = 336

PROFILE, PROFILE_SIZE = record(
    ("mean", "f8"),
    ("fast_error", "f8"),
    ("slow_error", "f8"),
    ("now", "f8", (len(GAINS),)),
    ("adjusted", "f8", (len(GAINS),)),
)
SLOT, SLOT_SIZE = record(("offsets", "f8", (len(GAINS),)), ("extra_spread", "f8"))
# What a forecast starts from, with three sizes of recent errors. Its regressors follow it.
ORIGIN, ORIGIN_SIZE = record(("last", "f8"), ("sizes", "f8", (3,)))


def regressor_count(periods: int, inputs: int) -> int:
    return 1 + len(LEVEL_GAINS) + periods * (1 + 3 * len(GAINS)) + 2 * inputs


def slow_season(p: int) -> tuple[int, int]:
    """Which regressors are a season's slowest offsets: at the target, and now."""
    end = regressor_count(p + 1, 0)
    return end - 3, end - 2


def profiles_size(periods: tuple[float, ...], features: int) -> int:
    return features * sum(map(_size, periods))


@shared
def _slot_count(period: float) -> int:
    return int(period / math.ceil(period / MOST_SLOTS))


@shared
def _size(period: float) -> int:
    return PROFILE_SIZE + SLOT_SIZE * _slot_count(period)


@inlined
def _profile_at(memory: Floats, position: float, period: float) -> tuple[View, View]:
    count, turns = _slot_count(period), (position + 0.5) / period
    slot = min(int((turns - np.floor(turns)) * count), count - 1)
    return records(memory, PROFILE)[0], records(memory[PROFILE_SIZE:], SLOT)[slot]


@inner
def follow_profiles(model: Packed, past: Floats, memory: Floats) -> None:
    """After the dynamics model has absorbed a reading, and so has tamed any wild one."""
    for d in range(header_of(model).features if len(memory) else 0):
        recent, _ = feature_past(model, past, d)
        for period in periods_in(model):
            if recent.count and not recent.skipped:
                profile, slot = _profile_at(memory, past[0], period)
                _absorb(profile, slot, recent.last, recent.count, period)
            memory = memory[_size(period) :]


@inlined
def _absorb(profile: View, slot: View, z: float, count: float, period: float) -> None:
    turns, share = np.floor(count / period), _slot_count(period) / period
    profile.mean += max(1 / period, 1 / count) * (z - profile.mean)
    size = abs(z - profile.mean - slot.offsets[-1])
    profile.fast_error += max(FAST_GAIN, 1 / count) * (size - profile.fast_error)
    profile.slow_error += max(SLOW_GAIN, 1 / count) * (size - profile.slow_error)
    extra = min(size / (profile.slow_error + 1e-200), WIDEST) - 1
    slot.extra_spread += max(SPREAD_GAIN, 1 / (turns + 4)) * share * (extra - slot.extra_spread)
    reach = CLIPPING * profile.slow_error * (1 + slot.extra_spread) if turns else math.inf
    for g in range(len(GAINS)):
        gap = min(max(z - profile.mean - slot.offsets[g], -reach), reach)
        slot.offsets[g] += max(GAINS[g], 1 / (turns + 2)) * share * gap
        profile.now[g] = slot.offsets[g]
        gain = max(ADJUSTED_GAIN, 1 / count)
        profile.adjusted[g] += gain * (z - slot.offsets[g] - profile.adjusted[g])


@inner
def set_origin(
    model: Packed, past: Floats, memory: Floats, d: int, steps: int, inputs: Floats, out: Floats
) -> None:
    """A feature's ORIGIN and regressors, for some steps ahead and the inputs then."""
    recent, _ = feature_past(model, past, d)
    origin, regressors, periods = records(out, ORIGIN)[0], out[ORIGIN_SIZE:], periods_in(model)
    origin.last = recent.last if recent.count else math.nan
    origin.sizes[0], origin.sizes[1] = recent.fast_error, recent.slow_error
    origin.sizes[2] = 0.0
    regressors[0], n = 1.0, 1
    for i in range(len(LEVEL_GAINS)):
        regressors[n] = recent.levels[i] - recent.last
        n += 1
    memory = memory[d * (len(memory) // header_of(model).features) :]
    for p in range(len(periods)):
        profile, slot = _profile_at(memory, past[0] + steps, periods[p])
        if p == 0:
            origin.sizes[2] = profile.fast_error * (1 + slot.extra_spread)
        regressors[n] = profile.mean - recent.last
        n += 1
        for g in range(len(GAINS)):
            regressors[n], regressors[n + 1] = slot.offsets[g], profile.now[g]
            regressors[n + 2] = profile.adjusted[g] - recent.last
            n += 3
        memory = memory[_size(periods[p]) :]
    known = inputs_past(model, past)
    for i in range(len(known)):
        regressors[n] = known[i].mean if math.isnan(inputs[i]) else inputs[i]
        regressors[n + 1] = known[i].last
        n += 2
