"""Inference against every path enumerated, and against hmmlearn."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from streamhmm import HMM, fit
from tests.models import EMISSIONS, gaussian, three_states
from tests.peers import peer_of

EXACT = {"rtol": 1e-9, "atol": 1e-9}


def log_density(emission, k, x):
    """From scipy, sharing nothing with the kernels."""
    if x is None:
        return 0.0
    if emission.family == "categorical":
        return np.log(emission.probabilities[k, emission.symbols.index(x)])
    if emission.family == "poisson":
        return stats.poisson.logpmf(x, emission.rates[k])
    if emission.family == "negative_binomial":
        size = emission.sizes[k]
        return stats.nbinom.logpmf(x, size, size / (size + emission.means[k]))
    if emission.family == "student_t":
        return np.nansum(stats.t.logpdf(x, emission.df, emission.means[k], emission.scales[k]))
    if emission.covariances is None:
        return np.nansum(stats.norm.logpdf(x, emission.means[k], emission.sds[k]))
    seen = ~np.isnan(x)
    covariance = emission.covariances[k][np.ix_(seen, seen)]
    return stats.multivariate_normal.logpdf(x[seen], emission.means[k][seen], covariance)


def every_path(model, x):
    paths = np.array(list(itertools.product(range(3), repeat=len(x))))
    table = np.array([[log_density(model.emission, k, item) for k in range(3)] for item in x])
    with np.errstate(divide="ignore"):
        logs = np.log(model.initial[paths[:, 0]])
        logs += np.log(model.transition[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    return paths, logs + table[np.arange(len(x)), paths].sum(axis=1)


def marginals(paths, logs):
    return np.einsum("p,ptk->tk", np.exp(logs - logsumexp(logs)), np.eye(3)[paths])


weights = st.lists(st.sampled_from([0, 1e-6, 0.2, 1, 3]), min_size=3, max_size=3).filter(any)
distribution = weights.map(lambda row: np.array(row) / sum(row))


@given(
    kind=st.sampled_from(list(EMISSIONS)),
    rows=st.lists(distribution, min_size=4, max_size=4),
    gaps=st.lists(st.sampled_from(["seen", "seen", "missing", "partly"]), min_size=1, max_size=5),
    seed=st.integers(0, 1000),
)
def test_inference_agrees_with_enumerating_every_path(kind, rows, gaps, seed):
    source = three_states(kind)
    model = HMM.from_dict(source.to_dict() | {"initial": rows[0], "transition": rows[1:]})
    x = list(source.sample(len(gaps), seed)[0])
    for t, gap in enumerate(gaps):
        if np.ndim(x[t]) and gap != "seen":
            x[t][t % 2] = np.nan
        elif gap == "missing":
            x[t] = None
    paths, logs = every_path(model, x)
    assert_allclose(model.log_likelihood(x), logsumexp(logs), **EXACT)
    assert_allclose(model.smooth(x), marginals(paths, logs), **EXACT)
    filtered = [marginals(*every_path(model, x[: t + 1]))[-1] for t in range(len(x))]
    assert_allclose(model.filter(x), filtered, **EXACT)
    assert_allclose(model.path_log_probability(x, model.decode(x)), logs.max(), **EXACT)
    assert_allclose(model.path_log_probability(x, paths[-1]), logs[-1], **EXACT)


@pytest.mark.parametrize("kind", ["categorical", "poisson", "gaussian", "diagonal", "correlated"])
def test_inference_and_an_em_step_agree_with_hmmlearn(kind):
    model, lengths = three_states(kind), [7000, 1, 40, 959]
    x = model.sample(sum(lengths), seed=1)[0]
    table = model.emission.encode(x)
    table = table.astype(int) if kind in ("categorical", "poisson") else table
    peer = peer_of(model)
    assert_allclose(model.log_likelihood(x, lengths), peer.score(table, lengths), **EXACT)
    assert_allclose(model.smooth(x, lengths), peer.predict_proba(table, lengths), **EXACT)
    best = model.path_log_probability(x, model.decode(x, lengths), lengths)
    assert_allclose(best, peer.decode(table, lengths)[0], **EXACT)

    ours = fit(x, lengths, start=model, max_iter=1, priors=None)
    peer.fit(table, lengths)
    assert_allclose(ours.model.initial, peer.startprob_, **EXACT)
    assert_allclose(ours.model.transition, peer.transmat_, **EXACT)
    assert_allclose(ours.log_likelihood, peer.score(table, lengths), **EXACT)


@pytest.mark.parametrize("states", [3, 23])
def test_long_jobs_agree_with_short_ones(states):
    """They get kernels unrolled for their size, and their sequences are spread over threads."""
    rng = np.random.default_rng(0)
    model = gaussian(
        40.0 * np.arange(states), rng.uniform(1, 30, states), rng.dirichlet(np.ones(states), states)
    )
    x = model.sample(90_000, seed=0)[0]
    x[::97] = np.nan
    parts, lengths = np.split(x, 9), [10_000] * 9
    for query in (model.filter, model.smooth, model.decode):
        assert_allclose(query(x, lengths), np.concatenate([query(part) for part in parts]), **EXACT)
    live = model.online()
    assert_allclose(sum(map(live.step, parts[0])), model.log_likelihood(parts[0]), **EXACT)


@pytest.mark.parametrize("states", [5, 16, 87])
def test_any_number_of_states_agrees_with_hmmlearn(states):
    rng = np.random.default_rng(0)
    chain = rng.dirichlet(np.ones(states), states + 1)
    model = gaussian(np.arange(states), np.ones(states), chain[1:], initial=chain[0])
    x, peer = model.sample(700, seed=0)[0], peer_of(model)
    assert_allclose(model.smooth(x), peer.predict_proba(x[:, None]), **EXACT)
    assert np.array_equal(model.decode(x), peer.decode(x[:, None])[1])


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_best_path_keeps_its_digits_as_scores_drift_up_or_down(scale):
    model, unit = (
        gaussian([0, size], [size, size], [[0.9, 0.1], [0.2, 0.8]]) for size in (scale, 1.0)
    )
    x = unit.sample(5000, seed=0)[0]
    x[2000] = 1e9
    assert np.array_equal(model.decode(x * scale), unit.decode(x))
    x[2000] = 50  # as decisive, and it leaves hmmlearn its digits
    peer = peer_of(unit.changed(initial=unit.first_distribution))
    assert np.array_equal(model.decode(x * scale), peer.decode(x[:, None])[1])
