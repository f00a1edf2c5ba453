"""Several steps ahead: direct regressions, analogues, bounds, calendars and totals."""

import json

import numpy as np
import pytest

from streamhmm.base.holidays import holiday_days
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.predictor import Predictor
from tests.commands import streamhmm
from tests.engines import Bench, stamped

HOUR, DAY = 3600, 86_400
rng = np.random.default_rng


def after(values, step=HOUR, **feed):
    """A bench that has taken them, and its results."""
    bench = Bench(feed)
    return bench, bench.send(stamped(np.asarray(values).tolist(), step))


def forecaster(bench):
    return bench.engine.stream("s").forecaster()


def quantiles(results, step=None):
    forecasts = [r["forecast"] if step is None else r["forecast"]["ahead"][step] for r in results]
    return np.array([list(forecast["quantiles"].values()) for forecast in forecasts])


@pytest.fixture(scope="module")
def arrivals():
    """Hourly counts whose days are busy or quiet as a whole, and their results."""
    hours = np.arange(24 * 70)
    busy = np.convolve(rng(0).normal(0, 0.03, len(hours) + 23), np.ones(24), "valid")
    counts = rng(1).poisson((15 + 10 * np.sin(hours * np.pi / 12)) * np.exp(busy))
    return counts, *after(counts, forecast={"steps": 24, "total": True, "above": 36})


@pytest.mark.parametrize("step", [0, 5, 23])
def test_each_step_covers_and_counts_have_whole_quantiles(arrivals, step):
    counts, _, results = arrivals
    low, _, high = issued = quantiles(results[700:-24], step).T
    actual = counts[701 + step :][: len(low)]
    assert 0.85 < np.mean((low <= actual) & (actual <= high)) < 0.97
    assert (issued % 1 == 0).all()
    assert low.min() >= 0


def test_the_first_step_is_the_results_own_forecast(arrivals):
    for result in arrivals[2][100::50]:
        forecast = result["forecast"]
        assert all(
            forecast["ahead"][0][key] == forecast[key] for key in ("belief", "mean", "quantiles")
        )


def test_a_days_total_has_its_own_range(arrivals):
    counts, _, results = arrivals
    totals = np.array(
        [list(r["forecast"]["ahead"][-1]["total"]["quantiles"].values()) for r in results[700:-24]]
    )
    actual = np.convolve(counts[701:], np.ones(24), "valid")
    added = sum(quantiles(results[700:-24], step) for step in range(24))
    assert 0.8 < np.mean((totals[:, 0] <= actual) & (actual <= totals[:, 2])) < 0.98
    assert np.ptp(totals, axis=1).mean() < 0.6 * np.ptp(added, axis=1).mean()


def test_the_chance_of_passing_a_limit_is_about_how_often_it_is_passed(arrivals):
    counts, _, results = arrivals
    chances = np.array([[s["p_above"] for s in r["forecast"]["ahead"]] for r in results[700:-24]])
    passed = np.convolve(counts[701:] > 36, np.ones(24), "valid") > 0
    assert (np.diff(chances) >= 0).all()
    assert chances[:, -1].mean() == pytest.approx(passed.mean(), abs=0.15)


def test_reaching_a_limit_is_at_least_as_likely_as_passing_it(arrivals):
    rules = Rule(name="a", at_least=25), Rule(name="b", above=25)
    reaching, passing = (forecaster(arrivals[1]).breaking(rule, 40) for rule in rules)
    assert len(reaching) == 40
    assert (reaching >= passing).all()
    assert (reaching > passing).any()


def test_paths_agree_with_the_quantiles(arrivals):
    _, bench, results = arrivals
    paths = forecaster(bench).paths(24, 2000)[:, 11, 0]
    assert np.quantile(paths, [0.05, 0.5, 0.95]) == pytest.approx(
        quantiles(results[-1:], 11)[0], abs=1
    )


def test_solar_power_is_never_negative_until_it_has_been():
    sun = np.sin(np.arange(24 * 30) * np.pi / 12).clip(0).round(6) * rng(0).uniform(
        500, 3000, 24 * 30
    )
    bench, results = after(sun, forecast={"steps": 6, "below": 0})
    assert min(quantiles(results[50:], step).min() for step in range(6)) == 0
    assert {r["forecast"]["ahead"][-1]["p_below"] for r in results[50:]} == {0}
    [broken] = bench.send(stamped([0] * len(sun) + [-40.0], HOUR)[-1:])
    assert broken["status"] == "ok"
    assert forecaster(bench).summary(24)[:, 1].min() < 0


