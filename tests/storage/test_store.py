import shutil

import numpy as np
import pytest

from streamhmm.engine.entries import Expired, Observed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.archive import CHUNK_ROWS
from streamhmm.storage.journal import KEPT_REFITS, Commit, Refit
from streamhmm.storage.store import Store
from tests.service.feeds import history
from tests.storage.stores import checkpoint, recover


def enter(durable, entry):
    durable.enter(Commit(0, entry))


def observed(row, values):
    size = len(values)
    times, flags = np.zeros(size, np.int64), np.zeros(size, np.uint8)
    return Observed(
        Observations(np.full(size, row), times, flags, np.c_[values] * 1.0).to_bytes(), 1
    )


def test_the_files_stop_growing(directory):
    sizes = []
    for _ in range(12):
        with Store(directory, own=True) as store:
            durable = DurableEngine(store, OutputSettings())
            enter(durable, observed(durable.engine.tables.rows["ward/a"], [4] * 2000))
            checkpoint(store, keep=5000)
        sizes.append(sum(file.stat().st_size for file in directory.iterdir()))
    assert sizes[-1] < 1.1 * sizes[5]
    assert 5000 <= len(history(directory, "ward/a")) <= 5000 + CHUNK_ROWS


def test_writes_that_landed_though_they_reported_failure_can_be_repeated(directory):
    with Store(directory, own=True) as store:
        durable = DurableEngine(store, OutputSettings())
        entry = observed(durable.engine.tables.rows["ward/a"], [7])
        store.journal.append(durable.position + 1, Commit(0, entry))
        enter(durable, entry)
        durable.begin_checkpoint(100)()
        durable.begin_checkpoint(100)()
    assert history(directory, "ward/a") == [4, 400, 12, 7]


def test_expiry_drops_a_streams_history_and_models(directory):
    with Store(directory, own=True) as store:
        durable = DurableEngine(store, OutputSettings())
        assert store.journal.refits("tank")
        enter(durable, Expired([durable.engine.tables.rows[name] for name in ("tank", "ward/a")]))
        checkpoint(store)
        assert store.journal.refits("tank") == [] != store.journal.refits("ward/+")
        streams = store.archive.connection.execute("SELECT DISTINCT stream FROM history")
        assert streams.fetchall() == [("weather/a",)]
    assert list(recover(directory)) == ["weather/a"]


def test_failed_refits_do_not_push_out_a_models_versions(directory):
    with Store(directory, own=True) as store:
        for at in range(2 * KEPT_REFITS):
            store.journal.note(Refit("tank", at, "failed", ""))
        outcomes = [refit.outcome for refit in store.journal.refits("tank")]
    assert outcomes == ["accepted", *["failed"] * KEPT_REFITS]


def test_the_client_id_follows_a_move_but_not_a_copy(directory, tmp_path):
    def client_id(place):
        with Store(place, own=True) as store:
            return store.journal.worker_id()

    original = client_id(directory)
    assert client_id(shutil.copytree(directory, tmp_path / "copy")) != original
    assert client_id(directory.rename(tmp_path / "moved")) == original
    assert client_id(tmp_path / "new") != original


def test_a_backup_overwrites_nothing(directory):
    with Store(directory) as store, pytest.raises(ValueError, match="not empty"):
        store.back_up(directory)
