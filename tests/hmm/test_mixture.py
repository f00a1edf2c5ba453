"""Quantiles are those of the true mixture."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from streamhmm import HMM


def triples(low, high):
    return st.lists(st.floats(low, high), min_size=3, max_size=3).map(np.array)


def quantile(weights, emission, level):
    document = {"states": ["a", "b", "c"], "initial": weights, "transition": np.eye(3)}
    return HMM.from_dict(document | {"emission": emission}).forecast().quantiles([level])[0, 0]


mixtures = triples(1e-6, 1).map(lambda weights: weights / weights.sum())
levels = st.floats(1e-6, 1 - 1e-6)


@given(mixtures, triples(-1e4, 1e4), triples(1e-3, 1e3), st.sampled_from([None, 2.5, 6]), levels)
def test_continuous(weights, means, scales, df, level):
    if df:
        emission = {"family": "student_t", "df": df, "means": means, "scales": scales}
    else:
        emission = {"family": "gaussian", "means": means, "sds": scales}
    x = quantile(weights, emission, level)
    below = stats.t.cdf(x, df or np.inf, means, scales) @ weights
    assert below == pytest.approx(level, abs=1e-8)


@given(mixtures, triples(0, 1e6), st.none() | triples(0.05, 1e3), levels)
def test_counts(weights, means, sizes, level):
    if sizes is None:
        emission, counts = {"family": "poisson", "rates": means}, stats.poisson(means)
    else:
        emission = {"family": "negative_binomial", "means": means, "sizes": sizes}
        counts = stats.nbinom(sizes, sizes / (sizes + means))
    x = quantile(weights, emission, level)
    assert x % 1 == 0
    assert counts.cdf(x - 1) @ weights - 1e-9 < level <= counts.cdf(x) @ weights + 1e-9
