import numpy as np
import pytest

from streamhmm.formats.files.reader import Selection, read_table


@pytest.mark.parametrize(
    ("name", "value", "rows", "streams", "first"),
    [
        ("icu_germany.csv", ["intensivbetten_belegt"], 37_552, 16, 16),
        ("flu_admissions_us.csv", [], 12_190, 53, 1),
        ("freezer_power.csv", ["2"], 69_246, 0, 0),
        ("earthquakes.txt", [], 107, 0, 13),
        ("fedfunds.csv", [], 226, 0, 1.03),
        ("fedfunds_stata.csv", ["const_p1"], 226, 0, 0.7376958),
        ("skab/0.csv", ["Voltage"], 1147, 0, 233.062),
        ("skab/1.csv", ["Voltage"], 1145, 0, 244.091),
        ("skab/2.csv", ["Voltage"], 1075, 0, 231.276),
    ],
)
def test_published_files_need_at_most_a_value(data_dir, name, value, rows, streams, first):
    table = read_table(data_dir / name, Selection(value=value))
    assert len(table.row) == rows
    assert table.streams.unique().height == streams
    assert table.values[int(table.row.argmin()), 0] == first
    assert table.ts is None or (np.diff(table.ts) >= 0).all()


def test_the_numenta_series_need_no_flags(data_dir):
    paths = sorted(data_dir.glob("nab/*/*.csv"))
    assert paths
    for path in paths:
        table = read_table(path, Selection())
        assert (
            len(table.ts) == table.values["value"].count() == len(path.read_text().splitlines()) - 1
        )
