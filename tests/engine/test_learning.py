"""Streams that are given no model, and refits of those that are."""

from unittest.mock import patch

import numpy as np
import pytest
from pytest import approx

from streamhmm import HMM
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning.holdout import Holdout
from streamhmm.engine.learning.refit import refit
from streamhmm.engine.predictor import Predictor
from tests.engines import Bench, run, stamped
from tests.models import UMBRELLA, gaussian, three_states

HOUR, DAY = 3600, 86_400
STICKY = [[0.95, 0.05], [0.05, 0.95]]


def rng():
    return np.random.default_rng(0)


def errors(records, first):
    pairs = zip(records[first - 1 :], records[first:], strict=False)
    return np.array([abs(a["forecast"]["quantiles"]["0.5"] - b["value"]) for a, b in pairs])


def coverage(records):
    return np.mean([record["p_value"] >= 0.1 for record in records])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_it_finds_three_states_at_any_scale(scale):
    x, states = three_states("gaussian").sample(1200, seed=0)
    records = run(x * scale)
    assert {r["status"] for r in records[:30]} == {"warming_up"}
    assert {r["status"] for r in records[30:]} == {"ok"}
    found = [("low", "normal", "high").index(r["state"]) for r in records[600:]]
    assert np.mean(found == states[600:]) > 0.97
    assert coverage(records[600:]) == approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("kind", "settings", "family"),
    [
        ("categorical", {}, "categorical"),
        ("poisson", {}, "poisson"),
        ("correlated", {"value": ["u", "v"]}, "gaussian"),
        ("gaussian", {"learn": {"family": "student_t"}}, "student_t"),
    ],
)
def test_it_works_out_the_kind(kind, settings, family):
    bench = Bench(settings)
    x = three_states(kind).sample(2500 if kind == "categorical" else 900, seed=0)[0]
    bench.send([{"u": u, "v": v} for u, v in x] if x.ndim > 1 else x)
    assert bench.predictor.regime.emission.family == family
    assert len(bench.predictor.regime.states) == 3


def test_settings_fix_its_choices():
    bench = Bench({"learn": {"states": 2, "seasons": ["6h", 5]}})
    bench.send(stamped(rng().normal(size=100), HOUR))
    assert bench.predictor.regime.states == ("low", "high")
    assert bench.predictor.dynamics.emission.periods == (6, 5)


@pytest.mark.parametrize(("step", "periods"), [(HOUR, (24, 168)), (DAY, (7,)), (7 * DAY, (52,))])
def test_seasons_follow_from_the_sampling_interval(step, periods):
    wave = 50 + 10 * np.sin(2 * np.pi * np.arange(700) / periods[0])
    payloads = stamped(wave + rng().normal(0, 0.5, 700), step)
    for payload, jitter in zip(payloads, rng().integers(-20, 20, 700), strict=True):
        payload["ts"] += int(jitter)
    bench = Bench()
    records = bench.send(payloads)
    assert (bench.predictor.dynamics.emission.periods, bench.predictor.dynamics_leads) == (
        periods,
        True,
    )
    assert errors(records, 500).mean() < 0.6  # repeating the last value errs by 0.9 to 5


def test_a_cycle_is_found_without_timestamps():
    bench = Bench()
    records = bench.send(np.resize(rng().normal(0, 5, 13), 600) + rng().normal(0, 0.5, 600))
    assert bench.predictor.dynamics.emission.periods[0] == 13
    assert errors(records, 400).mean() < 0.7


def test_an_input_explains_a_holiday():
    holiday = rng().random(500) < 0.1
    x = 100.5 - 40 * holiday + rng().normal(0, 2, 500)
    # Each message says whether tomorrow is a holiday, so that the forecast can know.
    payloads = [
        {"value": v, "tomorrow": flag} for v, flag in zip(x, np.roll(holiday, -1), strict=True)
    ]
    informed, blind = (errors(run(payloads, inputs=names), 300) for names in (["tomorrow"], []))
    assert informed[holiday[300:]].mean() < 0.3 * blind[holiday[300:]].mean()


def test_glitches_hardly_hurt_the_forecasts_after_them():
    x = 500 + rng().normal(0, 3, 1500).cumsum()
    glitched = np.where(np.arange(1500) % 100 == 50, 10 * x, x)
    clean, dirty = (errors(run(series), 600) for series in (x, glitched))
    assert dirty[np.arange(600, 1500) % 100 != 50].mean() < 1.25 * clean.mean()


@pytest.mark.parametrize("before", [0, 1])
def test_intervals_recover_when_the_noise_grows(before):
    x = 20.5 + rng().normal(size=1100) * np.where(np.arange(1100) < 800, before, 3)
    assert coverage(run(x)[860:]) > 0.83