@pytest.mark.parametrize("told", [{}, {"range": [0, 12]}, {"range": [None, "beds"]}])
def test_a_unit_never_holds_more_than_its_beds(told):
    occupied, noise = [10], rng(0)
    for change in noise.integers(-2, 4, 400).tolist():
        occupied.append(min(max(occupied[-1] + change, 0), 12))
    payloads = stamped(occupied, DAY)
    payloads[0]["beds"] = 12
    results = Bench({"forecast": {"steps": 7, "above": 12}, **told}).send(payloads)[60:]
    assert {r["forecast"]["ahead"][-1]["p_above"] for r in results} == {0}
    assert max(quantiles(results, step).max() for step in (0, 6)) == 12


@pytest.fixture(scope="module")
def fridge():
    """Its stays alternate between long and short, and its power sinks while it runs."""
    noise, power = rng(0), []
    for cycle in range(60):
        power += [*(110 - np.arange(8 + 6 * (cycle % 2)))] + [1] * (20 + noise.integers(2))
    power = np.array(power) + noise.normal(0, 0.1, len(power))
    return power, *after(power, 120, forecast={"steps": 10})


def test_a_cycling_stream_is_forecast_by_analogues(fridge):
    power, bench, results = fridge
    assert bench.predictor.summary()["forecasts_from"] == "analogues"
    errors = np.abs(quantiles(results[-410:-10], 4)[:, 1] - power[-405:-5])
    assert np.mean(errors < 1) > 0.95
    for result in results[-50:]:
        step = result["forecast"]["ahead"][4]
        assert (step["belief"]["on"] > 0.5) == (step["quantiles"]["0.5"] > 50) or abs(
            step["belief"]["on"] - 0.5
        ) < 0.1


@pytest.mark.parametrize("damage", ["values", "stays", "modes"])
def test_stored_analogues_are_checked_since_kernels_check_nothing(fridge, damage):
    document = json.loads(fridge[1].predictor.stored.document)
    assert Predictor.from_document(json.dumps(document)).stored == fridge[1].predictor.stored
    part = document["analogues"]
    part[damage] = part[damage][:5] if damage == "values" else {key: [] for key in part[damage]}
    with pytest.raises(ValueError, match="analogues"):
        Predictor.from_document(json.dumps(document))


def test_a_holiday_is_seen_coming():
    first = 1_700_006_400 // DAY
    days = first + np.arange(1134)  # to Tuesday 22 December 2026
    is_off = np.isin(days, holiday_days("DE-BY")) | ((days + 3) % 7 >= 5)
    visits = 100 - 40 * is_off + rng(0).normal(0, 2, len(days))
    bench, results = after(visits, DAY, holidays="DE-BY")
    thursday, christmas = forecaster(bench).summary(3)[1:, 2]
    assert (thursday, christmas) == pytest.approx((100, 60), abs=8)
    eves = np.flatnonzero(is_off[1:] & ((days[1:] + 3) % 7 < 5))[-8:]
    assert np.median(quantiles([results[eve] for eve in eves])[:, 1]) < 72


def test_coming_inputs_in_a_payload_and_in_a_file(tmp_path):
    cold = rng(0).normal(0, 5, 403)
    load = 100 + 3 * cold + rng(1).normal(0, 1, 403)
    payloads = [
        {"value": load[t], "cold": cold[t], "outlook": cold[t + 1 : t + 4]} for t in range(400)
    ]
    feed = {"inputs": ["cold"], "forecast": {"steps": 3, "inputs": {"cold": "outlook"}}}
    ahead = Bench(feed).send(payloads)[-1]["forecast"]["ahead"]
    assert [step["quantiles"]["0.5"] for step in ahead] == pytest.approx(load[400:], abs=5)

    rows = [f"{load[t] if t < 400 else ''},{cold[t]}" for t in range(403)]
    (file := tmp_path / "load.csv").write_text("\n".join(["load,cold", *rows]))
    steps = streamhmm(
        "forecast", file, "--value", "load", "--input", "cold", "--steps", 3, "--total"
    ).records
    assert [step["quantiles"]["0.5"] for step in steps] == pytest.approx(load[400:], abs=5)
    assert steps[-1]["total"]["mean"] == pytest.approx(sum(step["mean"] for step in steps))
