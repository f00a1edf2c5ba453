"""What the regression emission knows of the past: recent levels, seasons and the current noise.

Everything here is causal. `describe` reads a stream's past into the row for an observation, and
`absorb` then adds that observation to the past. Each feature has its own regressors.

    parameters:  CALENDAR | periods | for each feature: POOLED_FIT, its coefficients, and then
                 each state's scale and coefficients
    row:         features | inputs | for each feature: BASELINE, regressors
    past:        position | an INPUT each | for each feature: RECENT, and for each period a SEASON
                 and its SLOTs
"""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.hmm.emissions.distributions import ROOT_STUDENT, root
from streamhmm.hmm.emissions.seasons import (
    own_parameters,
    periods_in,
    position_of,
    slot_count,
    slot_of,
)
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import Packed, View, header_of, record
from streamhmm.hmm.kernels.views import records

# Of exponentially weighted means: about the last 3, 10 and 50 steps, and 10 and 50 seasons.
LEVEL_GAINS = np.array([0.3, 0.1, 0.02])
SEASON_GAINS = np.array([0.1, 0.02])
FAST_GAIN, SLOW_GAIN = 0.1, 0.01  # of the size of errors, whose two means are averaged
GLITCH = 8.0  # scales; about four half-widths of a 90% interval

POOLED_FIT, POOLED_FIT_SIZE = record(("noise", "f8"), ("floor", "f8"), ("spread", "f8"))
BASELINE, BASELINE_SIZE = record(("last", "f8"), ("scale", "f8"))
INPUT, INPUT_SIZE = record(("last", "f8"), ("mean", "f8"))
RECENT, RECENT_SIZE = record(
    ("count", "f8"),
    ("last", "f8"),
    ("skipped", "f8"),  # steps since then
    ("clipped", "f8"),  # whether it was wild
    ("fast_error", "f8"),
    ("slow_error", "f8"),
    ("levels", "f8", len(LEVEL_GAINS)),
)
SEASON, SEASON_SIZE = record(("mean", "f8"), ("last_offsets", "f8", len(SEASON_GAINS)))
# What is usual at one time in a season: the change from the step before, and from the mean.
SLOT, SLOT_SIZE = record(("change", "f8"), ("offset", "f8"))


class Feature(NamedTuple):
    """One feature's parameters, and its part of the row."""

    fit: View
    pooled: Floats  # coefficients
    by_state: Floats
    baseline: View
    regressors: Floats


def regressor_count(periods: int, inputs: int) -> int:
    return 1 + len(LEVEL_GAINS) + 3 * len(SEASON_GAINS) * periods + 2 * inputs


def past_size(periods: tuple[float, ...], features: int, inputs: int) -> int:
    seasons = sum(map(_season_size, periods))
    return 1 + INPUT_SIZE * inputs + features * (RECENT_SIZE + seasons)


@shared
def _season_size(period: float) -> int:
    return SEASON_SIZE + SLOT_SIZE * len(SEASON_GAINS) * slot_count(period)


@inlined
def feature_of(model: Packed, row: Floats, d: int) -> Feature:
    header = header_of(model)
    width = (header.row_size - header.columns) // header.features
    count = width - BASELINE_SIZE
    size = POOLED_FIT_SIZE + count + header.states * (1 + count)
    block = own_parameters(model)[d * size :]
    part = row[header.columns + d * width :]
    return Feature(
        records(block, POOLED_FIT)[0],
        block[POOLED_FIT_SIZE : POOLED_FIT_SIZE + count],
        block[POOLED_FIT_SIZE + count : size],
        records(part, BASELINE)[0],
        part[BASELINE_SIZE:width],
    )


@inlined
def expected(coefficients: Floats, feature: Feature) -> float:
    """The value that some coefficients predict."""
    change = 0.0
    for i in range(len(feature.regressors)):
        change += coefficients[i] * feature.regressors[i]
    return float(feature.baseline.last + change)


@inlined
def inputs_past(model: Packed, past: Floats) -> View:
    header = header_of(model)
    return records(past[1 : 1 + INPUT_SIZE * (header.columns - header.features)], INPUT)


@inlined
def feature_past(model: Packed, past: Floats, d: int) -> tuple[View, Floats]:
    """Its recent past, and its seasons."""
    header = header_of(model)
    first = 1 + INPUT_SIZE * (header.columns - header.features)
    size = (header.past_size - first) // header.features
    block = past[first + d * size :]
    return records(block, RECENT)[0], block[RECENT_SIZE:size]


