"""Disks that fill up or fail."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.brokers import publish
from tests.service.feeds import WARDS, assert_filtered, history, retained

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and LD_PRELOAD")


def leave_room(worker, size):
    psutil.Process(worker.process.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


def send(broker, counts):
    publish(broker.url, [("ward/a", count) for count in counts])


def test_a_full_disk_stops_acknowledgements_until_there_is_room(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, {"topic": "tank", "refit": False}).start()
    publish(mosquitto.url, [("tank", 1.5)])
    worker.wait_for_metric("observations_total")

    leave_room(worker, 4096)  # enough for the log
    # Twenty words in a row would make it a stream of symbols; retries must not count as more.
    publish(mosquitto.url, [("tank", json.dumps([{"value": "error"}] * 10))])
    send(mosquitto, [4, 4, 9])
    worker.wait_for_metric("storage_errors_total", 2)
    status, reason = worker.get("/readyz")
    assert status == 503 and "journal.db" in reason
    assert worker.metric("observations_total") == 1
    leave_room(worker, psutil.RLIM_INFINITY)
    worker.wait_until(lambda: worker.ready and worker.metric("messages_total") == 5)
    assert worker.metric("observations_total") == 4
    assert worker.log.count("Acknowledging nothing") == 1

    leave_room(worker, 4096)
    send(mosquitto, [9, 9, 20])
    worker.wait_until(lambda: not worker.ready)
    worker.stop()
    worker.start().wait_for_metric("observations_total", 3)  # so the broker still had them
    worker.stop()
    assert_filtered(retained(mosquitto, 2)["ward/a"], [4, 4, 9, 9, 9, 20])


def test_a_commit_whose_sync_failed_counts_once(mosquitto, new_worker, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    source, library = Path(__file__).with_name("failing_sync.c"), tmp_path / "failing_sync.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    failing = tmp_path / "failing"
    env = {"LD_PRELOAD": str(library), "FAIL_SYNC": str(failing)}
    worker = new_worker(mosquitto, WARDS, env=env).start()

    failing.touch()
    send(mosquitto, [4, 4])
    worker.wait_until(lambda: not worker.ready)
    failing.unlink()
    worker.wait_for_metric("observations_total", 2)

    failing.touch()
    send(mosquitto, [4])
    worker.wait_until(lambda: not worker.ready)
    worker.kill()
    failing.unlink()
    worker.start().wait_for_metric("skipped_total", reason="redelivered")  # it had landed
    worker.stop()
    assert_filtered(retained(mosquitto, 1)["ward/a"], [4, 4, 4])


def test_failed_checkpoints_stop_no_filtering_and_lose_no_history(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, storage={"checkpoint_every": 2}).start()
    with closing(sqlite3.connect(worker.data_dir / "state.db")) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        send(mosquitto, [1, 2])
        worker.wait_for_log("Cannot write a checkpoint")
        send(mosquitto, [3, 4])
        worker.wait_for_metric("observations_total", 4)
    worker.stop()
    assert history(worker.data_dir, "ward/a") == [1, 2, 3, 4]
