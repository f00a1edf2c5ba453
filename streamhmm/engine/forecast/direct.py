"""Forecasting each step ahead with a regression of its own, on what the dynamics model knows.

Iterating a one-step model compounds its errors. Here the change over h steps is

    regressors(h) · coefficients(h) + scale(h) × an error with the quantiles that were seen

where the regressors have the seasons and inputs of the target time. Only some horizons are fitted,
and the rest lie between those. A few factors that the errors share make joint paths.

Packed, it is DIRECT, the horizons, and for each feature and horizon a FIT and its coefficients.
"""

import math

import numpy as np
from scipy.special import ndtri

from streamhmm.hmm.emissions import remembering
from streamhmm.hmm.emissions.regression.regressors import describe_level, feature_of
from streamhmm.hmm.emissions.seasons import periods_in
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import Packed, View, header_of, record
from streamhmm.hmm.kernels.views import records, scratch
from streamhmm.hmm.series import LINK_STEPS, START, STEP, Links

LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
SCORES = ndtri(LEVELS)
FACTORS = 4
HARMONICS = 3  # of the shortest season, in the size of errors
NARROWEST = 0.3  # that the time of day may make the scale

DIRECT, DIRECT_SIZE = record(("horizons", "i8"), ("regressors", "i8"), ("growth", "f8"))
FIT, FIT_SIZE = record(
    ("fast", "f8"),  # the weights of recent one-step errors in the scale
    ("slow", "f8"),
    ("waves", "f8", (2 * HARMONICS,)),
    ("mean", "f8"),  # of the scaled errors
    ("quantiles", "f8", (len(LEVELS),)),
    ("loadings", "f8", (FACTORS,)),
)
# What a forecast starts from. Its regressors follow it.
ORIGIN, ORIGIN_SIZE = record(("last", "f8"), ("fast", "f8"), ("slow", "f8"), ("turns", "f8"))


@inner
def describe_ahead(model: Packed, past: Floats, steps: int, row: Floats) -> None:
    """Fill in a row, whose inputs are set, for some steps after the last one that was absorbed."""
    position = past[0]
    past[0] += steps - 1
    remembering.describe(model, past, math.nan, row)
    past[0] = position


@inner
def set_origin(model: Packed, past: Floats, steps: int, row: Floats, d: int, out: Floats) -> None:
    """One feature's ORIGIN and regressors, from a row that `describe_ahead` has filled."""
    origin, feature, periods = records(out, ORIGIN)[0], feature_of(model, row, d), periods_in(model)
    copy(feature.regressors, out[ORIGIN_SIZE:])
    means = out[ORIGIN_SIZE + len(feature.regressors) :]
    fast, slow = describe_level(model, past, d, means)
    floor = feature.baseline.scale / 4  # which is never 0, and grows in a gap
    origin.last, origin.fast, origin.slow = (
        feature.baseline.last,
        max(fast, floor),
        max(slow, floor),
    )
    origin.turns = (past[0] + steps) / periods[0] if len(periods) else 0.0


@kernel
def describe_origins(
    model: Packed,
    values: Floats,
    links: Links,
    clock: Floats,
    past: Floats,
    ask: tuple[Ints, Ints, int],
    out: Floats,
) -> None:
    """For fitting. `ask` has the horizons, each one's target row from each origin, and a feature."""
    horizons, targets, d = ask
    row = scratch(header_of(model).row_size)
    for t in range(len(values)):
        if links[t] == START:
            for i in range(len(past)):
                past[i] = 0.0
        elif links[t] > STEP:
            remembering.skip(model, past, LINK_STEPS[links[t]] - 1)
        copy(values[t], row)
        remembering.describe(model, past, clock[t], row)
        remembering.absorb(model, past, clock[t], row)
        for k in range(len(horizons)):
            if targets[k, t] >= 0:
                copy(values[targets[k, t]], row)
                describe_ahead(model, past, horizons[k], row)
                set_origin(model, past, horizons[k], row, d, out[k, t])


@inner
def locate_ahead(
    direct: Floats, d: int, steps: int, known: Floats, blend: Floats
) -> tuple[float, float]:
    """A feature's centre and scale, from its ORIGIN and regressors. Its FIT is left in `blend`."""
    header = records(direct, DIRECT)[0]
    horizons, size = direct[DIRECT_SIZE:][: header.horizons], FIT_SIZE + header.regressors
    k = 0
    while k < len(horizons) - 1 and horizons[k] < steps:
        k += 1
    below = max(k - 1, 0)
    share = min((steps - horizons[below]) / (horizons[k] - horizons[below]), 1.0) if k else 1.0
    fits = direct[DIRECT_SIZE + header.horizons * (1 + d * size) :]
    for i in range(size):
        blend[i] = fits[below * size + i] + share * (fits[k * size + i] - fits[below * size + i])
    origin, fit = records(known, ORIGIN)[0], records(blend, FIT)[0]
    centre = origin.last
    for i in range(header.regressors):
        centre += blend[FIT_SIZE + i] * known[ORIGIN_SIZE + i]
    scale = (fit.fast * origin.fast + fit.slow * origin.slow) * _swell(fit, origin.turns)
    beyond = (steps / horizons[k]) ** header.growth if steps > horizons[k] else 1.0
    return centre, scale * beyond


@inlined
def _swell(fit: View, turns: float) -> float:
    turn = complex(math.cos(2 * math.pi * turns), math.sin(2 * math.pi * turns))
    wave, swell = turn, 1.0
    for n in range(HARMONICS):
        swell += fit.waves[n] * wave.real + fit.waves[HARMONICS + n] * wave.imag
        wave *= turn
    return max(swell, NARROWEST)


@inlined
def error_at(fit: View, score: float) -> float:
    """The scaled error that is as far out as a standard normal score."""
    i = 1
    while i < len(SCORES) - 1 and SCORES[i] < score:
        i += 1
    share = (score - SCORES[i - 1]) / (SCORES[i] - SCORES[i - 1])
    return float(fit.quantiles[i - 1] + share * (fit.quantiles[i] - fit.quantiles[i - 1]))


@inlined
def score_on_path(fit: View, normals: Floats, step: int) -> float:
    """`normals` has a draw for each factor, and then one for each step."""
    score, own = 0.0, 1.0
    for f in range(FACTORS):
        score += fit.loadings[f] * normals[f]
        own -= fit.loadings[f] ** 2
    return score + math.sqrt(max(own, 0.0)) * float(normals[FACTORS + step])
