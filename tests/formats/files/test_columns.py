import pytest


def census(header, *wards):
    rows = [f"2025-03-0{day},{ward},{day}.5" for ward in wards for day in (1, 2, 3)]
    return "\n".join([header, *rows])


def test_columns_take_the_callers_spelling_and_order(read):
    table = read(
        "A,b,^c$,Holiday,Mode\n1,2,3,TRUE,01\n4,5,6,false,NA\n",
        value=["^c$", "a"],
        extras=["holiday", "b"],
        labels="mode",
    )
    assert table.values.to_dict(as_series=False) == {"^c$": [3, 6], "a": [1, 4]}
    assert table.extras.to_dict(as_series=False) == {"holiday": [1, 0], "b": [2, 5]}
    assert table.labels.to_list() == ["01", None]


def test_the_only_column_of_words_is_the_value(read):
    assert read("date,door\n2025-03-01,open\n2025-03-02,none\n").values["door"][1] == "none"


def test_known_symbols_point_to_their_column(read):
    table = read("day,sky,who\n1,sun,a\n2,rain,b\n", symbols=["sun", "rain"])
    assert table.values.columns == ["sky"]


@pytest.mark.parametrize(
    ("text", "selection", "message"),
    [
        ("a,b\n1,2\n", {}, "--value: 'a', 'b'"),
        ("day,sky\n1,sun\n2,rain\n", {}, "--value: 'day', 'sky'"),
        ("a,b\n1,2\n", {"value": ["c"]}, "no column 'c'; the columns are 'a', 'b'"),
        ("a,a\n1,2\n", {"value": ["a"]}, "'a 1', 'a 2'"),
        ("ab,AB\n1,2\n", {"value": ["Ab"]}, "any of 'ab', 'AB'"),
        ("1;2\n3;4\n", {"value": ["3"]}, "columns are 1 to 2"),
        ("a,b,value\n2025-03-01,2025-03-02,1\n", {}, "--time: 'a', 'b'"),
        ("ward,value\na,1\n,2\n", {"stream": ["ward"]}, "row 2, column 'ward'"),
        (census("date,id,name,value", "x,a", "y,b"), {}, "--stream: 'id', 'name'"),
        (census("date,land,ward,value", "x,a", "x,b", "y,a", "y,b"), {}, "--stream: 'land', 'w"),
        (census("date,ward,value", "1", "2"), {}, "--stream: 'ward'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_choices(read, text, selection, message):
    with pytest.raises(ValueError, match=message):
        read(text, **selection)


def test_the_column_that_explains_repeated_times_names_the_streams(read):
    table = read(census("date,id,ward,value", "1,a", "2,b"))
    assert table.streams.to_dict(as_series=False) == {"ward": ["a", "b"] * 3}
    assert table.row.tolist() == [1, 4, 2, 5, 3, 6]
    assert "streams: column 'ward', as times repeat" in table.notes


def test_stream_names_stay_as_written(read):
    table = read(census("date,Land,Ward,value", "01,NA", "02,NA"), stream=["ward", "land"])
    assert table.streams.row(0, named=True) == {"ward": "NA", "land": "01"}


def test_a_column_named_stream_needs_no_flag(read):
    assert read("Stream,x\n1,5\n2,6\n").streams["stream"].to_list() == ["1", "2"]


def test_an_empty_stream_flag_means_one_stream(read):
    assert read(census("date,ward,value", "a", "b"), stream=[""]).streams.width == 0


def test_a_stream_that_holds_several_is_refused(read):
    text = census("date,land,ward,value", "x,a", "x,b")
    with pytest.raises(ValueError, match="again for 'ward'"):
        read(text, stream=["land"])
    assert read(text, stream=["land", ""]).streams.columns == ["land"]


def in_turn(name, cells):
    rows = [f"2025-03-01 10:{i // 60:02}:{i % 60:02},{cell},{i}" for i, cell in enumerate(cells)]
    return "\n".join([f"time,{name},value", *rows])


def test_streams_that_share_no_times_are_not_merged(read):
    assert read(in_turn("sensor", "a" * 300 + "bb")).streams["sensor"].n_unique() == 2
    assert read("ward,value\na,1\nb,2\na,3\nb,4\n").streams.columns == ["ward"]
    for name, cells in [
        ("what", "ab" * 9),
        ("what", "aaaaaaaab" * 9),
        ("what", "aaaabbbb"),
        ("device_id", "12" * 9),
    ]:
        with pytest.raises(ValueError, match=f"--stream: '{name}'"):
            read(in_turn(name, cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [("sky", "a" * 9 + "b" * 9 + "a" * 9), ("status", "ab" * 9), ("day", ["Mon", "Tue"] * 9)],
)
def test_words_that_describe_readings_name_no_streams(read, name, cells):
    assert read(in_turn(name, cells)).streams.width == 0


def test_a_measurement_does_not_explain_repeated_times(read):
    rows = [f"2025-03-01 10:00:{i // 2:02},{i},{i * 7}" for i in range(40)]
    assert read("\n".join(["time,value,other", *rows])).streams.width == 0
