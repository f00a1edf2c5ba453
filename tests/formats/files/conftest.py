import pytest

from streamhmm.formats.files.reader import Selection, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it with the given selection."""

    def read(content, **selection):
        path = tmp_path / "in [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Selection(**selection))

    return read
