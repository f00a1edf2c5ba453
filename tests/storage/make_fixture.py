"""Write stores that every later version must open, with what their worker said of them.

    python -m tests.storage.make_fixture NAME

It drives a worker only from outside, so with PYTHONPATH at another commit it writes that commit's
format. Until a format is released, run it again at will. After that, leave its files alone.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from tests.brokers import Listener, Mosquitto, publish
from tests.service.feeds import WARDS, WEATHER, two_levels
from tests.service.kills import sql
from tests.workers import WorkerProcess, api, command, newest, records

FIXTURES = Path(__file__).with_name("fixtures")
SELDOM = {"every": 100}
FEEDS = [
    WARDS | {"model": WARDS["model"].name},
    WEATHER | {"model": WEATHER["model"].name},
    {"topic": "tank/+", "refit": SELDOM, "interval": "1h"},
    {"topic": "pool/+", "learn": {"pool": True}, "refit": SELDOM},
    {"topic": "motor", "value": ["current", "vibration"], "refit": SELDOM},
    {"topic": "door", "refit": SELDOM},
    {"topic": "room", "value": "temp", "refit": SELDOM},
    {"topic": "room", "value": "co2", "refit": SELDOM},
    {
        "topic": "icu",
        "value": "beds",
        "revisions": True,
        "refit": SELDOM,
        "alerts": {"rules": [{"name": "full", "above": "capacity"}]},
    },
]
REMOVED = {"topic": "removed", "refit": False}
LENGTH = 300


def payloads():
    """Each topic's series."""
    rng, levels = np.random.default_rng(0), np.array(two_levels(LENGTH), dtype=float)

    def noisy(scale):
        return np.round(scale * (levels + rng.normal(0, 1, LENGTH)), 2).tolist()

    fields = {
        "ward/a": {"value": rng.poisson(4, LENGTH).tolist()},
        "ward/b": {"value": [4] * 124 + [400] + [4] * 124 + [400] + [4] * 50},
        "weather/a": {"value": rng.choice(["umbrella", "none"], LENGTH).tolist()},
        "tank/a": {"value": noisy(1)},
        "pool/a": {"value": noisy(1)},
        "pool/b": {"value": noisy(1)},
        "motor": {"current": noisy(1), "vibration": noisy(0.1)},
        "door": {"value": np.where(levels > levels.mean(), "Open", "closed").tolist()},
        "room": {"temp": noisy(1), "co2": noisy(40)},
        "icu": {"beds": rng.poisson(20, LENGTH).tolist(), "capacity": [5] * LENGTH},
    }
    return {
        topic: [
            {"ts": 1_700_000_000 + 3600 * t} | {name: own[t] for name, own in columns.items()}
            for t in range(LENGTH)
        ]
        for topic, columns in fields.items()
    }


def messages(start, end):
    return [(topic, json.dumps(own[start:end])) for topic, own in payloads().items()]


def send(broker, worker, start, end, refits):
    before = worker.metric("refits_total")
    publish(broker.url, messages(start, end))
    worker.wait_until(lambda: [r["seq"] for r in newest(worker).values()].count(end) == 11)
    worker.wait_for_metric("refits_total", before + refits)
    worker.wait_until(lambda: len({newest(worker)[f"pool/{x}"]["model"] for x in "ab"}) == 1)


def description(worker):
    def printed(*arguments):
        lines = command(*arguments, "--data-dir", worker.data_dir).splitlines()
        return [json.loads(line) for line in lines]

    return {
        "results": newest(worker),
        "alerts": api(worker, "alerts?limit=200")["alerts"],
        "history": printed("export"),
        "versions": printed("models", "list"),
    }


def keep(worker, folder, expected):
    command("backup", folder, "--data-dir", worker.data_dir)
    sql(folder / "journal.db", "DELETE FROM identity; VACUUM")  # it names this machine's paths
    (folder / "expected.json").write_text(json.dumps(expected))


def main(name):
    with Mosquitto() as broker, tempfile.TemporaryDirectory() as scratch:
        folder, worker = Path(scratch), WorkerProcess("streamhmm.json")

        def configure(feeds):
            config = {"broker": {"url": broker.url}, "feeds": feeds}
            (worker.directory / worker.config).write_text(json.dumps(config))

        configure([*FEEDS, REMOVED])
        for feed in (WARDS, WEATHER):
            shutil.copy(feed["model"], worker.directory)
        with chdir(worker.directory), worker:
            publish(broker.url, [("removed", 1), ("removed", 2)])
            send(broker, worker, 0, 125, refits=7)
            configure(FEEDS)
            expected = description(worker.restart())
            worker.stop()
            keep(worker, folder / "stopped", expected)

            # A backup of a running worker is what a kill leaves: a journal yet to be replayed.
            send(broker, worker.start(), 125, 250, refits=7)
            keep(worker, folder / "killed", description(worker))
            with Listener(broker.url, "streamhmm/state/#", qos=0) as listener:
                listener.wait_for(11)
                publish(broker.url, messages(250, 255))
                following = records(listener.wait_for(11 + 55)[11:])
            (folder / "killed" / "following.json").write_text(json.dumps(following))
        with tarfile.open(FIXTURES / f"{name}.tar.xz", "w:xz") as archive:
            for file in sorted(folder.glob("*/*")):
                archive.add(file, file.relative_to(folder))


if __name__ == "__main__":
    main(sys.argv[1])
