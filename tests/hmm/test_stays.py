"""Semi-Markov models, against enumerating every path."""

from itertools import groupby, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from streamhmm import HMM, fit
from tests.engines import run, stamped
from tests.models import gaussian


def random_model(seed):
    rng = np.random.default_rng(seed)
    stays = [
        {"leaving": rng.random(rng.integers(1, 5)).tolist(), "stride": stride} if stride else None
        for stride in rng.permutation([1, 2.5, 0]).tolist()
    ]
    start = {"initial": rng.dirichlet(np.ones(3))}
    return gaussian([0, 1, 2], [1, 0.7, 1.2], rng.dirichlet(np.ones(3), 3), stays=stays, **start)


def stay_probability(model, state, length, ends):
    """Of lasting so many steps, summed over every way through the phases."""
    stay = model.stays[state]
    leaving, pace = (
        (stay.leaving, 1 / stay.stride) if stay else ([1 - model.transition[state, state]], 1)
    )
    total = 0.0
    for moves in product([0, 1], repeat=length - 1):
        chance, phase = 1.0, 0
        for move in moves:
            chance *= (1 - leaving[phase]) * (pace if move else 1 - pace)
            phase = min(phase + move, len(leaving) - 1)
        total += chance * (leaving[phase] if ends else 1)
    return total


def joint(model, path, x):
    stays = [(state, len(list(steps))) for state, steps in groupby(path)]
    chance = model.initial[path[0]] * stay_probability(model, *stays[-1], ends=False)
    for (state, length), (following, _) in pairwise(stays):
        row = model.transition[state]
        chance *= stay_probability(model, state, length, True) * row[following] / (1 - row[state])
    densities = stats.norm.pdf(x, model.emission.means[[*path]], model.emission.sds[[*path]])
    return chance * np.nanprod(densities)


def enumerated(model, x):
    """The likelihood, and each state's probability at each step."""
    paths = np.array(list(product(range(3), repeat=len(x))))
    chances = np.array([joint(model, path, x) for path in paths])
    return chances.sum(), np.tensordot(chances, np.eye(3)[paths], 1) / chances.sum()


@pytest.mark.parametrize("seed", range(5))
def test_inference_agrees_with_enumeration(seed):
    model, x = random_model(seed), np.random.default_rng(seed).normal(1, 1, 6)
    x[2] = np.nan
    likelihood, smoothed = enumerated(model, x)
    filtered = [enumerated(model, x[:t])[1][-1] for t in range(1, 7)]
    assert_allclose(model.log_likelihood(x), np.log(likelihood), atol=1e-9, rtol=0)
    assert_allclose(model.smooth(x), smoothed, atol=1e-9, rtol=0)
    assert_allclose(model.filter(x), filtered, atol=1e-9, rtol=0)
    beliefs = [list(record["belief"].values()) for record in run(x, model)]
    assert_allclose(beliefs, filtered, atol=1e-9, rtol=0)

    live = model.online()
    for value in x[:3]:
        live.step(value)
    ahead = enumerated(model, np.r_[x[:3], [np.nan] * 3])[1][3:]
    assert_allclose(live.forecast(3).belief, ahead, atol=1e-9, rtol=0)


def test_the_decoded_path_is_the_likeliest():
    stays = [{"leaving": [0.01, 0.1, 0.9]}, {"leaving": [0.8, 0.1]}, None]
    model = gaussian(
        [0, 1, 2], [1, 1, 1], np.full((3, 3), 1 / 3), initial=[0.3, 0.3, 0.4], stays=stays
    )
    x = np.random.default_rng(0).normal(1, 1.5, 6)
    best = max(product(range(3), repeat=6), key=lambda path: joint(model, path, x))
    assert tuple(model.decode(x)) == best


def timer(*lengths):
    stays = [{"leaving": [0] * (length - 1) + [1]} for length in lengths]
    return gaussian([0, 10], [1, 1], [[0, 1], [1, 0]], initial=[1, 0], stays=stays)


def test_a_fixed_stay_counts_down(tmp_path):
    timer(4, 2).save(tmp_path / "timer.yaml")
    model = HMM.load(tmp_path / "timer.yaml")
    x, states = model.sample(12, seed=0)
    assert states.tolist() == [0, 0, 0, 0, 1, 1] * 2
    records = run(stamped(x, 60), model, interval="1m")
    assert [r["forecast"]["stay_seconds"] / 60 for r in records] == [4, 3, 2, 1, 2, 1] * 2
    firsts = [0, 0, 0, 0, 4, 4, 6, 6, 6, 6, 10, 10]
    assert [r["state_since"] for r in records] == [records[i]["ts"] for i in firsts]
    assert [state["duration"] for state in model.describe()] == pytest.approx([4, 2])


def test_stays_are_learned_only_where_there_are_some():
    x = timer(30, 12).sample(1000, seed=0)[0]
    live = fit(x, states=2, stays=True).model.online()
    for value in x[: 42 + 20]:
        live.step(value)
    assert live.steps_left == pytest.approx(11, abs=1)
    memoryless = gaussian([0, 10], [1, 1], [[0.95, 0.05], [0.1, 0.9]]).sample(5000, seed=0)[0]
    assert fit(memoryless, states=2, stays=True).model.stays is None


@pytest.mark.parametrize(
    ("stays", "cause"),
    [
        ([None], "needs 2 entries"),
        ([{"leaving": [1.5]}, None], "list of probabilities"),
        ([{"leaving": [0.1] * 2000}, None], "phases at most"),
        ([None, {"leaving": [0.1]}], "where it goes next"),
    ],
)
def test_bad_stays_are_refused(stays, cause):
    with pytest.raises(ValueError, match=cause):
        gaussian([0, 1], [1, 1], [[0.5, 0.5], [0, 1]], stays=stays)
