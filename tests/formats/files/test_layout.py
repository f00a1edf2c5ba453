import pytest

CLEAN = "date,beds\n2025-03-01,1.5\n2025-03-02,NA\n2025-03-13,1200\n"
SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Beds, by day\n\n" + CLEAN,
    "padded title": "Beds,\n,\n" + CLEAN,
    "export details": "Exported,2025-04-01\nRows,3\nSource,ward\n\n" + CLEAN,
    "units": CLEAN.replace("beds\n", "beds\n,[count]\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "no header": CLEAN.removeprefix("date,beds\n"),
    "title and no header": CLEAN.replace("date,beds", "Beds"),
    "index": ",date,beds\n0,2025-03-01,1.5\n1,2025-03-02,\n2,2025-03-13,1200\n",
    "day first": "date,beds\n01/03/2025,1.5\n02/03/2025,NA\n13/03/2025,1200\n",
    "totals": CLEAN + "Total,1201.5\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, text):
    table = read(text)
    assert table.values.rows() == [(1.5,), (None,), (1200,)]
    assert (table.ts // 86_400_000_000).tolist() == [20148, 20149, 20160]
    assert table.row.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "selection", "expected"),
    [
        ("umbrella\nnone\nnone\n", {}, ["umbrella", "none", "none"]),
        ("umbrella\n" + "none\n" * 30, {}, ["umbrella"] + ["none"] * 30),
        ("value\numbrella\nnone\n", {}, ["umbrella", "none"]),
        ("sky\nsun\nrain\n", {"value": ["Sky"]}, ["sun", "rain"]),
        ("sky\nsun\nrain\n", {"symbols": ["sun", "rain"]}, ["sun", "rain"]),
        ("sky\n" + "sun\nrain\n" * 15, {}, ["sun", "rain"] * 15),
        ("fog\n" + "sun\nrain\n" * 15, {"value": ["1"]}, ["fog"] + ["sun", "rain"] * 15),
        ("x\n1\n2\n", {"symbols": ["x", "1", "2"]}, ["x", "1", "2"]),
        ("NA\n1\n2\n", {}, [None, 1, 2]),
        ('level\n1\n""\n\n2\n', {}, [1, None, 2]),
        ("level\n1,5\n2,5\n", {}, [1.5, 2.5]),
        ("1,5\n2\n", {}, [1.5, 2]),
        ("1,5\n2,5\n", {"decimal": ","}, [1.5, 2.5]),
        ("1,5\n2,5\n", {"value": ["2"]}, [5, 5]),
        ("level\n" + "NA\n" * 300 + "7\n", {}, [None] * 300 + [7]),
        ("7", {}, [7]),
    ],
)
def test_a_list_loses_its_first_line_only_if_that_is_a_name(read, text, selection, expected):
    table = read(text, **selection)
    assert table.values.to_series().to_list() == expected
    assert table.ts is None


def test_a_row_that_is_blank_only_in_the_value_is_a_missing_reading(read):
    table = read("a,b\n1,2\n,3\n,\n4,5\n", value=["a"])
    assert table.values["a"].to_list() == [1, None, 4]


def test_a_quoted_cell_may_span_lines(read):
    table = read('"beds\nin use",remark\n1,"a\nb"\n2,c\n3,d\n', value=["beds\nin use"])
    assert table.values.rows() == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("date,value\n", "no data rows"),
        ("date,value\n2025-03-01,1\n2025-03-02,1,5\n", "row 2 has more than 2"),
        ('id,value\na,1\n"b,2\nc,3\n', "line 3 has a quote"),
        ("ward,value\nSüd,1\n".encode("latin-1"), "line 2 is not UTF-8"),
        ("ward,value\na,1\n".encode("utf-16"), "line 1 is not UTF-8"),
        (b"PAR1 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("1,5\n2,5\n", "--decimal ,"),
        ("ward,beds\na,oops\na,1\na,2\n", "row 1, column 'beds': 'oops'"),
        ("2025-03-01,oops\n2025-03-02,1\n2025-03-03,1\n", "row 1, column '2': 'oops'"),
    ],
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=rf"in \[1\].csv: .*{message}"):
        read(content)
