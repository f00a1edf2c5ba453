import json

import pytest

from streamhmm.storage.database import FORMAT, StoreError
from tests.service.feeds import history
from tests.service.kills import sql
from tests.storage.stores import recover, unpack


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_store_of_every_format_opens(format, tmp_path):
    """If this fails before the format's release, run `python -m tests.storage.make_fixture`."""
    directory = unpack(format, tmp_path / "data")
    expected, found = json.loads((directory / "expected.json").read_text()), recover(directory)
    assert found.keys() == expected.keys()
    for stream, result in found.items():
        for field in ("seq", "ts", "value", "model", "belief"):
            assert result[field] == pytest.approx(expected[stream][field])
    assert history(directory, "ward/a") == [4, 400, 12]


@pytest.mark.parametrize("name", ["journal.db", "state.db"])
def test_a_newer_format_is_refused_by_name_and_left_alone(directory, name):
    sql(directory / name, f"PRAGMA user_version = {FORMAT + 1}")
    before = (directory / name).read_bytes()
    with pytest.raises(StoreError, match=f"{name} has format {FORMAT + 1}.*upgrade"):
        recover(directory)
    assert (directory / name).read_bytes() == before
