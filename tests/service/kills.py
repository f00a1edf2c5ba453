"""Killing a worker under load and checking what it published; also run by the soak script."""

import json
import random
import signal
import sqlite3
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager

from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.store import Store
from tests.brokers import PATIENCE, Listener, publish
from tests.commands import streamhmm
from tests.other_brokers import Nats
from tests.service.feeds import WARDS, assert_filtered, history, retained
from tests.workers import STREAMHMM, WorkerProcess, newest, records

REFIT = {"every": 100, "window": 200}
FEEDS = [
    WARDS | {"topic": "pinned/#"},
    WARDS | {"topic": "shared/+", "refit": REFIT},
    {"topic": "own/+", "learn": {"family": "poisson", "states": 2}, "refit": REFIT},
]
# Few streams and few values, so that equal messages abound, with equal packet ids after a wrap.
STREAMS = ["pinned/bare/a", "pinned/bare/b", "pinned/stamped", "shared/a", "shared/b", "own/a"]
WEIGHTS = [10, 2, 4, 1, 1, 1]
FOREVER = "WITH RECURSIVE ever(n) AS (SELECT 1 UNION ALL SELECT n FROM ever) SELECT n FROM ever"
DIE_BEFORE_ACKNOWLEDGING = """
import os
from streamhmm.transport.mqtt import MqttLink

def acknowledge(self, received, acknowledge=MqttLink.acknowledge):
    if any(delivery.packet_id == {} for delivery in received.deliveries):
        os.kill(os.getpid(), 9)
    acknowledge(self, received)

MqttLink.acknowledge = acknowledge
import streamhmm.__main__
"""
DIE_AT_THE_SECOND_ACKNOWLEDGEMENT = """
import os
from streamhmm.transport.mqtt import MqttLink

def acknowledge(self, received, acknowledge=MqttLink.acknowledge):
    MqttLink.acknowledge = lambda *_: os.kill(os.getpid(), 9)
    acknowledge(self, received)

MqttLink.acknowledge = acknowledge
import streamhmm.__main__
"""


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def is_locked(path):
    with closing(sqlite3.connect(path, timeout=0.3)) as database:
        try:
            database.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
        return False


