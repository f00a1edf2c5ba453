"""The loss by which refits and backtests judge quantile forecasts."""

import numpy as np

from streamhmm.hmm.kernels.compiling import Floats

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def pinball(errors: Floats) -> Floats:
    """Of each error (the truth less a quantile), given with a last axis for the levels."""
    levels = np.array(LEVELS)
    return np.asarray(np.maximum(levels * errors, (levels - 1) * errors))
