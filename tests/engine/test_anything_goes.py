"""Readings, settings, edits, restarts and late refits, in any order. Run it with bounds checked."""

import os
import random
from unittest.mock import patch

import pytest

from streamhmm.base.times import now
from streamhmm.engine.entries import Expired, Ticked
from streamhmm.engine.learning.jobs import conclude, due_tasks, make_job, work
from streamhmm.engine.settings import FeedSettings
from streamhmm.service.config.config import load_config
from streamhmm.storage import archive
from streamhmm.storage.journal import Commit
from tests.models import three_states
from tests.storage.stores import Unplugged

LEVELS = {"a": 10, "b": 1000, "c": 100_000}  # so that a reading shows which field it came from
RULES = [{"name": "up", "above": "cap", "within": 2}, {"name": "in", "state": "high", "for": "1m"}]
OPTIONS = {
    "name": ["named"],
    "inputs": [["holiday"], ["holiday", "temp"]],
    "time": ["at"],
    "stream": ["id"],
    "interval": ["1m", "1d"],
    "hold": [True],
    "max_age": ["1s"],
    "revisions": [True],
    "timezone": ["Europe/Berlin"],
    "kind": ["level", "counter", "angle"],
    "range": [[0, None], [5, "cap"]],
    "holidays": ["DE-BY"],
    "learn": [
        {"pool": True},
        {"dynamics": False},
        {"states": 2, "seasons": [4]},
        {"family": "student_t"},
        {"family": "regression", "states": 1},
        {"family": "poisson"},
        {"family": "mixture"},
        {"family": "bands"},
        {"states": ["idle", "busy"]},
    ],
    "refit": [False, {"every": 15, "window": 40}, {"every": "1h"}],
    "forecast": [
        {"steps": 2},
        {"steps": 3, "total": True},
        {"above": "cap"},
        {"below": 5, "quantiles": [0.1, 0.2, 0.8, 0.9]},
    ],
    "alerts": [{"rules": RULES}, {"rules": RULES[:1], "sensitivity": "high"}, {"silence": "1s"}],
}


def test_every_feed_setting_is_tried():
    assert {*OPTIONS, "topic", "value", "model", "join"} == set(FeedSettings.model_fields)


class Plant:
    def __init__(self, directory, seed):
        self.random, self.directory = random.Random(seed), directory
        self.models = {}
        for family in ("gaussian", "poisson", "correlated", "mixture"):
            three_states(family).save(file := directory / f"{family}.yaml")
            self.models[family] = file
        self.feeds, self.pending, self.clock = self.new_feeds(), [], 1_700_000_000
        self.worker = Unplugged(directory / "data", self.feeds)

    def new_feeds(self, kept=()):
        while True:
            feeds = [*kept, *(self.new_feed() for _ in range(self.random.randint(1, 2)))][-3:]
            self.random.shuffle(feeds)
            try:
                load_config(None, {"feeds": feeds}).load_feeds()
            except ValueError:
                continue
            return feeds

    def new_feed(self):
        choice, chance = self.random.choice, self.random.random
        feed = {key: choice(values) for key, values in OPTIONS.items() if chance() < 0.25}
        feed["topic"] = choice(["plant/+", "plant/#", "plant/1"])
        feed["value"] = choice(["a", "b", "word", ["a", "b"], ["b", "c", "never"]])
        if chance() < 0.15:
            del feed["topic"], feed["value"]
            parts = {
                field: {"topic": "plant/{n}", "value": field} for field in choice(["ab", "bc"])
            }
            feed |= {"name": "joined/{n}", "join": parts}
        return feed | ({"model": choice(list(self.models.values()))} if chance() < 0.3 else {})

    def payload(self):
        choice = self.random.choice
        self.clock += choice([60, 60, 60, 60, 0, -600, 7200])
        fields = {name: round(self.random.gauss(level, 2)) for name, level in LEVELS.items()}
        fields |= {"word": choice(["on", "off"]), "holiday": choice([0, 1]), "temp": 3, "cap": 12}
        present = {name: value for name, value in fields.items() if self.random.random() < 0.95}
        return present | {"ts": self.clock, "at": self.clock, "id": "x"}

    def publish(self):
        topics = self.random.choices(["plant/1", "plant/2"], k=self.random.choice([1, 30, 70]))
        for result in self.worker.send([(topic, self.payload()) for topic in topics]):
            if result["belief"]:
                assert sum(result["belief"].values()) == pytest.approx(1)

    def begin_refits(self):
        for task in due_tasks(self.worker.engine, now())[:2]:
            job = make_job(self.worker.engine, task)
            self.pending.append((job, work(job, self.worker.store.archive)))

    def finish_refits(self):
        while self.pending:
            entry = conclude(self.worker.engine, *self.pending.pop(), now())
            self.worker.worker.refits.put_live(entry)

    def tick(self):
        self.worker.durable.enter(Commit(now() + 10**9, Ticked()))

    def expire(self):
        if names := list(self.worker.engine.streams):
            row = self.worker.engine.names.index(self.random.choice(names))
            self.worker.durable.enter(Commit(now(), Expired([row])))

    def checkpoint(self):
        self.worker.checkpoint()

    def restart(self):
        before = self.worker.newest
        self.reopen()
        assert self.worker.newest == before

    def upgrade(self):
        self.checkpoint()
        before = self.worker.newest
        with patch.object(archive, "LAYOUT", "another"):
            self.reopen()
        for name, result in self.worker.newest.items():
            assert (result["seq"], result["belief"]) == (
                before[name]["seq"],
                before[name]["belief"],
            )
        self.checkpoint()

    def edit(self):
        """With refits still under way."""
        self.feeds = self.new_feeds(self.random.sample(self.feeds, len(self.feeds) - 1))
        self.worker.durable.configure(load_config(None, {"feeds": self.feeds}).load_feeds(), 10**6)
        self.finish_refits()
        self.reopen()

    def reopen(self):
        assert not self.worker.durable.faults.count
        self.worker.kill()
        self.pending.clear()
        self.worker = Unplugged(self.directory / "data", self.feeds)

    def check(self):
        assert not self.worker.durable.faults.count
        for stream in map(self.worker.engine.stream, self.worker.engine.streams):
            past = stream.history()
            assert past.seq.tolist() == list(range(1, stream.seq + 1))
            for field, column in zip(stream.feed.fields, past.values.T, strict=False):
                assert not (abs(column - LEVELS.get(field, column)) > 20).any()


STEPS = {
    Plant.publish: 10,
    Plant.begin_refits: 5,
    Plant.finish_refits: 5,
    Plant.edit: 2,
    Plant.restart: 2,
    Plant.upgrade: 1,
    Plant.checkpoint: 1,
    Plant.tick: 1,
    Plant.expire: 1,
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 12))))
def test_no_order_of_events_corrupts_a_stream(seed, tmp_path):
    plant = Plant(tmp_path, seed)
    for step in plant.random.choices(list(STEPS), STEPS.values(), k=50):
        step(plant)
        plant.check()
    plant.worker.kill()
