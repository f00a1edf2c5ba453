import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from streamhmm.formats.files.reader import Selection, read_table


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return content.getvalue()


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"value": 1}\n')))
    assert read_table("-", Selection()).values.item() == 1


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(tmp_path / "absent.csv", Selection())


def test_json_lines_keep_missing_readings_and_mixed_types(read):
    table = read(
        '\ufeff{"ts": null, "value": 1, "state": "a"}\n\n{"value": null}\n'
        '{"value": "2.5"}\n{"value": NaN}\n{"value": "unavailable"}\n',
        labels="state",
    )
    assert table.values["value"].to_list() == [1, None, 2.5, None, None]
    assert table.labels[0] == "a"
    assert table.ts is None


@pytest.mark.parametrize("value", [[], ["value"], ["x", "y"], ["value.x", "value.y"]])
def test_an_object_is_a_vector_even_if_a_feature_comes_late(read, value):
    text = '{"value": {"x": 1}}\n' * 300 + '{"value": null}\n{"value": {"x": 2, "y": 3}}\n'
    table = read(text, value=value)
    assert table.values.tail(2).to_dict(as_series=False) == {"x": [None, 2], "y": [None, 3]}


def test_nested_fields(read):
    table = read('{"a": {"b": 1, "c": 2}, "ts": 1741083302}\n', value=["a.c"])
    assert table.values["a.c"].item() == 2
    assert table.ts.tolist() == [1741083302_000000]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"value": 1}\n{"value": \n', "row 2: .* not one JSON object"),
        ('{"value": 1}\n7\n', "row 2: .* not one JSON object"),
        ("[1, 2]\n", "row 1: .* not one JSON object"),
        ('{"value": 1}\n{"value": true}\n', "row 2, column 'value'"),
        ('{"value": 1}\n{"value": {"x": 1}}\n', "others a vector"),
        ('{"value": {"x": 1}}\n{"value": "on"}\n', "others a vector"),
        ('{"value": [1, 2]}\n', "row 1, column 'value'"),
        ("{}\n", "no columns"),
    ],
)
def test_broken_json_lines(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_parquet(read):
    content = io.BytesIO()
    columns = {"day": [date(1970, 1, 3), date(1970, 1, 2)], "ward": [7, 8], "tags": [[1], []]}
    pl.DataFrame({**columns, "beds": [0.1, float("nan")]}).write_parquet(content)
    table = read(content.getvalue(), stream=["ward"], timezone="Europe/Berlin")
    assert table.ts.tolist() == [23 * 3600e6, 47 * 3600e6]
    assert table.streams["ward"].to_list() == ["8", "7"]
    assert table.values["beds"].to_list() == [None, 0.1]


def test_xlsx_keeps_every_digit_under_a_title(read):
    rows = [["Beds"], [], ["day", "ward", "value"], [datetime(1970, 1, 2), "01", 1.5e-12], []]
    rows.append([datetime(1970, 1, 3), 2, "NA"])
    table = read(workbook(Empty=[], About=[["Counted at noon"]], Data=rows), stream=["ward"])
    assert table.values["value"].to_list() == [1.5e-12, None]
    assert table.streams["ward"].to_list() == ["01", "2"]
    assert table.ts.tolist() == [86_400e6, 172_800e6]


def test_several_sheets_need_the_flag(read):
    content = workbook(North=[[1]], South=[[2]])
    assert read(content, sheet="south").values.item() == 2
    for sheet in (None, "East"):
        with pytest.raises(ValueError, match="--sheet: North, South"):
            read(content, sheet=sheet)
