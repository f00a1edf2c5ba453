"""The distribution of one number in one state, given by a location and a scale.

For counts the location is the mean, and a negative binomial's scale is its size.
"""

import math

import numpy as np

from streamhmm.hmm.kernels.compiling import inner
from streamhmm.hmm.kernels.special import betainc, gammainc, gammaincc, stdtr

NORMAL = 0
STUDENT = 1
ROOT_STUDENT = 2  # a count whose Anscombe root is Student-t
POISSON = 3
NEGATIVE_BINOMIAL = 4

LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
ANSCOMBE = 0.375
TINY = 1e-300  # keeps a logarithm or a quotient finite


@inner
def root(count: float) -> float:
    """The Anscombe transform, which evens out the variance of counts."""
    return math.sqrt(max(count + ANSCOMBE, 0.0))


@inner
def unroot(z: float) -> float:
    return max(max(z, 0.0) ** 2 - ANSCOMBE, 0.0)


@inner
def is_count(x: float) -> bool:
    return bool(x >= 0 and x == np.floor(x))


@inner
def student_log_constant(df: float) -> float:
    return math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(df * math.pi)


@inner
def student_log_shape(df: float, z: float) -> float:
    return -0.5 * (df + 1) * math.log(1 + min(z * z, 1e300) / df)


@inner
def lower_tail(kind: int, df: float, z: float) -> tuple[float, float]:
    """P(Z <= z) and the density at z, for the standard normal or Student-t."""
    if kind == NORMAL:
        return 0.5 * math.erfc(-z / math.sqrt(2)), math.exp(-0.5 * z * z - LOG_ROOT_TAU)
    if df == 6 and z > -30:
        # The default has a closed form, many times faster, that cancels only far into the tail.
        near = 6 / (6 + z * z)
        side = math.sqrt(near / 6)
        return 0.5 + 0.5 * z * side * (1 + near * (0.5 + 0.375 * near)), 0.9375 * near**3 * side
    return stdtr(df, z, 0), math.exp(student_log_constant(df) + student_log_shape(df, z))


@inner
def count_tails(kind: int, mean: float, size: float, x: float) -> tuple[float, float]:
    """P(X <= x) and P(X > x) for a whole number x, the smaller one to full precision."""
    if x < 0:
        return 0.0, 1.0
    if x < mean:
        if kind == POISSON:
            below = gammaincc(x + 1, mean, 0)
        else:
            below = betainc(size, x + 1, size / (size + mean), 0)
        return below, 1 - below
    if kind == POISSON:
        above = gammainc(x + 1, mean, 0)
    else:
        above = betainc(x + 1, size, mean / (size + mean), 0)
    return 1 - above, above


@inner
def tails(kind: int, df: float, location: float, scale: float, x: float) -> tuple[float, float]:
    """P(X <= x) and P(X >= x), each accurate however small."""
    if kind >= POISSON:
        below = count_tails(kind, location, scale, x // 1.0)[0]
        return below, count_tails(kind, location, scale, -(-x // 1.0) - 1)[1]
    if kind == ROOT_STUDENT:
        # A count stands for everything that rounds to it.
        below = lower_tail(kind, df, (root(x + 0.5) - location) / scale)[0]
        above = lower_tail(kind, df, (location - root(x - 0.5)) / scale)[0]
        return (below if x >= 0 else 0.0), (above if x > 0 else 1.0)
    z = (x - location) / scale
    outer = lower_tail(kind, df, -abs(z))[0]
    return (outer, 1 - outer) if z < 0 else (1 - outer, outer)


@inner
def mean(kind: int, df: float, location: float, scale: float) -> float:
    if kind == ROOT_STUDENT:
        return max(max(location, 0.0) ** 2 + scale**2 * df / (df - 2) - ANSCOMBE, 0.0)
    return location