def test_counts_that_turn_out_to_be_fractions_are_adapted_to():
    records = run([*rng().poisson(4, 300), *rng().normal(2.5, 2, 100)])
    assert {r["status"] for r in records[330:]} == {"ok"}
    assert records[-1]["forecast"]["quantiles"]["0.05"] < 0


def test_a_new_symbol_is_learned():
    records = run(["open", "shut"] * 100 + ["jammed", "open", "shut"] * 20)
    assert records[200]["status"] == "impossible"
    assert {r["status"] for r in records[215:]} == {"ok"}
    assert "jammed" in records[-1]["forecast"]["probabilities"]


def test_a_stream_that_began_with_a_word_becomes_numeric():
    assert "mean" in run(["booting", *rng().normal(20, 1, 60)])[-1]["forecast"]


def test_a_numeric_stream_refuses_a_stray_word_but_not_a_lasting_change():
    bench = Bench()
    bench.send(rng().normal(20, 1, 60))
    assert bench.send(["error"]) == []
    records = bench.send(["on", "off"] * 40)
    assert len(bench.problems) < 20
    assert "on" in records[-1]["forecast"]["probabilities"]


def test_only_missing_readings_do_not_stop_it_learning_later():
    records = run([None] * 50 + list(rng().normal(size=60)))
    assert (records[49]["status"], records[-1]["status"]) == ("missing", "ok")


def test_a_pooled_model_serves_a_new_stream_at_once():
    bench, x = Bench({"learn": {"pool": True}}), three_states("gaussian").sample(600, seed=0)[0]
    bench.deliver([(f"room/{t // 200}", value) for t, value in enumerate(x)])
    (first,) = bench.send([9.2], "room/new")
    assert (first["seq"], first["state"]) == (1, "high")


def test_refits_start_quick_and_slow_down():
    bench, dues = Bench(), []
    for value in rng().normal(size=600):
        bench.send([value])
        dues.append(int(bench.engine.tables.streams["due"][0]))
    gaps = np.diff(sorted(set(dues)))
    assert gaps[0] == 10 and gaps[-1] > 100


def test_a_given_model_is_improved_and_keeps_its_states():
    x = gaussian([12, 2], [1, 1], STICKY).sample(1500, seed=0)[0]
    given = gaussian([10, 0, 500], [2, 2, 7], np.full((3, 3), 1 / 3))
    bench = Bench({"model": given, "refit": {"every": 300}})
    records, model = bench.send(x), bench.predictor.regime
    assert records[0]["model"] != records[-1]["model"]
    assert (model.states, model.initial, bench.predictor.dynamics) == (given.states, None, None)
    assert model.emission.means == approx([12, 2, 500], abs=0.2)  # the unseen state is untouched
    assert not bench.alerts


def test_the_belief_after_a_swap_comes_from_filtering_history():
    x = HMM.load(UMBRELLA).sample(200, seed=0)[0].tolist()
    poor = HMM.from_dict(HMM.load(UMBRELLA).to_dict() | {"transition": [[0.1, 0.9], [0.9, 0.1]]})
    bench = Bench({"model": poor, "refit": True})
    bench.send(x)
    (record,) = bench.send(["none"])
    assert bench.predictor.regime != poor
    assert list(record["belief"].values()) == approx(
        bench.predictor.regime.filter([*x, "none"])[-1]
    )


def test_a_candidate_that_predicts_recent_data_worse_is_rejected():
    current = gaussian([0, 10], [1, 1], STICKY)
    x = np.r_[gaussian([3, 14], [1, 1], STICKY).sample(750, 0)[0], current.sample(250, 1)[0]]
    past = Past(np.arange(1000), np.arange(1000), np.zeros(1000, np.uint8), x[:, None])
    verdict = refit(Bench({"model": current}).feeds[0], [past], 1.0, Predictor(current), {})
    assert verdict.predictor is None
    assert "250 unseen observations" in verdict.note


def test_a_stream_keeps_score_of_its_forecasts():
    bench = Bench({"model": (model := gaussian([0], [1], [[1]]))})
    bench.send(model.sample(3000, seed=0)[0])
    stream = bench.engine.tables.streams[0]
    assert stream["coverage"] == approx(0.9, abs=0.02)
    assert stream["error"] / stream["naive_error"] == approx(0.5**0.5, abs=0.03)


RULES = [{"name": "up", "above": 3, "within": 3}, {"name": "in", "state": "high", "for": "1m"}]
WILD = [0, 1, 2.5, -1, 1e100, -1e100, 1e-300, 10**15, None, "word"]


