"""An order reaches its partition's owner from anywhere, and outlasts that owner."""

from streamhmm.cluster.layout import Layout
from streamhmm.service.config.config import load_config
from tests.brokers import publish
from tests.clusters import held
from tests.commands import streamhmm
from tests.destinations import Webhook
from tests.oncall.feeds import ROOMS, to
from tests.workers import api, newest, wait_until


def test_orders_from_any_worker_survive_a_takeover(new_cluster):
    def command(*arguments):
        return streamhmm(*arguments, "--config", cluster.file)

    with Webhook() as hook:
        settings = {"partitions": 4, "lease": "1s"}
        cluster = new_cluster(ROOMS, cluster=settings, notify=[to(hook)])
        cluster.create()
        workers = [cluster.new_worker().start() for _ in range(2)]
        wait_until(lambda: all(len(held(w)) == 2 and w.ready for w in workers))
        publish(cluster.url, [(f"room/{n}/t", value) for n in range(12) for value in (4, 12)])
        wait_until(lambda: len(command("alerts", "list").records) == 12)
        survivor, doomed = workers
        layout = Layout.of(load_config(cluster.file))
        for worker in workers:
            assert {layout.partition_of(name) for name in newest(worker)} == set(held(worker))

        first, second, third, *_ = newest(doomed)
        [alert] = api(doomed, f"alerts?stream={first}")["alerts"]
        assert survivor.post("alerts/ack", {"id": alert["id"]})[0] == 200
        assert survivor.post("streams/delete", {"stream": second})[0] == 200
        assert survivor.post("streams/delete", {"stream": second})[0] == 404
        moved = next(
            f"room/x{n}" for n in range(99) if layout.partition_of(f"room/x{n}") in held(survivor)
        )
        assert command("streams", "rename", third, moved).status == 0
        assert command("mute", "room/#", "--for", "1h").status == 0
        doomed.kill()

        assert command("streams", "reset", moved).status == 0  # it waits for every partition
        assert api(survivor, f"alerts?stream={first}")["alerts"][0]["acknowledged"]
        assert not {second, third} & newest(survivor).keys()
        assert newest(survivor)[moved]["seq"] == 2
        assert len(command("alerts", "mutes").records) == 1
        told = "".join(message["message"] for message in hook.messages)
        assert told.count(f"{first}: too warm, critical") == 1
