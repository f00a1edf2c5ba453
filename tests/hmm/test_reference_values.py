"""Worked examples and published tables."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from streamhmm import HMM, fit
from tests.models import UMBRELLA, gaussian

DAYS = ["umbrella", "none", "none"]
SIX_DIGITS = {"abs": 1e-6}


@pytest.fixture
def umbrella():
    return HMM.load(UMBRELLA)


def test_predict_and_update_are_separate_halves(umbrella):
    live = umbrella.online()
    live.predict()
    assert live.belief[0] == approx(0.4)
    live.update("umbrella")
    assert live.belief[0] == approx(0.75)
    live.update("umbrella")
    assert live.belief[0] == approx(27 / 29)

    live = umbrella.online()
    live.predict()
    live.predict()
    assert live.belief[0] == approx(0.34)


def test_umbrella_sequence(umbrella):
    assert umbrella.filter(DAYS)[:, 0] == approx([0.75, 0.132530, 0.026621], **SIX_DIGITS)
    assert umbrella.smooth(DAYS)[:, 0] == approx([0.527693, 0.060925, 0.026621], **SIX_DIGITS)
    assert np.exp(umbrella.log_likelihood(DAYS)) == approx(0.134328, **SIX_DIGITS)
    assert umbrella.stationary[0] == approx(0.25)
    live = umbrella.online()
    steps = [(np.exp(live.step(day)), live.forecast().probabilities[0, 0]) for day in DAYS]
    expected = [(0.48, 0.585), (0.415, 0.325663), (0.674337, 0.281181)]
    assert np.array(steps) == approx(np.array(expected), **SIX_DIGITS)


def test_two_paths_tie_for_best(umbrella):
    for path in (umbrella.decode(DAYS), ["rain", "sun", "sun"], [1, 1, 1]):
        assert np.exp(umbrella.path_log_probability(DAYS, path)) == approx(0.062208)


def test_best_path_from_a_missing_first_reading(umbrella):
    model = HMM.from_dict(umbrella.to_dict() | {"prior": None, "initial": [0.5, 0.5]})
    path = model.decode([None, *DAYS])
    assert path.tolist() == [0, 0, 1, 1]
    assert np.exp(model.path_log_probability([None, *DAYS], path)) == approx(0.054432)


@pytest.mark.parametrize(
    ("loss", "rates"),
    [(391.9189, [19.364]), (341.8787, [15.421, 26.018]), (328.5275, [13.134, 19.713, 29.710])],
)
def test_earthquakes_from_zucchini_and_macdonald(data_dir, loss, rates):
    counts = np.loadtxt(data_dir / "earthquakes.txt")
    result = fit(counts, family="poisson", states=len(rates), seed=0, priors=None)
    assert result.converged
    assert -result.log_likelihood == approx(loss, abs=1e-4)
    assert result.model.emission.rates == approx(rates, abs=1e-3)


def test_earthquakes_iteration_by_iteration(data_dir):
    counts = np.loadtxt(data_dir / "earthquakes.txt")
    start = HMM.from_dict(
        {
            "states": ["calm", "active"],
            "initial": [0.5, 0.5],
            "transition": [[0.9, 0.1], [0.1, 0.9]],
            "emission": {"family": "poisson", "rates": [10, 30]},
        }
    )
    losses = [-fit(counts, start=start, max_iter=n, priors=None).log_likelihood for n in range(3)]
    assert losses == approx([413.27542, 343.76023, 343.13618], abs=1e-5)


def test_federal_funds_rate_against_stata(data_dir):
    rate = pl.read_csv(data_dir / "fedfunds.csv")["fedfunds"]
    stata = pl.read_csv(data_dir / "fedfunds_stata.csv")
    transition = [[0.9820939, 1 - 0.9820939], [0.0503587, 1 - 0.0503587]]
    model = gaussian([3.70877, 9.556793], [2.107562] * 2, transition)
    assert model.log_likelihood(rate) == approx(-508.63592, abs=1e-5)
    assert model.filter(rate)[:, 0] == approx(stata["const_f1"].to_numpy(), abs=1e-5)
    assert model.smooth(rate)[:, 0] == approx(stata["const_sm1"].to_numpy(), abs=1e-5)
    forecasts = [model.forecast(rate[:t]).mean[0] for t in range(len(rate))]
    assert forecasts == approx(stata["const_pyhat"].to_list(), abs=1e-5)
