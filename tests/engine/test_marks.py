"""What marks, exclusions and resets do to learning and alerts."""

import numpy as np
import polars as pl
import pytest

from streamhmm import HMM
from streamhmm.engine.control import planning
from streamhmm.engine.learning.jobs import due_tasks, run_here
from tests.engines import ARRIVAL, Bench
from tests.models import UMBRELLA, gaussian

START, MINUTE = 1_700_006_400, 60


class Watch(Bench):
    """One stream, whose readings come a step apart."""

    def __init__(self, step=MINUTE, **feed):
        super().__init__(feed)
        self.step, self.count, self.noise = step, 0, np.random.default_rng(0)

    def time(self, index):
        return (START + index * self.step) * 10**6

    def feed(self, values):
        """Returns the alerts that they opened."""
        before, first = len(self.alerts), self.count
        self.count += len(values)
        self.results = self.send(
            [{"ts": self.time(first + i), "value": x} for i, x in enumerate(values)]
        )
        return [alert for alert in self.alerts[before:] if alert["status"] == "firing"]

    def usual(self, count, level=10):
        return self.noise.normal(level, 1, count).tolist()

    def mark(self, record, verdict):
        own = [alert for alert in self.raised if alert.id == record["id"]]
        ended = own[1].ts if len(own) > 1 else None
        return self.do(planning.mark(self.engine, own[0], ended, verdict, ARRIVAL))

    def exclude(self, first, last, undo=False):
        return self.do(
            planning.exclude(self.engine, [("s", self.time(first), self.time(last))], undo)
        )

    def do(self, entry):
        alerts = self.engine.apply(entry, self.time(self.count)).alerts
        for task in due_tasks(self.engine, ARRIVAL):
            self.engine.apply(run_here(self.engine, task, ARRIVAL), ARRIVAL)
        return alerts


def cycles(watch, count, on=10, off=20):
    return [x for _ in range(count) for x in watch.usual(on, 100) + watch.usual(off, 5)]


@pytest.mark.parametrize("feed", [{}, {"model": gaussian([10], [1], [[1]])}], ids=["own", "pinned"])
def test_the_like_of_a_normal_spike_is_quiet_for_good_and_others_are_not(feed):
    watch = Watch(**feed | ({} if feed else {"refit": {"window": 400}}))
    [alert] = watch.feed([*watch.usual(400), 50])
    [ended] = watch.mark(alert, "normal")
    assert ended.outcome == "adopted"
    assert not watch.feed([*watch.usual(900), 53, *watch.usual(200)])
    assert watch.feed([500, *watch.usual(200)])
    assert watch.feed([-40])


def test_a_symbol_marked_normal():
    watch = Watch(model=HMM.load(UMBRELLA))
    [alert] = watch.feed(["umbrella", "none"] * 30 + ["hat"] + ["umbrella", "none"] * 40)
    watch.mark(alert, "normal")
    assert not watch.feed(["hat", "none"])
    assert watch.feed(["boots"])


def test_a_flatline_marked_normal():
    watch = Watch()
    [alert] = watch.feed(watch.usual(400) + [10.5] * 30 + watch.usual(100))
    watch.mark(alert, "normal")
    assert not watch.feed([9.5] * 40 + watch.usual(100))
    assert [alert["kind"] for alert in watch.feed([9.7] * 400)] == ["flatline"]


def test_a_long_stay_marked_normal():
    watch = Watch()
    [alert] = watch.feed(cycles(watch, 40) + cycles(watch, 1, on=60) + cycles(watch, 5))
    assert alert["kind"] == "stuck"
    watch.mark(alert, "normal")
    assert not watch.feed(cycles(watch, 1, on=70) + cycles(watch, 5))
    assert [alert["kind"] for alert in watch.feed(cycles(watch, 1, on=300))] == ["stuck"]


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("fault", ["spike", "stuck"])
def test_a_fault_alerts_however_often_it_comes(fault, marked):
    watch, caught = Watch(), 0
    watch.feed(watch.usual(600) if fault == "spike" else cycles(watch, 40))
    for _ in range(6):
        spike = [50, *watch.usual(150)]
        alerts = watch.feed(
            spike if fault == "spike" else cycles(watch, 1, on=60) + cycles(watch, 5)
        )
        caught += bool(alerts)
        for alert in alerts * marked:
            watch.mark(alert, "fault")
    assert (caught == 6) == marked


def test_a_lasting_fault_is_never_adopted_and_learning_resumes_after_it():
    watch = Watch()
    [alert] = watch.feed(watch.usual(600) + watch.usual(20, 25))
    watch.mark(alert, "fault")
    watch.feed(watch.usual(1000, 25))
    assert alert["id"] in [one.id for one in watch.engine.open_alerts]
    watch.feed(watch.usual(600))
    assert [a["outcome"] for a in watch.alerts if a["id"] == alert["id"]] == [None, "recovered"]
    assert not watch.engine.open_alerts
    assert watch.feed(watch.usual(20, 25))


def test_a_planned_period_alerts_nobody_and_is_kept_as_sent():
    watch = Watch(alerts={"rules": [{"name": "empty", "below": 1}]})
    watch.feed(watch.usual(300))
    watch.exclude(300, 399)
    assert not watch.feed([0] * 100)
    assert {(r["status"], r["value"]) for r in watch.results} == {("excluded", 0)}
    assert not watch.feed(watch.usual(100))
    watch.exclude(500, 600)
    watch.exclude(500, 509, undo=True)
    assert watch.engine.stream("s").excluded[1] == (watch.time(509) + 1, watch.time(600))
    assert watch.feed([0])


@pytest.mark.parametrize("planned", [True, False])
def test_a_closed_ward_that_is_excluded_matches_an_unbroken_series(data_dir, planned):
    beds = pl.read_csv(data_dir / "panel" / "bremen.csv")["value"].to_list()
    limit, outlooks = max(beds[900:1000]) + 10, []
    for is_closed in (False, True):
        watch = Watch(86_400, interval="1d", forecast={"above": limit})
        watch.feed(beds[500:1000])
        if is_closed and planned:
            watch.exclude(500, 513)
        watch.feed([0] * 14 * is_closed or beds[1000:1014])
        watch.feed(beds[1014:1016])
        if is_closed and not planned:
            watch.exclude(500, 513)
        assert not watch.feed(beds[1016:1076])
        outlooks.append([result["forecast"] for result in watch.results])
    widths = [[f["quantiles"]["0.95"] - f["quantiles"]["0.05"] for f in own] for own in outlooks]
    assert np.mean(widths[1]) == pytest.approx(np.mean(widths[0]), rel=0.1)
    assert outlooks[1][0]["p_above"] == pytest.approx(outlooks[0][0]["p_above"], abs=0.03)


def test_a_reset_stream_learns_as_a_new_one_would():
    old, new = Watch(), Watch()
    old.feed([*old.usual(400), 90])
    [closed] = old.do(planning.reset(old.engine, "s"))
    assert closed.outcome == "closed"
    new.count = old.count
    for watch in (old, new):
        watch.feed(np.random.default_rng(1).normal(500, 20, 200).tolist())
    assert [r | {"seq": r["seq"] - 401} for r in old.results] == new.results
