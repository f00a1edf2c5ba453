"""Three servers, fed over MQTT, while workers and a server die, stall and join."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from streamhmm import HMM
from tests.brokers import Device, Listener, publish
from tests.clusters import held
from tests.service.feeds import WARDS, two_levels
from tests.workers import command, newest, records, wait_until

PARTITIONS = 6
STREAMS = [f"ward/{n}" for n in range(24)]
TIMED = [f"ward/timed-{n}" for n in range(6)]
TANKS = [f"tank/{n}" for n in range(6)]
FITTED_ONCE = {"topic": "tank/+", "refit": {"every": 60}}


class Devices:
    """Bare counts, which only their place in the stream can tell from a repeat."""

    def __init__(self, cluster):
        self.cluster, self.sent = cluster, {stream: [] for stream in STREAMS}
        self._device = Device(cluster.servers[:2])
        self._counts = iter(HMM.load(WARDS["model"]).sample(500_000, seed=0)[0].tolist())

    def send(self, steps, qos=0):
        """At QoS 1 the servers take only a hundred or so a second from one connection."""
        messages = []
        for _ in range(steps):
            for stream in STREAMS:
                (values := self.sent[stream]).append(
                    500 if len(values) % 211 == 150 else next(self._counts)
                )
                messages.append((stream, str(values[-1])))
        publish(self.cluster.url, messages, qos)

    def send_to_whoever_answers(self):
        """One that is not acknowledged may have been stored, so it is sent again with its time."""
        for stream in TIMED:
            (values := self.sent.setdefault(stream, [])).append(next(self._counts))
            timed = json.dumps({"ts": 1_700_000_000 + len(values), "value": values[-1]})
            wait_until(partial(self._device.send, stream, timed))

    @contextmanager
    def repeating(self, action):
        def keep_on():
            while not done.wait(0.2):
                action()

        done = threading.Event()
        (thread := threading.Thread(target=keep_on)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def wait_until_applied(self, *workers):
        def counts():
            return {name: one["seq"] for name, one in newest(*workers).items() if name in self.sent}

        goal = {stream: len(values) for stream, values in self.sent.items()}
        wait_until(lambda: counts() == goal, lambda: f"{counts()} are not {goal}")


def wait_for_even_shares(*workers):
    def shared():
        shares = [held(worker) for worker in workers]
        even = all(len(share) == PARTITIONS // len(workers) for share in shares)
        return even and sorted(n for share in shares for n in share) == list(range(PARTITIONS))

    wait_until(shared, lambda: str([held(worker) for worker in workers]))


def models(*workers):
    return {name: one["model"] for name, one in newest(*workers).items() if name in TANKS}


def takes_messages(cluster):
    with suppress(ConnectionError):
        publish(cluster.url, [("nothing", "")])
        return all(row["copies"] == 2 for row in cluster.status())


def test_a_cluster_loses_nothing_and_repeats_nothing(new_cluster, tmp_path):
    cluster = new_cluster(
        WARDS, FITTED_ONCE, servers=3, cluster={"partitions": PARTITIONS, "upload_every": "3s"}
    )
    assert "mappings {" in command("cluster", "init", cluster.file)
    first, second = cluster.new_worker().launch(), cluster.new_worker().launch()
    devices, results = Devices(cluster), Listener(cluster.url, "streamhmm/state/ward/+", qos=0)
    cluster.callback(results.close)
    publish(cluster.url, [(t, x) for n, t in enumerate(TANKS) for x in two_levels(80, n)], 0)
    devices.send(100)
    wait_for_even_shares(first, second)
    wait_until(lambda: sum(map(bool, models(first, second).values())) == len(TANKS))
    learned = models(first, second)
    # A fit that is made again would see these too, and so differ.
    publish(cluster.url, [(tank, "20") for tank in TANKS])
    cluster.wait_for(lambda row: row["unsaved"] == 0)
    assert set(models(first)) & set(TANKS)

    devices.send(100)
    with devices.repeating(lambda: devices.send(1, qos=1)):
        first.kill()
        killed = time.monotonic()
        wait_for_even_shares(second)
        assert time.monotonic() - killed < 15
        assert models(second) == learned
        wait_for_even_shares(first.launch(), second)

        before = {row["partition"]: row["owner"] for row in cluster.status()}
        with second.paused():
            wait_for_even_shares(first)
            time.sleep(2)
        second.wait_for_log("Another worker has taken it over")
        third = cluster.new_worker().launch()
        wait_for_even_shares(first, second, third)
        assert len({row["owner"] for row in cluster.status()} - set(before.values())) == 1
    devices.wait_until_applied(first, second, third)

    with first.paused(), second.paused(), third.paused():
        devices.send(100)
        cluster.wait_for(lambda row: row["copies"] == 3)
        wait_until(lambda: sum(row["lag"] for row in cluster.status()) >= 100 * len(STREAMS))
        devices.send_to_whoever_answers()
        cluster.servers[2].kill()
    with devices.repeating(devices.send_to_whoever_answers):
        wait_until(lambda: takes_messages(cluster))
    devices.send(50)
    devices.wait_until_applied(first, second, third)
    third.stop()
    wait_for_even_shares(first, second)
    devices.wait_until_applied(first, second)

    rows = [f"{stream},{value}" for stream, values in devices.sent.items() for value in values]
    (file := tmp_path / "sent.csv").write_text("\n".join(["stream,value", *rows]))
    lines = command("filter", file, "--model", WARDS["model"], "--stream", "stream").splitlines()
    expected = {(one["stream"], one["seq"]): one for one in map(json.loads, lines)}
    finals = [result for name, result in newest(first, second).items() if name in devices.sent]
    for result in finals + records(results.messages):
        assert result["belief"] == pytest.approx(
            expected[result["stream"], result["seq"]]["belief"]
        )
    assert len(results.messages) > len(expected) / 2
    assert models(first, second) == learned
    alerts = {
        (alert["stream"], alert["seq"])
        for alert in cluster.kept()
        if alert["status"] == "firing"
        and alert["kind"] != "silence"
        and alert["stream"] not in TANKS
    }
    assert alerts == {key for key, one in expected.items() if one["alert"]} != set()
