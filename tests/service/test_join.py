"""One vector stream from several topics, and the changes of state that a worker publishes."""

import json

import pytest

from streamhmm.service.config.config import load_config
from tests.brokers import Listener, publish
from tests.models import gaussian, three_states
from tests.storage.stores import Unplugged
from tests.workers import records

START = 1_700_000_000
ROOMS = {
    "name": "room/{room}",
    "join": {"u": {"topic": "co2/{room}"}, "v": {"topic": "home/{room}/air", "value": "temp"}},
    "max_age": "5m",
}


def co2(minute, value, room="hall"):
    return f"co2/{room}", {"ts": START + 60 * minute, "value": value}


def air(minute, value, room="hall"):
    return f"home/{room}/air", {"ts": START + 60 * minute, "temp": value}


def vectors(results):
    return [(r["stream"], r["value"]["u"], r["value"]["v"]) for r in results]


def test_each_reading_is_in_exactly_one_vector(tmp_path):
    messages = [co2(0, 1), co2(0, 7, "den"), air(0, 2), co2(1, 3), co2(1, 3), co2(2, 4), air(2, 5)]
    with Unplugged(tmp_path, [ROOMS]) as worker:
        assert vectors(worker.send([*messages, air(1, 8, "den")])) == [
            ("room/hall", 1, 2),
            ("room/hall", 3, None),
            ("room/hall", 4, 5),
            ("room/den", 7, 8),
        ]


def test_a_sensor_that_falls_silent_is_not_waited_for(tmp_path):
    with Unplugged(tmp_path, [ROOMS]) as worker:
        worker.send([co2(0, 1), air(0, 2), co2(1, 3)])
        assert vectors(worker.send([co2(9, 4)])) == [("room/hall", 3, None), ("room/hall", 4, None)]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_restart_changes_nothing(tmp_path, checkpoint):
    three_states("correlated").save(tmp_path / "model.yaml")
    feeds = [ROOMS | {"model": tmp_path / "model.yaml"}]
    messages = [co2(0, 1), air(0, 2), co2(1, 3), co2(2, 4), air(2, 5), air(3, 6), co2(20, 7)]
    with Unplugged(tmp_path / "whole", feeds) as worker:
        expected = worker.send(messages)
    found = []
    for message in messages:
        with Unplugged(tmp_path / "broken", feeds) as worker:
            found += worker.send([message])
            if checkpoint:
                worker.checkpoint()
    assert found == expected and len(found) >= 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": None}, "needs a `name`"),
        ({"name": "room/{floor}"}, "must have the same"),
        ({"value": "x"}, "goes without `value`"),
        ({"join": {"u": {"topic": "co2/{room}"}}}, "at least two"),
    ],
)
def test_a_bad_join_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        load_config(None, {"feeds": [ROOMS | change]})


def test_a_cluster_refuses_a_join_by_name():
    cluster = {"cluster": {"servers": ["nats://127.0.0.1"], "partitions": 4}}
    with pytest.raises(ValueError, match=r"room/\{room\} joins topics"):
        load_config(None, {"feeds": [ROOMS], **cluster})


@pytest.mark.slow
def test_a_worker_joins_topics_and_publishes_sure_changes(mosquitto, new_worker, tmp_path):
    gaussian([0, 10], [2, 2], [[0.9, 0.1], [0.1, 0.9]]).save(tmp_path / "model.yaml")
    pump = {"topic": "pump", "model": tmp_path / "model.yaml", "refit": False}
    new_worker(mosquitto, ROOMS, pump, output={"changes": True}).start()
    values = [0, 0, 6, 0, 6, 10, 10]  # the first 6 is likelier `s1`, but not surely
    readings = [("pump", {"ts": START + 60 * i, "value": v}) for i, v in enumerate(values)]
    with (
        Listener(mosquitto.url, "streamhmm/change/#") as changes,
        Listener(mosquitto.url, "streamhmm/state/room/#") as rooms,
    ):
        messages = [*readings, co2(0, 1), air(0, 2)]
        publish(mosquitto.url, [(topic, json.dumps(payload)) for topic, payload in messages])
        assert vectors(records(rooms.wait_for(1))) == [("room/hall", 1, 2)]
        (change,) = records(changes.wait_for(1))
    assert (change["from"], change["to"], change["seq"], change["lasted"]) == ("s0", "s1", 6, 240)