@inlined
def _season_at(seasons: Floats, position: float, period: float) -> tuple[View, View]:
    """The first of some seasons, and its slots at a position: one for each gain."""
    slot = slot_of(position, period)
    size = SLOT_SIZE * len(SEASON_GAINS)
    start = SEASON_SIZE + slot * size
    return records(seasons, SEASON)[0], records(seasons[start : start + size], SLOT)


@inner
def describe(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    """Fill in the rest of a row whose features and inputs are set."""
    header = header_of(model)
    position = position_of(model, past, clock)
    inputs = inputs_past(model, past)
    for d in range(header.features):
        fit, _, _, baseline, regressors = feature_of(model, row, d)
        recent, seasons = feature_past(model, past, d)
        last = recent.last
        floor = fit.floor
        if header.distribution == ROOT_STUDENT:
            floor = 0.3 / (math.sqrt(last * last + 1) + last)  # a third of one count
        error = (recent.fast_error + recent.slow_error) / 2
        baseline.last = last if recent.count else math.nan
        baseline.scale = math.sqrt((error * error + floor * floor) * (1 + recent.skipped))
        regressors[0] = 1.0
        n = 1
        for i in range(len(LEVEL_GAINS)):
            regressors[n] = recent.levels[i] - last
            n += 1
        for period in periods_in(model):
            season, slots = _season_at(seasons, position, period)
            for g in range(len(SEASON_GAINS)):
                regressors[n] = slots[g].change
                regressors[n + 1] = slots[g].offset
                regressors[n + 2] = season.last_offsets[g]
                n += 3
            seasons = seasons[_season_size(period) :]
        for i in range(len(inputs)):
            given = row[header.features + i]
            regressors[n] = inputs[i].mean if math.isnan(given) else given
            regressors[n + 1] = inputs[i].last
            n += 2


@inner
def absorb(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    """Add a described row to the past."""
    header = header_of(model)
    counts = header.distribution == ROOT_STUDENT
    position = past[0] = position_of(model, past, clock)
    for d in range(header.features):
        recent, seasons = feature_past(model, past, d)
        if math.isnan(row[d]) or (counts and row[d] < 0):
            recent.skipped += recent.count > 0
            continue
        z = _note_error(feature_of(model, row, d), recent, root(row[d]) if counts else row[d])
        for period in periods_in(model):
            _note_season(seasons, position, period, recent, z)
            seasons = seasons[_season_size(period) :]
        recent.count += 1
        for i in range(len(LEVEL_GAINS)):
            recent.levels[i] += max(LEVEL_GAINS[i], 1 / recent.count) * (z - recent.levels[i])
        recent.last = z
        recent.skipped = 0.0
    inputs = inputs_past(model, past)
    for i in range(len(inputs)):
        given = row[header.features + i]
        inputs[i].last = inputs[i].mean if math.isnan(given) else given
        if not math.isnan(given):
            inputs[i].mean += max(SLOW_GAIN, 1 / max(recent.count, 1.0)) * (given - inputs[i].mean)


@inlined
def _note_error(feature: Feature, recent: View, z: float) -> float:
    """Returns the reading as it is to be remembered."""
    if not recent.count:
        recent.fast_error = recent.slow_error = feature.fit.noise
        recent.last = z
        return z
    centre = expected(feature.pooled, feature)
    reach = GLITCH * feature.fit.spread * feature.baseline.scale
    # One wild reading is remembered as a milder one; a second in a row is believed.
    wild = abs(z - centre) > reach
    if wild and not recent.clipped:
        z = min(max(z, centre - reach), centre + reach)
    recent.clipped = wild
    error = abs(z - centre) / math.sqrt(1 + recent.skipped)
    even = 1 / (recent.count + 1)
    recent.fast_error += max(FAST_GAIN, even) * (error - recent.fast_error)
    recent.slow_error += max(SLOW_GAIN, even) * (error - recent.slow_error)
    return z


@inner
def _note_season(seasons: Floats, position: float, period: float, recent: View, z: float) -> None:
    season, slots = _season_at(seasons, position, period)
    season.mean += max(1 / period, 1 / (recent.count + 1)) * (z - season.mean)
    even = 1 / (np.floor(recent.count / period) + 2)
    for g in range(len(SEASON_GAINS)):
        slot = slots[g]
        gain = max(SEASON_GAINS[g], even) * slot_count(period) / period
        season.last_offsets[g] = slot.offset
        if not recent.skipped:
            slot.change += gain * (z - recent.last - slot.change)
        slot.offset += gain * (z - season.mean - slot.offset)


@inner
def skip(model: Packed, past: Floats, steps: int) -> None:
    """Let steps pass with no observation."""
    for d in range(header_of(model).features):
        recent, _ = feature_past(model, past, d)
        if recent.count:
            recent.skipped += steps
