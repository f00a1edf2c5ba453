"""Late, revised and imported readings leave a stream as if they had come right and in order."""

import json

import numpy as np
import pytest
from pytest import approx

from streamhmm.engine.alerts.timers import anything_due
from streamhmm.engine.entries import Ticked
from streamhmm.engine.ingest.importing import admit_history
from streamhmm.engine.ingest.observations import Readings
from streamhmm.engine.learning.jobs import conclude, due_tasks, make_job, run_here, work
from streamhmm.engine.settings import Limits
from streamhmm.formats.records import encode, result_records
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import gaussian

DAY = 86_400
MODEL = gaussian([80, 84], [2, 2], [[0.95, 0.05], [0.05, 0.95]])
DAILY = {"interval": "1d", "revisions": True}
PINNED = DAILY | {"model": MODEL}


def census(count=150):
    return stamped(MODEL.sample(count, seed=0)[0].ravel().round(2).tolist(), DAY)


def mistyped(readings, index, value=8):
    wrong = list(readings)
    wrong[index] = wrong[index] | {"value": value}
    return wrong


def bench_with(feed, *parts):
    bench = Bench(feed)
    for part in parts:
        bench.send(part)
    return bench


def tick(bench, now=ARRIVAL):
    assert anything_due(bench.engine.tables, now)
    return bench.engine.apply(Ticked(), now)


def kinds(bench):
    return {alert.kind for alert in bench.engine.open_alerts}


def summary(bench):
    stream = bench.engine.stream("s")
    (record,) = json.loads(encode(result_records(stream.latest())))
    shown = ("ts", "value", "state", "state_since", "belief", "forecast", "anomaly_score")
    return {key: record[key] for key in shown} | stream.track_record | {"open": kinds(bench)}


def refit(bench, now=ARRIVAL):
    for task in due_tasks(bench.engine, now):
        bench.engine.apply(run_here(bench.engine, task, now), now)


def load(bench, readings):
    ts = np.array([one["ts"] * 10**6 for one in readings])
    values = np.array([[float(one["value"])] for one in readings])
    past = Readings(["s"], [0], np.zeros(len(ts), np.int64), ts, values)
    bench.engine.apply(admit_history(bench.engine, past, Limits(), 10**6).entry, ARRIVAL)


@pytest.mark.parametrize("index", [-1, -3])
def test_a_revision_closes_the_alerts_and_mends_the_forecast(index):
    rules = [{"name": "empty", "below": 20, "deadband": 70}, {"name": "used", "above": 5}]
    feed, right = PINNED | {"alerts": {"rules": rules}}, census()
    bench = bench_with(feed, mistyped(right, index), [right[index]])
    assert kinds(bench) == {"outlier", "empty", "used"}
    results = tick(bench)
    assert [(alert.kind, alert.outcome) for alert in results.alerts] == [
        ("outlier", "closed"),
        ("empty", "closed"),
    ]
    assert all("corrected" in alert.message for alert in results.alerts)
    assert results.rows["stream"].tolist() == [0]
    assert not anything_due(bench.engine.tables, ARRIVAL)
    twin = bench_with(feed, right)
    assert summary(bench) == summary(twin)
    for one in (bench, twin):
        one.send(mistyped(census(151), -1, 300)[-1:])
    assert summary(bench) == summary(twin)
    assert "outlier" in kinds(bench)


@pytest.mark.parametrize("feed", [{}, {"interval": "1d"}, {"interval": "1d", "hold": True}])
@pytest.mark.parametrize("late", [1, 4, 12])
def test_late_readings_and_backfills_take_their_place(feed, late):
    feed, right = feed | {"model": MODEL}, census()
    bench = bench_with(feed, right[: -3 - late], right[-3:-1], right[-3 - late : -3], right[-1:])
    tick(bench)
    assert summary(bench) == summary(bench_with(feed, right))
    bench.engine.tables.chill(0, int(bench.engine.tables.streams["model"][0]))
    assert summary(bench) == summary(bench_with(feed, right))


def test_no_alert_opens_about_the_past_and_the_next_spike_is_heard():
    right = census()
    bench = bench_with(PINNED, right, [mistyped(right, -2)[-2]])
    assert (tick(bench).alerts, kinds(bench)) == ([], set())
    bench.send(mistyped(census(151), -1)[-1:])
    assert kinds(bench) == {"outlier"}