class Trial:
    """Each `kill_…` method starts the worker on a backlog of `count` more messages."""

    def __init__(self, broker, worker: WorkerProcess, listener: Listener, seed):
        self.sent, self.messages = defaultdict(list), 0  # `sent` has each stream's readings
        self.redelivered = 0  # at least
        self._broker, self._worker, self._listener = broker, worker, listener
        self._random = random.Random(seed)
        self._journal, self._origin = worker.data_dir / "journal.db", worker.directory / "origin"
        worker.stop()
        with Store(worker.data_dir) as store:
            store.back_up(self._origin)
        sql(
            self._journal,
            """CREATE TABLE whole (position INTEGER PRIMARY KEY, record BLOB);
            CREATE TRIGGER keep AFTER INSERT ON journal
            BEGIN REPLACE INTO whole VALUES (new.position, new.record); END""",
        )

    def kill_at_random(self, count):
        self._start(count)
        self._worker.wait_for_metric("messages_total")
        self.redelivered += int(self._worker.metric("skipped_total", reason="redelivered"))
        time.sleep(self._random.uniform(0, count / 50_000))
        self._worker.kill()

    def kill_before_acknowledging(self, count, packet_id):
        """Between a commit and its acknowledgement, which few random kills hit."""
        self._worker.program = [sys.executable, "-c", DIE_BEFORE_ACKNOWLEDGING.format(packet_id)]
        self._start(count)
        assert self._worker.process.wait(PATIENCE) == -signal.SIGKILL
        self._worker.program = STREAMHMM

    def kill_in_a_refit(self, count):
        self._start(count)
        self._feed_until(self._has_learned)
        self._feed_until(lambda: self._worker.metric("refit_running"))
        self._worker.kill()

    def kill_in_a_checkpoint(self, count):
        self._kill_in(self._worker.data_dir / "state.db", "INSERT ON checkpoint", count)

    def kill_in_a_swap(self, count):
        self._kill_in(self._journal, "INSERT ON refits WHEN new.version IS NOT NULL", count)

    def check(self):
        """Let it finish, and compare. Returns how many results, alerts and models there were."""
        self._finish()
        seen = {(message.topic, message.payload) for message in self._listener.messages}
        replayed = self._replay()
        assert not [m for m in replayed if (m.topic, m.payload) not in seen][:3]
        for stream, result in retained(self._broker, len(STREAMS)).items():
            assert result["seq"] == len(self.sent[stream]), (
                stream,
                result["seq"],
                len(self.sent[stream]),
            )

        results = [m for m in replayed if m.topic.startswith("streamhmm/state/")]
        values, models = defaultdict(list), set()
        for result in map(json.loads, (message.payload for message in results)):
            values[result["stream"]].append(result["value"])
            models.add(result["model"])
            assert result["seq"] == len(values[result["stream"]])
        assert values == self.sent
        for stream in STREAMS[:3]:
            self._compare_with_filter(stream, seen)
        return len(results), len(replayed) - len(results), len(models - {None})

    def _start(self, count):
        self._worker.launch()
        self._send(count)

    def _kill_in(self, path, event, count):
        """A trigger that never ends holds the worker inside the transaction."""
        sql(path, f"CREATE TRIGGER stall AFTER {event} BEGIN SELECT max(n) FROM ({FOREVER}); END")
        self._start(count)
        self._feed_until(lambda: is_locked(path))
        self._worker.kill()
        sql(path, "DROP TRIGGER stall")

    def _has_learned(self):
        """A refit may be rejected, and a short life ends before any, so look at the results."""
        models = {stream: result["model"] for stream, result in newest(self._worker).items()}
        kinds = ("pinned/stamped", "shared/a", "own/a")
        return len({models.get(stream) for stream in kinds} - {None}) == len(kinds)

    def _feed_until(self, condition):
        self._worker.wait_until(lambda: self._send(100) or condition())

    def _send(self, count):
        streams = self._random.choices(STREAMS, WEIGHTS, k=count)
        publish(self._broker.url, [(stream, self._payload(stream)) for stream in streams])
        self.messages += count

    def _payload(self, stream):
        sent, luck = self.sent[stream], self._random.random()
        if luck < 0.02:
            return "{broken"
        # The level of a stream that learns keeps moving, so that refits keep being accepted.
        level = 4 if stream.startswith("pinned") else 5 + len(sent) // 150 % 7 * 20
        sent.append(400 if luck > 0.998 else level + (luck > 0.8))
        if stream == "pinned/stamped":
            return json.dumps({"ts": 1_700_000_000 + len(sent), "value": sent[-1]})
        return str(sent[-1])

    def _finish(self):
        self._worker.start()
        totals = {stream: len(sent) for stream, sent in self.sent.items()}

        def caught_up():
            held = retained(self._broker, len(STREAMS))
            return all(held[stream]["seq"] >= total for stream, total in totals.items())

        self._worker.wait_until(caught_up, timeout=600)
        self._worker.stop()
        publish(self._broker.url, [("streamhmm/end", "")])  # the listener gets this last
        self._listener.wait_for(lambda seen: seen[-1].topic == "streamhmm/end", timeout=600)

    def _replay(self):
        """All that one uninterrupted pass over the run's journal publishes."""
        with closing(sqlite3.connect(self._journal)) as database:
            rows = database.execute("SELECT * FROM whole ORDER BY position").fetchall()
        with Store(self._origin) as store:
            durable = DurableEngine(store, OutputSettings(qos=1))
            for position, commit in store.journal.commits(rows, durable.position):
                durable.queue(position, commit)
                durable.work_off()
        with Store(self._worker.data_dir) as store:
            assert current(DurableEngine(store, OutputSettings())) == current(durable)
        return [message for _, messages in durable.outbox.owed for message in messages]

    def _compare_with_filter(self, stream, seen):
        """Every result that was published, repeats too."""
        file = self._worker.directory / "sent.csv"
        file.write_text("\n".join(["value", *map(str, self.sent[stream])]))
        expected = streamhmm("filter", file, "--model", WARDS["model"]).records
        for topic, payload in seen:
            if topic == f"streamhmm/state/{stream}":
                wanted = expected[(result := json.loads(payload))["seq"] - 1]
                result["forecast"]["stay_seconds"] = None  # the file has no times
                for field in ("value", "belief", "log_likelihood", "alert", "forecast"):
                    assert result[field] == wanted[field], (result, wanted)


