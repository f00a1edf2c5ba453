"""A written zero is structure, which neither `fit` nor a refit fills in."""

import numpy as np
import pytest

from streamhmm import HMM, fit
from tests.engines import Bench
from tests.models import gaussian


def by_fit(x, start):
    return fit(x, start=start).model


def by_refit(x, start):
    bench = Bench({"model": start, "refit": {}})
    bench.send(x)
    assert bench.predictor.regime != start
    return bench.predictor.regime


def corridor(states, staying):
    moves = np.eye(states, k=1) + np.eye(states, k=-1)
    moves *= (1 - staying) / moves.sum(axis=1, keepdims=True)
    return gaussian(np.arange(states), [0.3] * states, moves + staying * np.eye(states))


@pytest.mark.parametrize("learn", [by_fit, by_refit])
def test_a_grid_keeps_its_forbidden_moves(learn):
    start = corridor(70, 0.9)
    learned = learn(corridor(70, 0.3).sample(1000, seed=0)[0], start)
    assert np.array_equal(learned.transition > 0, start.transition > 0)


@pytest.mark.parametrize("learn", [by_fit, by_refit])
def test_wear_never_goes_back(learn):
    one_way = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
    start = gaussian([0, 4, 8], [2, 2, 2], one_way, initial=[1, 0, 0])
    x = np.repeat([0, 4, 8], 200) + np.random.default_rng(0).normal(0, 0.5, 600)
    learned = learn(x, start)
    assert np.array_equal(learned.transition > 0, start.transition > 0)
    assert learned.initial.tolist() == [1, 0, 0]


def test_a_symbol_that_a_state_rules_out_stays_so():
    emission = {"symbols": ["a", "b"], "probabilities": [[1, 0], [0.3, 0.7]]}
    start = HMM.from_dict(
        {
            "states": ["x", "y"],
            "transition": [[0.9, 0.1], [0.1, 0.9]],
            "emission": {"family": "categorical", **emission},
        }
    )
    assert by_fit(start.sample(500, seed=0)[0], start).emission.probabilities[0, 1] == 0


def test_many_states_do_not_drown_the_data_in_the_prior():
    start = gaussian(np.arange(70), [0.1] * 70, 0.5 * np.eye(70) + 0.5 / 70)
    x = np.arange(70).repeat(30) + np.random.default_rng(0).normal(0, 0.1, 2100)
    assert np.diag(by_fit(x, start).transition).min() > 0.85
