import polars as pl
import pytest


def column(*cells, separator=","):
    return "\n".join([f"ward{separator}value", *(f'a{separator}"{cell}"' for cell in cells)])


def test_missing_words(read):
    words = ["", "NA", "n/a", "NaN", "null", "#N/A", "unavailable", "Unknown", "None", "-"]
    assert read(column(*words, 1)).values["value"].to_list() == [None] * 10 + [1]
    assert read(column(*words, "on")).values["value"].to_list() == [None] * 8 + ["None", "-", "on"]


def test_known_symbols_may_look_missing_or_numeric(read):
    table = read(column("01", "unknown", "NA"), symbols=["01", "unknown"])
    assert table.values["value"].to_list() == ["01", "unknown", None]


def test_a_column_with_no_readings_is_numeric(read):
    assert read(column("NA", "NA")).values.dtypes == [pl.Float64]


@pytest.mark.parametrize(
    ("cells", "separator", "decimal", "expected"),
    [
        (["+1", "1e3", ".5", "−2", " 3 "], ",", None, [1, 1000, 0.5, -2, 3]),
        (["1.234"], ",", None, [1.234]),
        (["1,234"], ";", None, [1.234]),
        (["1,234", "2.5"], ",", None, [1234, 2.5]),
        (["1.234", "2,5"], ";", None, [1234, 2.5]),
        (["1.234", "2.5"], ";", None, [1.234, 2.5]),
        (["1\xa0234,5", "NA"], ";", None, [1234.5, None]),
        (["1.234"], ";", ",", [1234]),
        (["1,234"], ",", ".", [1234]),
    ],
)
def test_numbers_as_written(read, cells, separator, decimal, expected):
    table = read(column(*cells, separator=separator), decimal=decimal)
    assert table.values["value"].to_list() == expected


def test_other_columns_settle_the_decimal_mark(read):
    assert read("value;b\n1.234;0.5\n").values.item() == 1.234
    assert read("value;b\n1.234;0,5\n").values.item() == 1234


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1.234", ";")])
def test_a_mark_that_could_be_either_asks_for_the_flag(read, cell, separator):
    with pytest.raises(ValueError, match=r"row 2, column 'value'.*--decimal"):
        read(column(7, cell, separator=separator))


@pytest.mark.parametrize("cell", ["oops", "inf", "-Infinity", "1e999", "<5", "1,5", "1 2"])
def test_a_stray_cell_among_numbers_is_refused(read, cell):
    with pytest.raises(ValueError, match=f"row 301, column 'value': '{cell}'"):
        read(column(*[1.5] * 300, cell, 2))


@pytest.mark.parametrize("cells", [["21 or so", "22 or so"], ["error"] * 9 + ["1", "2"]])
def test_numbers_gone_wrong_never_become_symbols(read, cells):
    with pytest.raises(ValueError, match=r"row 1, .* is not a number"):
        read(column(*cells))
