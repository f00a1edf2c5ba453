"""What every emission family must do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from streamhmm import HMM, fit
from streamhmm.hmm.emissions.families import FAMILIES
from streamhmm.hmm.inference.sampling import simulate
from tests.engines import run
from tests.models import EVERY_KIND, three_states

LEVELS = [0.01, 0.25, 0.5, 0.9]


@pytest.fixture(scope="module", params=EVERY_KIND)
def model(request):
    return three_states(request.param)


@pytest.fixture(scope="module")
def x(model):
    return model.sample(300, seed=1)[0]


def missing(x):
    return np.full(x.shape[1], np.nan) if x.ndim > 1 else None


def is_discrete(model):
    families = ("categorical", "poisson", "negative_binomial")
    return model.emission.family in families or getattr(model.emission, "counts", False)


def test_every_family_is_covered():
    assert {three_states(kind).emission.family for kind in EVERY_KIND} == set(FAMILIES)


@pytest.mark.parametrize("name", ["model.yaml", "model.json"])
def test_a_saved_model_loads_unchanged(model, tmp_path, name):
    model.save(tmp_path / name)
    assert HMM.load(tmp_path / name) == model
    assert np.array_equal(HMM.load(tmp_path / name).packed, model.packed)


def test_batch_online_and_the_engine_give_the_same_beliefs(model, x):
    x = [*x[:10], missing(x), *x[10:]]
    live = model.online()
    steps = [(live.step(item), live.belief) for item in x]
    assert_allclose([belief for _, belief in steps], model.filter(x), atol=1e-12)
    assert_allclose(sum(step for step, _ in steps), model.log_likelihood(x))
    records = run(x, model)
    assert_allclose([list(r["belief"].values()) for r in records], model.filter(x), atol=1e-12)
    assert_allclose(sum(r["log_likelihood"] or 0 for r in records), model.log_likelihood(x))


def test_a_missing_reading_only_predicts(model, x):
    beliefs = model.filter([*x[:20], missing(x)])
    assert_allclose(beliefs[-1], beliefs[-2] @ model.transition)
    assert_allclose(model.log_likelihood([*x[:20], missing(x)]), model.log_likelihood(x[:20]))


def test_sequences_are_independent(model, x):
    lengths, parts = [100, 0, 1, 199], (x[:100], x[100:101], x[101:])
    for query in (model.filter, model.smooth, model.decode):
        assert_allclose(query(x, lengths), np.concatenate([query(part) for part in parts]))


def test_smoothing_ends_at_the_filtered_belief(model, x):
    assert_allclose(model.smooth(x).sum(axis=1), 1)
    assert_allclose(model.smooth(x)[-1], model.filter(x)[-1])


def test_no_observations_give_empty_answers(model):
    assert model.filter([]).shape == model.smooth([]).shape == (0, 3)
    assert model.decode([]).shape == (0,)
    assert model.log_likelihood([]) == 0


def test_a_seed_repeats_a_sample(model, x):
    assert np.array_equal(model.sample(300, seed=1)[0], x)
    assert not np.array_equal(model.sample(300, seed=2)[0], x)


def test_the_true_models_p_values_are_uniform(model):
    p = np.array([r["p_value"] for r in run(model.sample(4000, seed=2)[0], model)[1:]])
    test = stats.kstest(p, "uniform", alternative="greater" if is_discrete(model) else "two-sided")
    assert test.pvalue > 0.001


def test_forecasts_match_what_the_model_goes_on_to_do(model, x):
    forecast = model.forecast(x, steps=4)
    assert_allclose(forecast.belief[0], model.filter(x)[-1] @ model.transition)
    futures = simulated_futures(model, x, 4)
    if model.emission.family == "categorical":
        assert_allclose(forecast.probabilities, np.eye(3)[futures.astype(int)].mean(0), atol=0.02)
        return
    assert_allclose(forecast.mean, futures.mean(axis=0), atol=0.15 * futures.std(axis=0).max())
    slack = 1 if is_discrete(model) else 0
    for level, quantile in zip(LEVELS, forecast.quantiles(LEVELS).swapaxes(0, 1), strict=True):
        assert ((futures <= quantile + slack).mean(axis=0) > level - 0.04).all()
        assert ((futures < quantile - slack).mean(axis=0) < level + 0.04).all()
    first = futures.reshape(len(futures), 4, -1)[:, :, 0]
    limit = np.quantile(first, 0.8)
    above, below = (
        np.logical_or.accumulate(b, axis=1).mean(0) for b in (first > limit, first < limit)
    )
    assert_allclose(forecast.above(limit), above, atol=0.04)
    assert_allclose(forecast.below(limit), below, atol=0.04)


def simulated_futures(model, x, steps):
    live = model.online()
    for item in x:
        live.step(item)
    values = simulate(model.packed, live._memory, 20_000, steps, np.random.default_rng(5))[0]
    return values if values.shape[2] > 1 else values[:, :, 0]


def test_em_never_lowers_the_likelihood(model, x):
    if model.emission.family == "regression":
        pytest.skip("its coefficients are always penalised")
    x = list(x)
    x[5] = missing(np.array(x))
    if np.ndim(x[0]):
        x[7], x[9] = np.array([x[7][0], np.nan]), np.array([np.nan, x[9][1]])
    history = fit(x, start=model, priors=None, max_iter=15).history
    assert history[-1] > history[0]
    assert (np.diff(history) > -1e-7).all()


def test_a_fit_predicts_as_well_as_the_truth(model):
    emission = model.emission
    x, held_out = np.split(model.sample(6000, seed=3)[0], [4000])
    periods = getattr(emission, "periods", None)
    fitted = fit(x, family=emission.family, states=3, periods=periods, max_iter=60, tol=1e-6).model
    assert fitted.log_likelihood(held_out) > model.log_likelihood(held_out) - 0.04 * held_out.size


def test_known_states_name_the_model(model):
    x, states = model.sample(4000, seed=4)
    result = fit(x, family=model.emission.family, labels=np.array(["p", "q", "r"])[states])
    assert (result.model.states, result.stop_reason) == (("p", "q", "r"), "counted")
    assert_allclose(result.model.transition, model.transition, atol=0.06)


def test_a_description_matches_what_each_state_emits(model):
    x, states = model.sample(20_000, seed=6)
    for k, described in enumerate(model.describe()):
        assert described["share"] == pytest.approx(np.mean(states == k), abs=0.08)
        stays = np.sum(states == k) / np.sum((states[1:] == k) & (states[:-1] != k))
        assert described["duration"] == pytest.approx(stays, rel=0.2)
        if described["level"] is not None and described["spread"] is not None:
            level, spread = (described[key] for key in ("level", "spread"))
            level, spread = (level["v"], spread["v"]) if x.ndim > 1 else (level, spread)
            own = x[states == k].reshape(np.sum(states == k), -1)[:, -1]
            assert (level, spread) == pytest.approx((own.mean(), own.std()), rel=0.07, abs=0.06)