def current(durable):
    results = durable.engine.latest(durable.engine.heard_among())
    return records(durable.outbox.result_messages(results))


@contextmanager
def trial(broker, seed, parent=None):
    config = {
        "broker": {"url": broker.url},
        "feeds": FEEDS,
        "output": {"qos": 1},
        "storage": {"checkpoint_every": 5000, "history": 1000},
    }
    with (
        WorkerProcess(config, parent=parent) as worker,
        Listener(broker.url, "streamhmm/#", qos=0) as listener,
    ):
        yield Trial(broker, worker, listener, seed)


def stamped_and_bare(broker, kills, count, seed, parent=None):
    """The trial for any broker. Returns how many readings with no timestamp were applied twice.

    Every third kill is between a commit and its acknowledgement, and the rest are at random.
    """
    chance, sent = random.Random(seed), {"ward/stamped": [], "ward/bare": []}
    config = {"broker": {"url": broker.url}, "feeds": [WARDS], "storage": {"history": 10**7}}
    keeps_order = not isinstance(broker, Nats)
    with WorkerProcess(config, parent=parent) as worker:
        for kill in range(kills):
            worker.kill()
            messages = []
            for topic in chance.choices(list(sent), k=count):
                sent[topic].append(value := chance.choice([4, 4, 4, 12]))
                stamp = {"ts": 1_700_000_000 + len(sent[topic])} if topic == "ward/stamped" else {}
                messages.append((topic, json.dumps({"value": value} | stamp)))
            publish(broker.url, messages)
            if kill % 3 == 1:
                worker.program = [sys.executable, "-c", DIE_AT_THE_SECOND_ACKNOWLEDGEMENT]
                worker.launch()
                while worker.process.poll() is None:
                    publish(broker.url, [("ward/other", 4)])
                    time.sleep(0.1)
                worker.program = STREAMHMM
            else:
                worker.launch().wait_for_metric("messages_total", chance.randint(1, count // 2))
        worker.kill()
        worker.start()

        def caught_up():
            # Not by the newest result's `seq`: what a broker sends again can come last, and late.
            return all(held(stream) >= len(values) for stream, values in sent.items())

        def held(stream):
            with Store(worker.data_dir) as store:
                engine = DurableEngine(store, OutputSettings()).engine
                return engine.stream(stream).seq if stream in engine.streams else 0

        worker.wait_until(caught_up)
        time.sleep(2)  # for anything that is sent again late
        stamped = newest(worker)["ward/stamped"]
        worker.stop()
        bare = history(worker.data_dir, "ward/bare")
        exported = streamhmm("export", "--data-dir", worker.data_dir, "--stream", "ward/stamped")
    assert [row["value"] for row in exported.records] == sent["ward/stamped"]
    assert not Counter(sent["ward/bare"]) - Counter(bare)
    if keeps_order:
        assert_filtered(stamped, sent["ward/stamped"])
        remaining = iter(bare)
        assert all(value in remaining for value in sent["ward/bare"])
    return len(bare) - len(sent["ward/bare"])
