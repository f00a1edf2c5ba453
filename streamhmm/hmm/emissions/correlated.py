"""The Gaussian family with a full covariance matrix for each state."""

import math
from typing import Any

import numpy as np

from streamhmm.hmm.arrays import check_shape
from streamhmm.hmm.emissions.distributions import LOG_ROOT_TAU
from streamhmm.hmm.kernels.compiling import Floats, allocating, inner
from streamhmm.hmm.kernels.layout import View
from streamhmm.hmm.learning.data import Training

CODE = 4


def check(means: Floats, covariances: Floats) -> None:
    states, features = means.shape
    check_shape("covariances", covariances, (states, features, features), "a matrix per state")
    for k, matrix in enumerate(covariances):
        sds = np.sqrt(np.maximum(np.diag(matrix), 1e-200))
        correlations = np.clip(matrix / sds / sds[:, None], -2, 2)
        if not np.allclose(correlations, correlations.T, atol=1e-6):
            raise ValueError(f"covariance matrix {k + 1} is not symmetric")
        if np.linalg.eigvalsh(correlations)[0] < 1e-12 or np.diag(matrix).min() < 1e-200:
            raise ValueError(f"covariance matrix {k + 1} is not positive definite")


def parameters(means: Floats, covariances: Floats) -> list[Any]:
    """Means, covariances, whitening matrices and constants, each with the state varying fastest."""
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    # Factorised as correlations, since features may differ by many orders of magnitude.
    factors = np.linalg.cholesky(covariances / sds[:, :, None] / sds[:, None, :])
    whitening = np.linalg.inv(factors) / sds[:, None, :]
    constants = (np.log(np.diagonal(whitening, axis1=1, axis2=2)) - LOG_ROOT_TAU).sum(axis=1)
    return [means.T, covariances.transpose(1, 2, 0), whitening.transpose(1, 2, 0), constants]


def refine(
    training: Training, posteriors: Floats, means: Floats, covariances: Floats
) -> tuple[Floats, Floats]:
    """The M step, with each absent feature replaced by its expectation given the rest."""
    some = training.observed.any(axis=1)
    values, posteriors, observed = training.values[some], posteriors[some], training.observed[some]
    partial = np.flatnonzero(~observed.all(axis=1))
    patterns, pattern_of = np.unique(observed[partial], axis=0, return_inverse=True)
    # A full matrix has more to learn than a variance, so its prior grows with the features.
    pseudo = training.priors.emissions * means.shape[1]
    new_means, new_covariances = np.empty_like(means), np.empty_like(covariances)
    for k, (weights, covariance) in enumerate(zip(posteriors.T, covariances, strict=True)):
        gaps, scatter = values - means[k], pseudo * np.diag(training.noise**2)
        for number, seen in enumerate(patterns):
            rows, across = partial[pattern_of == number], covariance[np.ix_(seen, ~seen)]
            slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], across)
            gaps[np.ix_(rows, ~seen)] = gaps[np.ix_(rows, seen)] @ slopes
            absent = np.ix_(~seen, ~seen)
            scatter[absent] += weights[rows].sum() * (covariance[absent] - across.T @ slopes)
        total = weights.sum() + 1e-300
        shift = weights @ gaps / total
        gaps -= shift
        scatter += (gaps.T * weights) @ gaps
        new_means[k] = means[k] + shift
        new_covariances[k] = _floored(scatter / (total + pseudo), training.least_scale)
    return new_means, new_covariances


def _floored(covariance: Floats, least_scale: Floats) -> Floats:
    """The matrix with no direction narrower than the floor, so copied features do no harm."""
    floor = np.maximum(least_scale, 1e-5 * np.sqrt(np.abs(np.diag(covariance))))
    units = np.outer(floor, floor)
    variances, directions = np.linalg.eigh(covariance / units)
    if variances[0] < 1:
        covariance = (directions * np.maximum(variances, 1)) @ directions.T * units
    return (covariance + covariance.T) / 2


@allocating
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    states, features, steps = header.components, header.features, columns.shape[1]
    size = states * features
    whitening = parameters[size + size * features :]
    z, row, locations, scales = np.empty(steps), np.empty(features), np.empty(size), np.empty(size)
    for k in range(states):
        own = out[k * steps :]
        for t in range(steps):
            own[t] = whitening[size * features + k]  # the constants follow the matrices
        for d in range(features):
            for e in range(d + 1):
                mean, weight = parameters[e * states + k], whitening[d * size + e * states + k]
                for t in range(steps):
                    z[t] = (z[t] if e else 0.0) + weight * (columns[e, t] - mean)
            for t in range(steps):
                own[t] -= 0.5 * z[t] * z[t]
    for t in range(steps):
        if math.isnan(out[t]):  # some features are missing
            for d in range(features):
                row[d] = columns[d, t]
            locate(header, parameters, row, locations, scales)
            for k in range(states):
                out[k * steps + t] = _log_density(row, features, locations[k:], scales[k:], states)


@inner
def _log_density(
    row: Floats, features: int, locations: Floats, scales: Floats, stride: int
) -> float:
    total = 0.0
    for d in range(features):
        if not math.isnan(row[d]):
            z = (row[d] - locations[d * stride]) / scales[d * stride]
            total -= 0.5 * z * z + math.log(scales[d * stride]) + LOG_ROOT_TAU
    return total


@allocating
def locate(
    header: View, parameters: Floats, row: Floats, locations: Floats, scales: Floats
) -> None:
    """Condition on the row's features one at a time, skipping the missing ones."""
    states, features = header.components, header.features
    covariance = np.empty(features * features)
    for k in range(states):
        for d in range(features):
            locations[d * states + k] = parameters[d * states + k]
        for i in range(features * features):
            covariance[i] = parameters[(features + i) * states + k]
        for d in range(features):
            variance = covariance[d * features + d]
            scales[d * states + k] = math.sqrt(variance)
            if math.isnan(row[d]):
                continue
            for e in range(d + 1, features):
                slope = covariance[d * features + e] / variance
                locations[e * states + k] += slope * (row[d] - locations[d * states + k])
                for f in range(e, features):
                    covariance[e * features + f] -= slope * covariance[d * features + f]
