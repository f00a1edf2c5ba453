import pytest

from streamhmm.engine.entries import Resumed
from streamhmm.storage.journal import Commit
from tests.storage.stores import Unplugged, unpack


@pytest.fixture
def directory(tmp_path):
    """A data directory in the current format, with a checkpoint, history and a journal."""
    with Unplugged(unpack("format-1", tmp_path / "data")) as worker:
        for _ in range(3):
            worker.durable.enter(Commit(0, Resumed()))
    return tmp_path / "data"
