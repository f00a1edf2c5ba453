"""Clocks as they really come."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from tests.commands import streamhmm
from tests.engines import Bench, run, stamped
from tests.models import gaussian, three_states

MODEL = gaussian([0, 2], [1, 1], [[0.9, 0.1], [0.2, 0.8]], initial=[0.5, 0.5])
START = 1_700_006_400


def at(*readings):
    return [{"ts": ts if isinstance(ts, str) else START + ts, "value": x} for ts, x in readings]


def belief(record):
    return approx(list(record["belief"].values()))


def after(*values):
    return MODEL.filter(values)[-1].tolist()


def test_a_repeat_changes_nothing_however_old():
    bench = Bench({"model": MODEL})
    bench.send(at((0, 1), (1, None), (2, 3), (2, 3)))
    (record,) = bench.send(at((0, 1), (1, None), (2, 3), (3, 3)))
    assert (record["seq"], bench.repeats) == (4, 4)
    assert after(1, None, 3, 3) == belief(record)


def test_arrival_times_never_make_a_repeat():
    assert len(run([1, 1, 1], MODEL)) == 3


def test_the_same_time_with_another_value_is_another_reading():
    assert after(1, 2) == belief(run(at((0, 1), (0, 2)), MODEL)[-1])
    live = MODEL.online()
    live.step(1)
    live.update(2)
    assert live.belief.tolist() == belief(run(at((0, 1), (0, 2)), MODEL, interval="1m")[-1])


def test_a_revision_redoes_the_newest_step_and_an_older_one_only_history():
    bench = Bench({"model": MODEL, "interval": "1m", "revisions": True})
    records = bench.send(at((0, 1), (120, 5), (120, -1), (120, -1), (120, 5), (0, 3), (180, 2)))
    assert [r["status"] for r in records] == ["ok", "ok", "revised", "revised", "revised", "ok"]
    assert after(1, None, -1) == belief(records[2])
    assert after(1, None, 5) == belief(records[4])
    assert after(1, None, 5, 2) == belief(records[5])


@pytest.mark.parametrize("steps", [2, 3, 50])
def test_a_gap_is_that_many_transitions(steps):
    records = run(at((0, 3), (60 * steps, 1)), MODEL, interval="1m")
    assert after(3, *[None] * (steps - 1), 1) == belief(records[-1])


def test_an_enormous_gap_ends_at_the_stationary_distribution():
    assert MODEL.stationary.tolist() == belief(
        run(at((0, 3), (10**9, None)), MODEL, interval="1ms")[-1]
    )


def test_seasons_stay_aligned_across_a_gap():
    week = np.resize([50, 52, 51, 53, 50, 20, 18], 300) + np.random.default_rng(0).normal(0, 1, 300)
    payloads = stamped(week, 86_400)
    records = run(payloads[:250] + payloads[253:], interval="1d")
    assert [r["forecast"]["mean"] for r in records[251:-1]] == approx(week[255:], abs=6)


def test_jitter_and_a_publishers_drift_are_one_step_each():
    rng = np.random.default_rng(0)
    x, times = rng.normal(size=300), np.arange(300) * 60.5 + rng.uniform(-12, 12, 300)
    assert after(*x) == belief(run(at(*zip(times, x, strict=True)), MODEL, interval="1m")[-1])


@pytest.mark.parametrize("first", ["2025-03-28", "2025-10-24"])
@pytest.mark.parametrize("hour", ["", "T12:00"])
def test_a_day_of_23_or_25_hours_is_one_step(first, hour):
    days = [f"{datetime.fromisoformat(first).date() + timedelta(n)}{hour}" for n in range(5)]
    feed = {"interval": "1d", "timezone": "Europe/Berlin", "forecast": {"steps": 4}}
    records = run(at(*zip(days, range(5), strict=True)), MODEL, **feed)
    assert after(*range(5)) == belief(records[-1])
    assert [step["ts"] for step in records[0]["forecast"]["ahead"]] == [
        r["ts"] for r in records[1:]
    ]


def test_the_hour_that_happens_twice_stays_in_order():
    times = [
        f"2025-10-26T{time}" for time in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    ]
    records = run(at(*((time, 1) for time in times)), MODEL, timezone="Europe/Berlin")
    assert [r["ts"][11:16] for r in records] == [
        "23:30",
        "00:00",
        "00:30",
        "01:00",
        "01:30",
        "02:00",
    ]


def test_a_time_of_day_after_plain_dates_counts_as_its_date():
    times = [*(f"2025-03-0{day}" for day in (1, 2, 3)), "2025-03-04T19:00", "2025-03-05T05:00"]
    assert after(*range(5)) == belief(
        run(at(*zip(times, range(5), strict=True)), MODEL, interval="1d")[-1]
    )


def test_a_late_observation_takes_a_seq_and_its_place_in_history_only():
    bench = Bench({"model": MODEL})
    records = bench.send(at((0, 1), (2, 2), (1, 9), (3, 1)))
    assert [(r["seq"], r["status"]) for r in records][2:] == [(3, "late"), (4, "ok")]
    assert after(1, 2) == belief(records[2])
    assert after(1, 2, 1) == belief(records[3])
    assert bench.engine.past(0).values[:, 0].tolist() == [1, 2, 9, 1]


@pytest.mark.parametrize("feed", [{}, {"interval": "1m"}])
@pytest.mark.parametrize("fault", ["1970", "2099", "set back"])
def test_a_wrong_clock_affects_a_few_observations(fault, feed):
    times = START + 60 * np.arange(200)
    if fault == "set back":
        times[100:] -= 3600
    else:
        times[100] = datetime(int(fault), 1, 2, tzinfo=UTC).timestamp()
    x = MODEL.sample(200, seed=0)[0]
    records = run(
        [{"ts": ts, "value": value} for ts, value in zip(times, x, strict=True)], MODEL, **feed
    )
    assert [r["status"] for r in records].count("late") == (1 if fault == "1970" else 4)
    assert after(*x) == belief(records[-1])


def test_a_held_value_counts_at_every_interval():
    records = run(at((0, 3), (240, -1)), MODEL, interval="1m", hold=True)
    assert len(records) == 2
    assert after(3, 3, 3, 3, -1) == belief(records[-1])


def test_a_feed_of_changes_learns_shares_of_time_and_not_of_messages():
    rng, readings = np.random.default_rng(0), []
    for cycle in range(30):  # on for 3 minutes in 20, and only then changing
        readings += [(1200 * cycle + 60 * n, 90 + rng.normal()) for n in range(3)]
        readings.append((1200 * cycle + 180, 0))
    bench = Bench({"interval": "1m", "hold": True})
    bench.send(at(*readings))
    on = sum(state["share"] for state in bench.predictor.regime.describe() if state["level"] > 50)
    assert on == approx(0.15, abs=0.03)


@pytest.mark.parametrize("hold", [False, True])
def test_file_commands_treat_time_as_the_worker_does(tmp_path, hold):
    model, config, file = three_states("gaussian"), tmp_path / "c.yaml", tmp_path / "x.csv"
    model.save(tmp_path / "m.yaml")
    config.write_text(f"feeds: [{{topic: t, interval: 1m, hold: {hold}}}]")
    readings = at((0, 2), (58, 2.2), (58, 2.6), (58, 2.6), (300, 6), (362, 6.3))
    file.write_text("ts,value\n" + "".join(f"{r['ts']},{r['value']}\n" for r in readings))
    live = run(readings, model, interval="1m", hold=hold)
    flags = file, "--config", config, "--model", tmp_path / "m.yaml"
    assert [r["belief"] for r in streamhmm("filter", *flags).records] == [r["belief"] for r in live]
    smoothed = streamhmm("smooth", *flags).records
    assert [r["row"] for r in smoothed] == [1, 2, 3, 5, 6]
    assert smoothed[-1]["belief"] == approx(live[-1]["belief"])
    assert smoothed[1]["belief"] == approx(smoothed[2]["belief"])
    assert streamhmm("score", *flags).records[0]["log_likelihood"] == approx(
        sum(r["log_likelihood"] for r in live)
    )
    path = [r["state"] for r in streamhmm("decode", *flags).records]
    assert path[1] == path[2]
