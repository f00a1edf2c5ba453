"""Counters, angles and error codes, which models see through a gauge."""

import numpy as np
import pytest
from pytest import approx

from streamhmm.engine.configuring import new_engine
from streamhmm.engine.control import planning
from streamhmm.engine.entries import Ticked
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.learning.gauge_fit import is_counter
from streamhmm.engine.settings import Limits
from streamhmm.engine.state.durable import restore, snapshot
from streamhmm.formats.predictor_file import PredictorFile, load_model
from tests.engines import ARRIVAL, Bench, run, stamped
from tests.models import gaussian

HOUR = 3600
SELDOM = {"refit": {"every": 120}}  # to be quick
STEADY = gaussian([2], [0.1], [[1]])


def use(count, seed=0):
    hours = np.arange(count) % 24
    noise = np.random.default_rng(seed).normal(1, 0.08, count)
    return np.where((hours >= 7) & (hours < 22), 1.2, 0.3) * noise


def meter(count):
    return (18_000 + use(count).cumsum()).round(3)


def fired(bench):
    return [alert["seq"] for alert in bench.alerts if alert["status"] == "firing"]


def medians(records):
    return np.array(
        [r["forecast"]["quantiles"]["0.5"] if r["forecast"] else np.nan for r in records]
    )


def outlook(engine):
    return engine.stream("s").forecaster().summary(6)


@pytest.fixture(scope="module")
def tripled():
    """A reset at 400, and a week later a day at three times the use."""
    rises = use(640)
    rises[576:600] *= 3
    x = 18_000 + rises.cumsum()
    x[400:] -= x[400]
    bench = Bench()
    return bench, x.round(3), bench.send(stamped(x.round(3), HOUR))


def test_a_counters_state_and_alerts_follow_its_rate(tripled):
    bench, x, records = tripled
    assert [r["value"] for r in records] == x.tolist()
    assert {r["status"] for r in records[40:]} == {"ok"}
    assert {r["state"] for r in records[492:576:24]} != {r["state"] for r in records[482:576:24]}
    assert fired(bench)
    assert all(577 <= seq <= 600 for seq in fired(bench))
    assert any(a["message"].startswith("The rise in one step was 3.") for a in bench.alerts)


def test_its_forecast_is_in_its_own_units_and_a_reset_spoils_nothing(tripled):
    _, x, records = tripled
    errors = np.abs(medians(records)[:-1] - x[1:])
    assert errors[200:399].mean() < 0.1
    assert errors[400:570].mean() < 0.1
    assert all(min(r["forecast"]["quantiles"].values()) >= r["value"] for r in records[80:])


def test_every_step_limit_and_path_ahead_adds_up_the_rises():
    x, bench = meter(384), Bench(SELDOM)
    bench.send(stamped(x[:360], HOUR))
    forecaster = bench.engine.stream("s").forecaster()
    summary, paths = forecaster.summary(24), forecaster.paths(24, 50)[..., 0]
    assert summary[:, 0] == approx(x[360:], abs=1)
    assert ((summary[:, 1] <= x[360:]) & (x[360:] <= summary[:, 3])).mean() > 0.7
    assert (np.diff(paths, prepend=x[359]) >= 0).all()
    assert forecaster.outlook(24, total=True).total[-1][0] == approx(x[-1] - x[359], abs=1)
    rules = [{"name": "quota", "above": 25, "within": 4}]
    bench = Bench({"model": STEADY, "kind": "counter", "alerts": {"rules": rules}})
    bench.send(range(0, 30, 2))
    assert [(alert["kind"], alert["seq"]) for alert in bench.alerts] == [("quota", 10)]


def daily(x):
    return x - np.repeat(np.r_[x[0], x[23:-1:24]], 24)


def dropouts(x):
    return np.where(np.isin(np.arange(len(x)), [200, 250, 251, 252]), 0, x)


@pytest.mark.parametrize("fault", [daily, dropouts, lambda x: (1000 * x).round() % 65_536])
def test_daily_resets_dropouts_and_wraps_are_no_incident(fault):
    bench = Bench(SELDOM)
    bench.send(stamped(fault(meter(360)), HOUR))
    assert (bench.predictor.gauge.form, fired(bench)) == ("counter", [])


@pytest.mark.parametrize("feed", [{}, {"interval": "1h"}])
def test_a_gap_or_a_missing_reading_is_no_surge(feed):
    payloads, bench = stamped(meter(360), HOUR), Bench(SELDOM | feed)
    payloads[250]["value"] = None
    bench.send(payloads[:200] + payloads[224:])
    assert fired(bench) == []


def test_irregular_times_give_a_steady_rate():
    rng, bench = np.random.default_rng(0), Bench(SELDOM)
    gaps = rng.integers(20, 200, 300)
    x = (gaps * rng.normal(1, 0.02, 300)).cumsum()
    bench.send(
        [{"ts": 1_700_000_000 + t, "value": v} for t, v in zip(gaps.cumsum(), x, strict=True)]
    )
    rises = (outlook(bench.engine)[0] - x[-1]) / bench.predictor.gauge.step
    assert rises == approx(1, abs=0.05)
    assert fired(bench) == []


def test_levels_are_not_taken_for_counters():
    rng, t = np.random.default_rng(0), np.arange(500)
    for x in (
        20 + 0.02 * t + rng.normal(0, 0.02, 500),
        (20 + 0.01 * t + rng.normal(0, 0.03, 500)).round(1),
        rng.normal(0.5, 1, 500).cumsum(),
        100.0 * (t % 7 < 2),
        rng.poisson(0.3, 500),
        5 + np.sin(t / 50),
        np.ones(500),
    ):
        assert not is_counter([x], was=False)


