import csv
import zipfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhmm.formats.files.reader import Selection, read_table
from streamhmm.formats.files.writer import TABLE_SUFFIXES, replacing, write_table

every_format = pytest.mark.parametrize("suffix", sorted(TABLE_SUFFIXES))
names = st.text("ab01=+-@',;\"ü \n", min_size=1, max_size=5).filter(lambda s: s == s.strip())
numbers = st.none() | st.floats(-1e300, 1e300, allow_subnormal=False)
moments = st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC))


@every_format
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(st.tuples(moments, names, numbers), min_size=1, max_size=6))
def test_what_is_written_reads_back_the_same(tmp_path_factory, suffix, rows):
    schema = {"ts": pl.Datetime("us", "UTC"), "stream": pl.String, "value": pl.Float64}
    frame = pl.DataFrame(rows, schema, orient="row").sort("ts")
    path = tmp_path_factory.mktemp("written") / f"out{suffix}"
    write_table([frame], path)
    table = read_table(path, Selection())
    assert table.ts.tolist() == frame["ts"].dt.epoch("us").to_list()
    assert table.streams["stream"].to_list() == frame["stream"].to_list()
    precision = 1e-15 if suffix == ".xlsx" else 0
    np.testing.assert_allclose(table.values["value"], frame["value"], rtol=precision)


@every_format
def test_a_single_column_keeps_its_missing_readings(tmp_path, suffix):
    path = tmp_path / f"out [1]{suffix}"
    write_table([pl.DataFrame({"=x": [1.0, None, -2.0]})], path)
    assert read_table(path, Selection()).values["=x"].to_list() == [1, None, -2]


def test_frames_may_differ_in_columns_and_types(tmp_path):
    first = pl.DataFrame({"ts": [datetime(2025, 3, 4, tzinfo=UTC)], "value": [-1.5]})
    write_table(iter([first, pl.DataFrame({"value": ["on"], "n": [2]})]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "ts,value,n\n2025-03-04,-1.5,\n,on,2\n"


@every_format
def test_no_frames_make_an_empty_file(tmp_path, suffix):
    write_table([], tmp_path / f"out{suffix}")
    assert (tmp_path / f"out{suffix}").exists()


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1+1", "@A1", "\t=1"]
    frame = pl.DataFrame({"=name": [*texts, "{=1}"], "n": -1})
    write_table([frame], tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[:-1] == [["'=name", "n"], *([f"'{text}", "-1"] for text in texts)]
    write_table([frame], tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xlsx", "at most 1,048,575 rows"), ("out.doc", ".csv"), ("no/out.csv", "no/out.csv")],
)
def test_what_cannot_be_written_leaves_nothing(tmp_path, name, message):
    with pytest.raises((ValueError, OSError), match=message):
        write_table([pl.select(pl.int_range(2**20))], tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_on_success(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]