@pytest.mark.parametrize("seed", range(16))
def test_no_run_of_wild_readings_and_times_breaks_a_learning_stream(seed):
    random = np.random.default_rng(seed)
    feed = [
        {},
        {"interval": "1m", "hold": True, "revisions": True},
        {"learn": {"pool": True}, "forecast": {"steps": 2, "below": 0}},
        {"alerts": {"rules": RULES}},
    ][seed % 4]
    values = list(random.poisson(3, 120) * random.choice([1, 0.1]))
    for _ in range(12):
        values += [WILD[random.integers(len(WILD))]] * random.choice([1, 2, 25])
        values += list(random.normal(size=random.integers(10)))
    times = 1_700_000_000 + random.choice([60, 60, 60, 60, 0, -600, 7200], len(values)).cumsum()
    bench = Bench(feed)
    records = bench.send({"ts": ts, "value": x} for ts, x in zip(times, values, strict=True))
    assert len(records) + len(bench.problems) + bench.repeats == len(values)
    for record in records[40:]:
        assert sum(record["belief"].values()) == approx(1)
    assert {a["id"] for a in bench.alerts if a["status"] == "resolved"} <= {
        a["id"] for a in bench.alerts if a["status"] == "firing"
    }


@pytest.mark.parametrize("inputs", [[], ["holiday", "temp"]])
def test_a_limit_in_the_payload_changes_nothing_that_is_learned(inputs):
    beds = rng().poisson(30, 200).tolist()
    days = [
        {
            "ts": 1_700_006_400 + 86_400 * t,
            "occupied": x,
            "holiday": t % 9 == 0,
            "temp": t % 5,
            "cap": 35,
        }
        for t, x in enumerate(beds)
    ]
    plain = run(days, value="occupied", inputs=inputs)
    limited = run(days, value="occupied", inputs=inputs, forecast={"above": "cap"})
    assert 0 < limited[-1]["forecast"]["p_above"] < 0.5
    assert [r["model"] for r in limited] == [r["model"] for r in plain]


@pytest.mark.parametrize("absent", ["x", "y"])
def test_a_vector_learns_without_a_feature_and_takes_it_up_when_it_comes(absent):
    levels = {"x": 5, "y": 50, "z": 500}
    rows = [dict(zip(levels, row, strict=True)) for row in rng().normal([5, 50, 500], 1, (300, 3))]
    rule = {"name": "up", "above": 490, "feature": "z"}
    bench = Bench({"value": list(levels), "forecast": {"steps": 2}, "alerts": {"rules": [rule]}})
    last = bench.send([row | {absent: None} for row in rows[:200]])[-1]
    assert last["status"] == "ok"
    for forecast in (last["forecast"], last["forecast"]["ahead"][1]):
        assert forecast["mean"] == approx(levels | {absent: None}, abs=1.5)
    assert bench.send(rows[200:])[25]["forecast"]["mean"] == approx(levels, abs=1.5)
    assert [alert["kind"] for alert in bench.alerts] == ["up"]


@pytest.mark.parametrize("stray", [-1, 2.5, 1e20])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_count_family_learns_despite_a_reading_that_is_no_count(family, stray):
    counts = rng().poisson(4, 60).tolist()
    records = run([*counts[:5], stray, *counts[5:]], learn={"family": family})
    assert records[-1]["status"] == "ok"
    assert records[-1]["forecast"]["mean"] == approx(4, abs=1.5)


def test_common_symbols_displace_those_seen_once():
    records = run([f"word {n}" for n in range(260)] + ["idle", "run"] * 30)
    assert {record["status"] for record in records[-30:]} == {"ok"}
    assert records[-1]["forecast"]["probabilities"]["idle"] > 0.01


@pytest.mark.parametrize("length", [100, 3000])
def test_the_forecasting_model_is_chosen_on_readings_that_neither_was_fitted_to(length):
    """Readings far from all the earlier ones: any model that was fitted to them shows it."""
    x = rng().normal(size=length) + 50 * (np.arange(length) >= 0.75 * length)
    past = Past(np.arange(length), np.arange(length), np.zeros(length, np.uint8), x[:, None])
    judged, loss = [], Holdout.loss

    def spy(holdout, model):
        judged.append(model.emission)
        return loss(holdout, model)

    with patch.object(Holdout, "loss", spy):
        predictor = refit(Bench({"learn": {"states": 2}}).feeds[0], [past], 1.0, None, {}).predictor
    assert predictor.dynamics_leads and predictor.regime.emission.means.max() > 10
    assert {e.means.max() < 5 for e in judged if e.family == "gaussian"} == {True}
