"""The data directory of a running worker."""

import shutil

from tests.brokers import Listener, publish
from tests.commands import streamhmm
from tests.service.feeds import WARDS, history


def test_a_second_worker_needs_a_directory_of_its_own_and_gets_its_own_id(mosquitto, new_worker):
    first, second = new_worker(mosquitto, WARDS).start(), new_worker(mosquitto, WARDS)
    own, second.data_dir = second.data_dir, first.data_dir
    assert f"another worker is using the data directory {first.data_dir}" in second.refusal()

    second.data_dir = shutil.copytree(first.data_dir, own)
    second.start()
    with Listener(mosquitto.url, "streamhmm/status/#") as status:
        assert len({message.topic for message in status.wait_for(2)}) == 2
    publish(mosquitto.url, [("ward/a", 4)])
    for worker in (first, second):
        worker.wait_for_metric("observations_total")
        assert worker.log.count("Subscribed") == 1


def test_backups_under_load_are_whole_and_damage_is_named(mosquitto, new_worker, tmp_path):
    worker = new_worker(mosquitto, WARDS, storage={"checkpoint_every": 50}).start()
    for copy in range(8):
        publish(mosquitto.url, [("ward/a", 500 * copy + n) for n in range(500)])
        applied = worker.wait_until(lambda: worker.metric("observations_total"))
        assert streamhmm("backup", tmp_path / str(copy), "--data-dir", worker.data_dir).status == 0
        held = history(tmp_path / str(copy), "ward/a")
        assert held == list(range(len(held))) and len(held) >= applied

    worker.stop()
    state = worker.data_dir / "state.db"
    state.write_bytes(damaged := state.read_bytes()[:6000])
    assert f"{state} is damaged" in worker.refusal()
    assert state.read_bytes() == damaged
