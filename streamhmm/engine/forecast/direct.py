"""Forecasting each step ahead with a regression of its own.

Iterating a one-step model compounds its errors. Here the change over h steps is

    regressors(h) · coefficients(h) + scale(h) × an error with the quantiles that were seen

where the regressors have the seasons and inputs of the target time. Only some horizons are fitted,
and the rest lie between those. A few factors that the errors share make joint paths.

Packed, it is DIRECT, the horizons, and for each feature and horizon a FIT and its coefficients.
"""

import math

import numpy as np
from scipy.special import ndtri

from streamhmm.engine.forecast.profiles import ORIGIN, ORIGIN_SIZE, follow_profiles, set_origin
from streamhmm.hmm.emissions import remembering
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import Packed, View, header_of, record
from streamhmm.hmm.kernels.views import records, scratch
from streamhmm.hmm.series import LINK_STEPS, START, STEP, Links

LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
SCORES = ndtri(LEVELS)
FACTORS = 4

DIRECT, DIRECT_SIZE = record(("horizons", "i8"), ("regressors", "i8"), ("growth", "f8"))
FIT, FIT_SIZE = record(
    ("floor", "f8"),  # of the scale
    ("weights", "f8", (3,)),  # in it, of the sizes of recent errors
    ("mean", "f8"),  # of the scaled errors
    ("quantiles", "f8", (len(LEVELS),)),
    ("loadings", "f8", (FACTORS,)),
)


@kernel
def describe_origins(
    model: Packed,
    series: tuple[Floats, Links, Floats],
    memory: Floats,
    ask: tuple[Ints, Ints, int],
    out: Floats,
) -> None:
    """For fitting. `ask` has the horizons, their target rows from each origin, and a feature."""
    (values, links, clock), (horizons, targets, d) = series, ask
    header = header_of(model)
    row, past, profiles = (
        scratch(header.row_size),
        memory[: header.past_size],
        memory[header.past_size :],
    )
    for t in range(len(values)):
        if links[t] == START:
            for i in range(len(memory)):
                memory[i] = 0.0
        elif links[t] > STEP:
            remembering.skip(model, past, LINK_STEPS[links[t]] - 1)
        copy(values[t], row)
        remembering.describe(model, past, clock[t], row)
        remembering.absorb(model, past, clock[t], row)
        follow_profiles(model, past, profiles)
        for k in range(len(horizons)):
            if targets[k, t] >= 0:
                inputs = values[targets[k, t]][header.features :]
                set_origin(model, past, profiles, d, horizons[k], inputs, out[k, t])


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
    scale = fit.floor
    for i in range(len(fit.weights)):
        scale += fit.weights[i] * origin.sizes[i]
    beyond = (steps / horizons[k]) ** header.growth if steps > horizons[k] else 1.0
    return centre, scale * beyond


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
