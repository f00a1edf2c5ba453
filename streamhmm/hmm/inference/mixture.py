"""The mean, tails and quantiles of one number's distribution, mixed over the states."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.hmm.emissions.distributions import (
    NORMAL,
    POISSON,
    ROOT_STUDENT,
    count_tails,
    lower_tail,
    mean,
    tails,
    unroot,
)
from streamhmm.hmm.kernels.compiling import Floats, argmax, inlined, inner
from streamhmm.hmm.kernels.special import ndtri


class Mixture(NamedTuple):
    kind: int
    df: float
    weights: Floats
    locations: Floats  # by state, like the scales; both may run on past the last
    scales: Floats


@inlined
def mixture_mean(mixture: Mixture) -> float:
    kind, df, weights, locations, scales = mixture
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * mean(kind, df, locations[k], scales[k])
    return total


@inner
def mixture_tails(mixture: Mixture, x: float) -> tuple[float, float, float]:
    """P(X <= x), P(X >= x), and the smaller of the two in the state that suits x best."""
    kind, df, weights, locations, scales = mixture
    below = above = nearest = 0.0
    for k in range(len(weights)):
        low, high = tails(kind, df, locations[k], scales[k], x)
        below += weights[k] * low
        above += weights[k] * high
        nearest = max(nearest, min(low, high))
    return below, above, nearest


@inner
def mixture_quantile(mixture: Mixture, level: float) -> float:
    """The smallest x with P(X <= x) >= level."""
    if mixture.kind >= POISSON:
        return _count_quantile(mixture, level)
    x = _continuous_quantile(mixture, level)
    return float(np.rint(unroot(x))) if mixture.kind == ROOT_STUDENT else x


@inlined
def _continuous_quantile(mixture: Mixture, level: float) -> float:
    """Halley's method, bisecting when it leaves the bracket."""
    kind, df, weights, locations, scales = mixture
    # A Student-t's quantile lies within Chebyshev's bound.
    reach = 40.0 if kind == NORMAL else math.sqrt(df / (df - 2) / min(level, 1 - level))
    low, high, narrowest = math.inf, -math.inf, math.inf
    for k in range(len(weights)):
        if weights[k] > 0:
            low = min(low, locations[k] - reach * scales[k])
            high = max(high, locations[k] + reach * scales[k])
            narrowest = min(narrowest, scales[k])
    x = _first_guess(mixture, level)
    last_step = math.inf
    for _ in range(200):
        excess, density, slope = -level, 0.0, 0.0
        for k in range(len(weights)):
            z = (x - locations[k]) / scales[k]
            if kind == NORMAL and abs(z) > 8:  # as good as all or nothing
                excess += weights[k] * (z > 0)
            elif weights[k] > 0:
                below, height = lower_tail(kind, df, z)
                excess += weights[k] * below
                height *= weights[k] / scales[k]
                density += height
                slope -= height / scales[k] * (z if kind == NORMAL else z * (df + 1) / (df + z * z))
        step = excess / density
        close, bend = abs(step) < 2e-3 * narrowest, 0.5 * step * slope / density
        step = step / (1 - bend) if abs(bend) < 0.5 else step
        if close:  # the error left is about the cube of that
            return x - step
        low, high = (x, high) if excess < 0 else (low, x)
        if not (low < x - step < high and abs(step) < last_step):
            step = x - (low + high) / 2
        if x - step == x:
            break
        x, last_step = x - step, abs(step)
    return x


@inner
def _first_guess(mixture: Mixture, level: float) -> float:
    """Normal states are taken not to overlap; heavy-tailed ones, which mostly do, to be as one."""
    kind, df, weights, locations, scales = mixture
    chosen = argmax(weights)
    within = level
    for k in range(len(weights) if kind == NORMAL and len(weights) <= 16 else 0):
        lower = 0.0
        for j in range(len(weights)):
            lower += weights[j] * (locations[j] < locations[k])
        if lower < level < lower + weights[k]:
            chosen, within = k, min(max((level - lower) / weights[k], 1e-3 * level), 1 - 1e-12)
    z = ndtri(within, 0)
    return float(
        locations[chosen] + scales[chosen] * (z if kind == NORMAL else z + (z**3 + z) / (4 * df))
    )


@inlined
def _count_quantile(mixture: Mixture, level: float) -> float:
    """Gallop from the normal approximation until the answer is bracketed, then bisect."""
    kind, _, weights, means, sizes = mixture
    centre = square = 0.0
    for k in range(len(weights)):
        extra = 0.0 if kind == POISSON else means[k] ** 2 / sizes[k]
        centre += weights[k] * means[k]
        square += weights[k] * (means[k] + extra + means[k] ** 2)
    x = max(centre + ndtri(level, 0) * math.sqrt(max(square - centre**2, 0.0)), 0.0) // 1.0
    low, high, stride = -1.0, math.inf, 1.0
    while low < x < high:
        below = 0.0
        for k in range(len(weights)):
            below += weights[k] * count_tails(kind, means[k], sizes[k], x)[0]
        if below >= level:
            high = x
            x = max(x - stride, (low + high + 1) // 2)
        else:
            low = x
            x = x + stride if high == math.inf else min(x + stride, (low + high) // 2)
        stride *= 2
    return min(high, max(x, low + 1))
