"""Real-valued features that are independent in each state: what Gaussian and Student-t share."""

import math

import numpy as np

from streamhmm.hmm.arrays import check_shape
from streamhmm.hmm.emissions.base import MAX_FEATURES
from streamhmm.hmm.kernels.compiling import Floats, kernel
from streamhmm.hmm.kernels.unrolling import Size, size_for
from streamhmm.hmm.kernels.views import scratch
from streamhmm.hmm.learning.data import Training

BLOCK = 64  # rows, whose posteriors stay in cache from one feature to the next


def check_means(means: Floats, features: tuple[str, ...] | None) -> None:
    if features is None:
        check_shape("means", means, (len(means),), "one per state; a vector also needs `features`")
    elif len(features) > MAX_FEATURES:
        raise ValueError(f"a model can have at most {MAX_FEATURES} features")
    else:
        check_shape("means", means, (len(means), len(features)), "one per state and feature")


def by_feature(array: Floats) -> Floats:
    """A per-state field with a row for each feature, as kernels read it."""
    return np.ascontiguousarray(array.reshape(len(array), -1).T)


def first_means(training: Training, posteriors: Floats) -> Floats:
    centre = np.nanmean(training.values, axis=0)
    totals = posteriors.T @ np.nan_to_num(training.values - centre)
    means: Floats = centre + totals / (posteriors.T @ training.observed + 1e-300)
    return means if training.features else means[:, 0]


def refine(
    training: Training, posteriors: Floats, means: Floats, scales: Floats, df: float = math.inf
) -> tuple[Floats, Floats]:
    """The M step's means and scales.

    Moments are taken about the old means, as raw ones lose every digit on values near 1e9.
    """
    old = by_feature(means)
    count, weight, first, second = moments = np.zeros((4, *old.shape))
    size = size_for(len(means), len(posteriors))
    _add_moments(size, training.values, posteriors, old, by_feature(scales), df, moments)
    shift = first / (weight + 1e-300)
    pseudo = training.priors.emissions
    squares = np.maximum(second - first * shift, 0) + pseudo * training.noise[:, None] ** 2
    spread = np.maximum(np.sqrt(squares / (count + pseudo + 1e-300)), training.least_scale[:, None])
    return (old + shift).T.reshape(means.shape), spread.T.reshape(means.shape)


@kernel
def _add_moments(
    size: Size,
    values: Floats,
    posteriors: Floats,
    means: Floats,
    scales: Floats,
    df: float,
    out: Floats,
) -> None:
    states = len(size) or means.shape[1]
    count, weight, first, second = (
        scratch(states),
        scratch(states),
        scratch(states),
        scratch(states),
    )
    for start in range(0, len(values), BLOCK):
        rows, shares = values[start : start + BLOCK], posteriors[start : start + BLOCK]
        for d in range(len(means)):
            for k in range(states):
                count[k] = weight[k] = first[k] = second[k] = 0.0
            for t in range(len(rows)):
                x = rows[t, d]
                if math.isnan(x):
                    continue
                for k in range(states):
                    gap = x - means[d, k]
                    # Heavy tails discount distant readings.
                    trust = (df + 1) / (df + (gap / scales[d, k]) ** 2) if df < math.inf else 1.0
                    share = shares[t, k] * trust
                    count[k] += shares[t, k]
                    weight[k] += share
                    first[k] += share * gap
                    second[k] += share * gap * gap
            for k in range(states):
                out[0, d, k] += count[k]
                out[1, d, k] += weight[k]
                out[2, d, k] += first[k]
                out[3, d, k] += second[k]
