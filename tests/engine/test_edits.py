"""A stream follows its quantity through edits of the feeds, and never becomes another."""

import numpy as np
import pytest

from streamhmm.cli.actions.versions import refit_records
from streamhmm.engine.learning.jobs import Task, conclude, make_job, work
from streamhmm.service.config.config import load_config
from tests.storage.stores import Unplugged

TEMP, CO2 = ({"topic": "room/+", "value": field} for field in ("temp", "co2"))


def readings(count, **more):
    noise = np.random.default_rng(count).normal(size=(count, 2)).tolist()
    return [("room/a", {"temp": 20 + a, "co2": 800 + 9 * b} | more) for a, b in noise]


@pytest.fixture
def start(tmp_path):
    return lambda *feeds: Unplugged(tmp_path / "data", feeds)


@pytest.fixture
def both(start):
    with start(TEMP, CO2) as worker:
        worker.send(readings(60))
        worker.refit()
        return worker.newest


def test_removing_the_first_feed_gives_its_name_but_not_its_past_to_the_second(start, both):
    with start(CO2) as worker:
        [erased] = [m for _, owed in worker.durable.outbox.owed for m in owed if not m.payload]
        assert erased.topic == "streamhmm/state/room/a/co2"
        [result] = worker.send(readings(1))
        assert (result["stream"], result["seq"]) == ("room/a", 61)
        assert result["model"] == both["room/a/co2"]["model"]
        assert min(worker.values("room/a")) > 700
        assert {r["version"] for r in refit_records(worker.durable, "room/a")} == {result["model"]}
    with start(CO2, TEMP) as worker:
        assert len(temperatures := worker.values("room/a/temp")) == 60
        assert max(temperatures) < 30 and len(worker.values("room/a")) == 61


def test_two_feeds_that_swap_places_swap_names(start, both):
    with start(CO2, TEMP) as worker:
        assert worker.newest["room/a"]["forecast"] == both["room/a/co2"]["forecast"]
        assert worker.newest["room/a/temp"]["forecast"] == both["room/a"]["forecast"]


@pytest.mark.parametrize("edit", [{"value": "rh"}, {"value": ["rh", "co2"]}])
def test_a_feed_that_reads_something_else_starts_afresh_and_loses_nothing(start, both, edit):
    with start(TEMP | edit) as worker:
        [result] = worker.send(readings(1, rh=55))
        assert (result["stream"], result["seq"], result["status"]) == ("room/a", 1, "warming_up")
        worker.checkpoint()
        assert worker.values("room/a") == [55]
    with start(TEMP) as worker:
        assert len(worker.values("room/a")) == 60


def test_a_wider_filter_keeps_the_stream_and_its_model(start, both):
    with start(TEMP | {"topic": "room/#"}, CO2) as worker:
        assert worker.newest == both


def test_streams_named_by_the_payload_follow_too(start):
    feeds = [feed | {"stream": "id"} for feed in (TEMP, CO2)]
    with start(*feeds) as worker:
        worker.send(readings(3, id="x/1"))
        assert list(worker.newest) == ["room/a/x/1", "room/a/co2/x/1"]
    with start(feeds[1]) as worker:
        assert min(worker.values("room/a/x/1")) > 700


def test_an_open_alert_moves_with_its_stream_or_is_resolved(start):
    rule = {"alerts": {"rules": [{"name": "high", "above": 0}]}}
    with start(TEMP | rule, CO2 | rule) as worker:
        worker.send(readings(40))
        temp, co2 = worker.published("alert")
        worker.refit()
        worker.durable.outbox.owed.clear()
        worker.checkpoint()
    with start(CO2 | rule) as worker:
        assert [(a["id"], a["status"]) for a in worker.published("alert")] == [
            (temp["id"], "resolved")
        ]
        assert [(a.id, a.stream) for a in worker.engine.open_alerts] == [(co2["id"], "room/a")]
        assert [alert.id for alert in worker.durable.alert_log.of("room/a")] == [co2["id"]]


def test_a_refit_that_was_under_way_is_dropped(start):
    vector = {"topic": "room/a", "value": ["temp", "co2"]}
    with start(TEMP) as worker:
        worker.send(readings(40))
        job = make_job(worker.engine, Task(0, 0))
        finding = work(job, worker.store.archive)
        worker.durable.configure(load_config(None, {"feeds": [vector, TEMP]}).load_feeds(), 100)
        assert conclude(worker.engine, job, finding, 0) is None
    with start(vector, TEMP) as worker:
        worker.send(readings(40))
        worker.refit()
        assert worker.newest["room/a"]["forecast"]["mean"]["co2"] == pytest.approx(800, abs=10)
        assert worker.newest["room/a/temp"]["seq"] == 80