def test_alerts_that_the_correction_does_not_touch_stay_open():
    rules = [{"name": "long", "above": 5, "for": "60d"}, {"name": "low", "below": 20}]
    wrong = mistyped(census(), -1)
    bench = bench_with(PINNED | {"alerts": {"rules": rules}}, wrong, [mistyped(wrong, 9, 80)[9]])
    assert (tick(bench).alerts, kinds(bench)) == ([], {"outlier", "long", "low"})


def test_a_rule_is_corrected_before_there_is_a_model():
    feed, right = (
        DAILY | {"alerts": {"rules": [{"name": "up", "above": 50, "for": "3d"}]}},
        census(5),
    )
    bench = bench_with(feed, right, [mistyped(right, 2)[2]])
    assert [(alert.kind, alert.outcome) for alert in tick(bench).alerts] == [("up", "closed")]


def test_a_model_that_learned_from_a_mistake_is_refitted_and_not_at_every_revision():
    right = census(60)
    bench = bench_with(DAILY, mistyped(right, 20), [right[20]])
    tick(bench)
    before = bench.engine.stream("s").model
    refit(bench)
    assert bench.engine.stream("s").model != before
    assert summary(bench)["forecast"]["quantiles"]["0.05"] > 70
    bench.send([mistyped(right, 21, 82)[21]])
    tick(bench)
    assert not due_tasks(bench.engine, ARRIVAL)
    assert due_tasks(bench.engine, ARRIVAL + 61 * 10**6)


def test_a_correction_outlasts_a_refit_that_was_running():
    right = census(60)
    bench = bench_with(DAILY, right, [mistyped(right, 20, 83)[20]])
    tick(bench)
    job = make_job(bench.engine, *due_tasks(bench.engine, ARRIVAL))
    bench.send([mistyped(right, -2, 90)[-2]])
    tick(bench)
    bench.engine.apply(conclude(bench.engine, job, work(job, None), ARRIVAL), ARRIVAL)
    tick(bench)
    stream = bench.engine.stream("s").detached(100)
    replay = stream.replay()
    replay.follow(stream.history(None))
    assert replay.memory[:8] == approx(stream.forecaster.memory[:8], nan_ok=True)


def test_imported_history_gives_a_track_record_once_there_is_a_model():
    bench = Bench(DAILY)
    load(bench, census())
    tick(bench)
    refit(bench)
    assert not tick(bench).alerts
    record = bench.engine.stream("s").track_record
    assert record["scored"] > 140
    assert record["coverage"] == approx(0.9, abs=0.06)


def test_an_import_of_more_than_a_window_behind_a_live_stream_is_joined_to_it():
    feed, right = PINNED | {"refit": {"window": 50, "every": 10**6}}, census()
    bench = bench_with(feed, right[-2:])
    load(bench, right[:-2])
    tick(bench)
    assert summary(bench)["belief"] == approx(summary(bench_with(feed, right))["belief"])


@pytest.mark.parametrize("forgets", [False, True])
def test_a_pinned_belief_is_kept_if_what_is_left_of_history_cannot_explain_it(forgets):
    stay = 0.8 if forgets else 1.0
    feed = DAILY | {
        "model": gaussian([0, 1], [1, 1], [[stay, 1 - stay], [1 - stay, stay]], initial=[0.5, 0.5])
    }
    readings = stamped([1.0] * 40 + [0.5] * 20, DAY)
    bench = bench_with(feed, readings[:40])
    bench.engine.history.forget(0, "s")
    bench.send([*readings[40:], mistyped(readings, -2, 0)[-2]])
    before = summary(bench)
    tick(bench)
    right = summary(bench_with(feed, mistyped(readings, -2, 0)))
    assert summary(bench)["belief"] == approx(right["belief"], abs=1e-3)
    assert (summary(bench) == before) != forgets


def test_a_flood_costs_one_run_for_each_stream_and_a_tick_takes_only_some():
    bench, right = Bench(PINNED), census(20)
    names = [f"s{i}" for i in range(150)]
    bench.deliver([(name, one) for name in names for one in right[::-1]])
    first, second = (tick(bench).rows["stream"].tolist() for _ in range(2))
    assert first + second == list(range(150))
    assert second
    assert not anything_due(bench.engine.tables, ARRIVAL)