def test_kind_overrules_and_a_level_that_rose_for_a_while_is_found_out():
    bench = Bench(SELDOM | {"kind": "level"})
    bench.send(meter(160))
    assert bench.predictor.gauge.form == "level"
    bench = Bench({"kind": "counter"})
    bench.send(meter(31))
    assert bench.predictor.gauge.form == "counter"
    bench, x = Bench(), 20 - 5 * np.cos(np.arange(125) / 30)
    bench.send(x[:90])
    assert bench.predictor.gauge.form == "counter"
    bench.send(x[90:])
    assert bench.predictor.gauge.form == "level"
    with pytest.raises(ValueError, match="single numeric value"):
        Bench({"kind": "angle", "value": ["a", "b"]})


def test_a_counter_lasts_through_a_restart_a_correction_and_an_export(tmp_path):
    payloads, bench = stamped(meter(200), HOUR), Bench(SELDOM)
    bench.send(payloads[:190] + payloads[191:] + payloads[190:191])
    bench.engine.apply(Ticked(), ARRIVAL)
    PredictorFile.of(bench.predictor, "s", bench.feeds[0]).save(tmp_path / "p.yaml")
    other = Bench()
    other.engine = new_engine(
        [load_model(tmp_path / "p.yaml").feed({"topic": "#", "refit": False})]
    )
    other.intake = Intake(other.engine, Limits())
    other.send(payloads)
    expected = outlook(other.engine)
    assert outlook(bench.engine) == approx(expected, abs=1e-6)
    bench.engine.tables = restore(snapshot(bench.engine.tables)()[0], None)
    assert outlook(bench.engine) == approx(expected, abs=1e-6)


def test_a_surge_marked_normal_excuses_its_like_and_no_more():
    bench, rises = Bench({"model": STEADY, "kind": "counter"}), np.full(200, 2.0)
    rises[[20, 100, 180]] = 5, 5, 50
    payloads = stamped(1000 + (rises + np.resize([0.1, -0.1], 200)).cumsum(), HOUR)
    bench.send(payloads[:60])
    opened, resolved = bench.raised
    bench.engine.apply(planning.mark(bench.engine, opened, resolved.ts, "normal", ARRIVAL), ARRIVAL)
    bench.send(payloads[60:])
    assert fired(bench) == [21, 181]


def wind(count, memory):
    rng, x = np.random.default_rng(0), np.zeros(count)
    for t in range(1, count):
        x[t] = memory * x[t - 1] + rng.normal(0, 8)
    return x


def angular_error(x):
    bench = Bench(SELDOM | {"kind": "angle"})
    records = bench.send(x % 360)
    assert all(0 <= r["forecast"]["mean"] < 360 for r in records[40:])
    ahead = outlook(bench.engine)
    assert np.abs((ahead[:, [0, 2]] - x[-1] + 180) % 360 - 180).max() < 60
    assert "outlier" not in {alert["kind"] for alert in bench.alerts}
    return np.abs((medians(records)[150:-1] - x[151:] + 180) % 360 - 180).mean()


def test_an_angle_has_the_same_error_in_every_direction():
    north, south = (angular_error(wind(300, 0.9) + centre) for centre in (0, 180))
    assert north == approx(south, rel=0.02)
    assert north < 7.5


def test_an_angle_may_go_round_and_round():
    assert angular_error(wind(400, 1) + 5 * np.arange(400)) < 7.5


def fridge():
    rng = np.random.default_rng(0)
    x = rng.normal(4, 0.3, 1000).round(2)
    x[950:] += 8
    is_code = rng.random(1000) < 0.015
    return np.where(is_code, rng.choice([85, -127], 1000), x), is_code


@pytest.mark.parametrize("feed", [{}, {"range": [-30, 40]}])
def test_a_probes_error_codes_do_not_hide_a_warm_fridge(feed):
    (x, is_code), bench = fridge(), Bench(feed | {"refit": {"every": 220}})
    records = bench.send(stamped(x, 60))
    assert {r["state"] for r in records[955:975]} == {bench.predictor.regime.states[-1]}
    assert 951 in fired(bench)
    assert len(fired(bench)) <= (1 if feed else 4)  # a code alerts until it is known
    ruled_out = np.array([r["status"] == "out_of_range" for r in records])
    assert (ruled_out == is_code)[0 if feed else 700 :].all()


def test_an_error_code_that_stays_is_believed():
    x, bench = fridge()[0][:900], Bench({"refit": {"every": 430}})
    records = bench.send([*x, 4, *[-127] * 5])
    assert [r["status"] for r in records[-5:]] == ["out_of_range"] * 3 + ["ok"] * 2
    assert fired(bench)[-1] == 905


def test_a_held_counter_stands_still():
    idle_or_busy = gaussian([0, 2], [0.1, 0.1], [[0.9, 0.1], [0.1, 0.9]])
    payloads = stamped([10, 12, 12, 12, 14], 60)
    feed = {"kind": "counter", "interval": "1m", "hold": True}
    held, every = (
        run(own, idle_or_busy, **feed) for own in (payloads[:2] + payloads[4:], payloads)
    )
    assert held[-1]["log_likelihood"] == approx(every[-1]["log_likelihood"])
