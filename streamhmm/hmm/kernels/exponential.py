"""The exponential as plain arithmetic, so that a loop over it is vectorised. libm's is a call."""

import math

import numpy as np

from streamhmm.hmm.kernels.compiling import inlined

LEAST = -690.0  # the exponential of less than this counts as 0
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the lowest bits
_LOG2_HIGH = float(np.float32(math.log(2)))  # so few digits that its multiples are exact
_LOG2_LOW = -1.904654299957768e-09  # log 2 less that
_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@inlined
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0, within four units in the last place."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest, total = x - twos * _LOG2_HIGH - twos * _LOG2_LOW, _SERIES[0]
    for n in range(1, len(_SERIES)):
        total = total * rest + _SERIES[n]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return total * power if x > LEAST else 0.0
