"""A damaged store is named, and never taken for an empty or an older one."""

import random
import shutil

import pytest

from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit
from streamhmm.storage.store import Store
from tests.service.kills import sql
from tests.storage.stores import checkpoint, recover

either_file = pytest.mark.parametrize("name", ["journal.db", "state.db"])


@either_file
@pytest.mark.parametrize("left", [None, b"", b"not a database" * 99], ids=["gone", "empty", "text"])
def test_a_lost_file_is_not_made_afresh(directory, name, left):
    file = directory / name
    file.unlink() if left is None else file.write_bytes(left)
    with pytest.raises(DamagedStore, match=name):
        recover(directory)
    assert (file.read_bytes() if file.exists() else None) == left


@either_file
def test_a_changed_byte_is_harmless_or_reported(directory, name):
    originals = {file: file.read_bytes() for file in directory.glob("*.db")}
    expected, original, reported = recover(directory), originals[directory / name], 0
    used = [place for place, byte in enumerate(original) if byte]
    for place in random.Random(0).sample(used, 60):
        for file in directory.glob("*.db-*"):
            file.unlink()
        for file, content in originals.items():
            file.write_bytes(content)
        damaged = bytearray(original)
        damaged[place] ^= 0x14
        (directory / name).write_bytes(damaged)
        try:
            assert recover(directory) == expected
        except StoreError as error:
            assert name in str(error)
            reported += 1
    assert reported


def test_a_gap_in_the_journal_is_reported(directory):
    last = "SELECT max(position) FROM journal"
    sql(directory / "journal.db", f"DELETE FROM journal WHERE position = ({last}) - 1")
    with pytest.raises(DamagedStore, match="has entry"):
        recover(directory)


def test_an_older_checkpoint_is_reported(directory):
    older = (directory / "state.db").read_bytes()
    with Store(directory, own=True) as store:
        checkpoint(store)
    (directory / "state.db").write_bytes(older)
    with pytest.raises(DamagedStore, match="has entry"):
        recover(directory)


@pytest.fixture
def killed(directory, tmp_path):
    """The files of a worker that was killed, with a commit only in the journal's log."""
    with Store(directory, own=True) as store:
        store.journal.append(store.journal.read()[-1][0] + 1, Commit(0))
        return shutil.copytree(directory, tmp_path / "killed")


def test_a_log_without_its_database_is_not_a_fresh_start(killed):
    for file in killed.glob("*.db"):
        file.unlink()
    with pytest.raises(DamagedStore, match=r"journal\.db-wal is there"):
        recover(killed)


def test_a_log_is_not_applied_to_a_backup_restored_under_it(directory, killed, tmp_path):
    with Store(directory) as store:
        store.back_up(tmp_path / "backup")
    shutil.copytree(tmp_path / "backup", killed, dirs_exist_ok=True)
    with pytest.raises(StoreError, match=r"journal\.db-wal is left from before"):
        recover(killed)
    (killed / "journal.db-wal").unlink()
    assert recover(killed) == recover(directory)
