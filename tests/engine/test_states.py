"""What the learned states mean, and that their names last."""

import numpy as np
import pytest
from pytest import approx

from tests.engines import Bench, run, stamped
from tests.models import gaussian, three_states

MINUTE, HOUR, DAY = 60, 3600, 86_400


def cycles(count, *modes, seed=0):
    """Each mode is its watts and minutes."""
    rng = np.random.default_rng(seed)
    stays = [np.full(round(rng.normal(n, n / 15)), w * 1.0) for w, n in modes * count]
    watts = np.concatenate(stays)
    return watts * rng.normal(1, 0.02, len(watts))


def states(records):
    return np.array([record["state"] for record in records])


@pytest.mark.parametrize("seed", range(3))
def test_a_surge_is_part_of_running_and_a_sentinel_is_no_state(seed):
    x = cycles(40, (0, 30), (70, 15), seed=seed)
    x[1:][(x[1:] > 0) & (x[:-1] == 0)] = 400
    x[200::170] = -9999
    records = run(stamped(x, MINUTE))
    assert list(records[-1]["belief"]) == ["off", "on"]
    assert (states(records) == np.where(x > 0, "on", "off"))[600:].mean() > 0.995


def test_names_outlast_a_new_mode_and_a_long_absence():
    x = np.r_[
        cycles(15, (0, 30), (70, 15)), cycles(15, (0, 30), (70, 15), (300, 10)), np.zeros(900)
    ]
    x = np.r_[x, cycles(3, (0, 30), (70, 15))]
    records = run(stamped(x, MINUTE), refit={"window": 600})
    said, x = states(records)[400:], x[400:]
    assert set(said[x == 0]) == {"off"}
    assert set(said[(x > 0) & (x < 100)]) == {"on"}
    assert said[x > 100][-1] == "high"


def test_users_can_name_the_states():
    x = cycles(10, (2, 30), (70, 15))
    said = states(run(x, learn={"states": ["resting", "cooling"]}))
    assert (said == np.where(x > 30, "cooling", "resting"))[100:].all()


def test_a_record_wave_is_high_throughout():
    rng = np.random.default_rng(0)
    x = rng.poisson(np.r_[np.full(150, 20), 20 * 1.06 ** np.arange(60)])
    assert set(states(run(stamped(x, DAY)))[170:]) == {"high"}


def test_high_does_not_mean_daytime():
    rng, t = np.random.default_rng(0), np.arange(24 * 60)
    day = np.sin(2 * np.pi * t / 24)
    drift = np.convolve(rng.normal(size=len(t)), np.ones(20), "same")
    x = 100 + 40 * day + drift + rng.normal(size=len(t))
    high, day = (states(run(stamped(x, HOUR))) == "high")[400:], day[400:]
    assert 0.05 < high.mean() < 0.35
    assert high[day > 0].mean() == approx(high[day < 0].mean(), abs=0.1)


def test_a_reading_beyond_the_outermost_state_belongs_to_it():
    model = gaussian([0, 5, 10], [0.5, 3, 0.5], np.full((3, 3), 1 / 3), ordered=True)
    assert states(run([-20, 5, 30, 1e9], model)).tolist() == ["s0", "s1", "s2", "s2"]
    assert model.decode([-20, 5, 30]).tolist() == [0, 1, 2]


def test_the_forecast_belief_follows_the_forecast():
    """A sawtooth that is about to drop: its level alone says that it stays high."""
    x = np.resize(np.arange(12.0), 600) + np.random.default_rng(0).normal(0, 0.1, 600)
    last = run(x, learn={"states": 2, "seasons": [12]}, forecast={"steps": 10})[-1]
    assert last["state"] == "high" and last["forecast"]["mean"] < 1
    assert last["forecast"]["belief"]["low"] > 0.9
    assert last["forecast"]["ahead"][9]["belief"]["high"] > 0.9


def test_symbols_name_their_states():
    x = np.resize(["closed"] * 20 + ["open"] * 3, 400)
    assert (states(run(x)) == x)[100:].all()


def test_a_vector_is_named_by_what_sets_its_states_apart():
    x = three_states("diagonal").sample(900, seed=0)[0]
    records = Bench({"value": ["u", "v"]}).send([{"u": u, "v": v} for u, v in x])
    assert {name.split(",")[0] for name in records[-1]["belief"]} == {"low u", "low v", "high u"}


def test_stays_halve_the_error_of_a_memoryless_guess():
    x = cycles(30, (0, 30), (70, 15))
    left = np.array([r["forecast"]["stay_seconds"] for r in run(stamped(x, MINUTE))[700:-40]])
    ends = np.flatnonzero(np.diff(x > 0)) + 1
    t = np.arange(700, len(x) - 40)
    truth = ends[np.searchsorted(ends, t, side="right")] - t
    memoryless = np.log(2) * np.where(x[t] > 0, 15, 30)
    assert np.median(abs(left / MINUTE - truth)) < 0.5 * np.median(abs(memoryless - truth))
