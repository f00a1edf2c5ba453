import pytest

from streamhmm.storage.database import FORMAT
from tests.storage.stores import unpack


@pytest.fixture
def directory(tmp_path):
    """A data directory with a checkpoint, history and a journal."""
    return unpack(FORMAT, tmp_path / "data")
