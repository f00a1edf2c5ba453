"""Input that underflows, contradicts the model, or breaks other libraries' fits."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from streamhmm import HMM, Priors, fit
from tests.engines import run
from tests.models import UMBRELLA, gaussian, three_states

STICKY = [[0.9, 0.1], [0.1, 0.9]]


def rng():
    return np.random.default_rng(0)


def assert_valid(model, x):
    assert HMM.from_dict(model.to_dict()) == model
    for beliefs in (model.filter(x), model.smooth(x)):
        assert_allclose(beliefs.sum(axis=1), 1)
    assert np.isfinite(model.log_likelihood(x))


def test_ten_million_steps_do_not_underflow():
    model = gaussian([0, 3], [1, 1], STICKY)
    part = model.sample(100_000, seed=0)[0]
    x = np.tile(part, 100)
    assert model.log_likelihood(x) == pytest.approx(100 * model.log_likelihood(part), rel=1e-4)
    assert_allclose(model.filter(x)[-1], model.filter(part)[-1])
    assert_allclose(model.smooth(x)[0], model.smooth(part)[0])
    assert np.array_equal(model.decode(x)[-1000:], model.decode(part)[-1000:])


def test_a_reading_far_from_every_state_keeps_an_exact_likelihood():
    model = gaussian([0, 3], [1, 1], STICKY)
    expected = np.log(0.5) + stats.norm.logpdf(1e6, 3)
    assert model.log_likelihood([1e6]) == pytest.approx(expected)
    assert model.filter([1e6]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("kind", "x"),
    [("poisson", [3, 2.5, 3]), ("poisson", [3, -1, 3]), ("categorical", ["a", "?", "a"])],
)
def test_an_impossible_observation_is_flagged_and_only_predicts(kind, x):
    model, skipped = three_states(kind), [x[0], None, x[2]]
    for query in (model.filter, model.smooth, model.decode):
        assert_allclose(query(x), query(skipped))
    assert model.log_likelihood(x) == -np.inf
    records = run(x, model)
    assert [r["status"] for r in records] == ["ok", "impossible", "ok"]
    assert (records[1]["log_likelihood"], records[1]["p_value"]) == (None, 0)


def test_an_observation_that_fits_only_a_state_with_no_mass_moves_the_belief():
    emission = {"family": "categorical", "symbols": ["a", "b"], "probabilities": np.eye(2)}
    document = {"states": ["A", "B"], "initial": [1, 0], "transition": np.eye(2)}
    model, x = HMM.from_dict(document | {"emission": emission}), ["a", "b", "b"]
    assert model.filter(x).tolist() == model.smooth(x).tolist() == [[1, 0], [0, 1], [0, 1]]
    assert model.decode(x).tolist() == [0, 1, 1]
    assert [r["status"] for r in run(x, model)] == ["ok", "impossible", "ok"]


def test_a_hand_written_zero_does_not_pin_a_live_belief():
    model = gaussian([0, 10], [1, 1], [[0.9, 0.1], [0, 1]], initial=[0, 1])
    records = run([10, 0, 0], model)
    assert [(r["state"], r["status"]) for r in records] == [
        ("s1", "ok"),
        ("s0", "impossible"),
        ("s0", "ok"),
    ]


def ring():
    return rng().normal(size=(6, 35))[np.arange(100) % 6] + rng().normal(0, 0.1, (100, 35))


def copies():
    column = rng().normal(size=300)
    return np.column_stack([column, column, np.full(300, 7.0)])


AWKWARD = {
    "constant": lambda: np.full(200, 21.5),
    "all zero": lambda: np.zeros(200),
    "one reading": lambda: np.array([3.5]),
    "nearly constant": lambda: np.r_[np.full(199, 21.5), 22.0],
    "off is exactly 0": lambda: np.where(np.arange(600) % 60 < 45, 0, rng().normal(90, 3, 600)),
    "five distinct values": lambda: 20 + 0.5 * rng().integers(0, 5, 400),
    "two distinct values": lambda: 0.5 + rng().integers(0, 2, 100),
    "one reading of 1e12": lambda: np.r_[rng().normal(20, 1, 150), 1e12, rng().normal(20, 1, 150)],
    "near 1e9": lambda: 1e9 + rng().normal(0, 0.01, 400),
    "copied and constant features": copies,
    "a ring with 35 features": ring,
}


@pytest.mark.parametrize("priors", [Priors(), None], ids=["MAP", "ML"])
@pytest.mark.parametrize("family", [None, "gaussian", "student_t", "regression"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_give_a_valid_model(name, family, priors):
    x = AWKWARD[name]()
    search = {"states": 6, "restarts": 2} if family else {}
    assert_valid(fit(x, family=family, priors=priors, max_iter=8, **search).model, x)


def test_a_coarse_sensors_spread_is_floored_by_its_step():
    model = fit(AWKWARD["five distinct values"](), family="gaussian", states=5).model
    assert model.emission.sds.min() >= 0.4 * 0.5


def test_one_wild_reading_captures_no_state():
    result = fit(AWKWARD["one reading of 1e12"](), states=2)
    assert result.ignored == 1
    assert_allclose(result.model.emission.means, 20, atol=3)


def test_large_values_keep_their_small_spread():
    assert fit(AWKWARD["near 1e9"](), states=1).model.emission.sds[0] == pytest.approx(
        0.01, rel=0.1
    )


def test_the_ring_is_found():
    path = fit(ring(), states=6, diagonal=True).model.decode(ring())
    assert len(set(path[:6])) == 6
    assert np.array_equal(path[6:], path[:-6])


def test_a_state_that_is_never_visited_keeps_its_parameters():
    start = gaussian([0, 1000], [1, 2], STICKY)
    model = fit(rng().normal(size=200), start=start, priors=None).model
    assert (model.emission.means[1], model.emission.sds[1]) == (1000, 2)
    assert_allclose(model.transition.sum(axis=1), 1)


def test_fitting_learns_a_symbol_that_the_start_model_lacks():
    x = ["umbrella", "hat", "none", "hat"] * 10
    model = fit(x, start=HMM.load(UMBRELLA)).model
    assert model.emission.symbols == ("umbrella", "none", "hat")
    assert_valid(model, x)


def test_states_keep_their_names_whatever_the_seed():
    x = three_states("gaussian").sample(1500, seed=0)[0]
    models = [fit(x, seed=seed, tol=1e-6).model for seed in (0, 0, 1, 2)]
    assert models[0] == models[1]
    for model in models:
        assert model.states == ("low", "normal", "high")
        assert_allclose(model.emission.means, [0, 4, 9], atol=0.2)


def test_reaching_the_iteration_limit_is_not_convergence():
    result = fit(three_states("poisson").sample(500, seed=0)[0], states=4, max_iter=3)
    assert (result.converged, result.stop_reason, result.iterations) == (False, "max_iter", 3)


def test_the_initial_distribution_comes_from_sequence_starts():
    x = np.tile([0.0, 10, 10, 10], 50) + rng().normal(0, 0.1, 200)
    assert fit(x, [4] * 50, states=2).model.initial[0] > 0.99


def test_a_cycle_has_a_stationary_distribution():
    assert gaussian([0, 1], [1, 1], [[0, 1], [1, 0]]).stationary.tolist() == [0.5, 0.5]


def test_data_frames_are_read_by_column_name():
    model = three_states("correlated")
    x = model.sample(20, seed=0)[0]
    assert_allclose(model.filter(pl.DataFrame({"v": x[:, 1], "u": x[:, 0]})), model.filter(x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit([]), "no readings"),
        (lambda: fit([None, None]), "no readings"),
        (lambda: fit([1, 2.5], family="poisson"), "observation 2 is 2.5, which is not a count"),
        (lambda: fit([1, np.inf]), "observation 2 is infinite"),
        (lambda: fit([1, 2], family="normal"), "family must be one of"),
        (lambda: fit([1, 2, 3], [2, 2]), "lengths must"),
        (lambda: three_states("gaussian").filter(["x"]), "expected numbers"),
        (lambda: three_states("diagonal").filter([1, 2]), r"takes 2 numbers \(u, v\)"),
        (lambda: three_states("gaussian").forecast([1]).quantiles([1]), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
