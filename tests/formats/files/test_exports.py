"""Made-up files in the shapes that other programs write."""

import gzip

import pytest

DAY = 86_400_000_000
TWO = {"a": [(1, 1.5), (2, 2.5)], "b": [(1, 3), (2, 4)]}
ONE = {"": TWO["a"]}
INFLUX = """#group,false,false,true,true,false,false,true,true{0}
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string
#default,_result,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement{1}
,,0,1970-01-01T00:00:00Z,1970-01-09T00:00:00Z,1970-01-02T00:00:00Z,{2}
,,0,1970-01-01T00:00:00Z,1970-01-09T00:00:00Z,1970-01-03T00:00:00Z,{3}

"""
TABLES = INFLUX.format("", "", "1.5,t,air", "2.5,t,air") + INFLUX.format(
    ",true", ",room", "open,door,air,hall", "shut,door,air,hall"
)
MIXED = {"air/t": [(1, "1.5"), (2, "2.5")], "air/hall/door": [(1, "open"), (2, "shut")]}
PLAIN = "date,value\n1970-01-02,1.5\n1970-01-03,2.5\n"
EXPORTS = {
    "Home Assistant": (
        "entity_id,state,last_changed\nsensor.t,1.5,1970-01-02T00:00:00.000Z\n"
        "sensor.t,unavailable,1970-01-04T00:00:00.000Z\nlight.x,on,1970-01-03T00:00:00.000Z\n"
        "light.x,off,1970-01-05T00:00:00.000Z\n",
        {},
        {"sensor.t": [(1, "1.5"), (3, None)], "light.x": [(2, "on"), (4, "off")]},
    ),
    "Grafana, for Excel": (
        '\ufeffsep=;\r\n"Series";"Time";"Value"\r\n"a";"1970-01-02";1.5\r\n"a";"1970-01-03";2.5\r\n'
        '"b";"1970-01-02";3\r\n"b";"1970-01-03";4\r\n',
        {},
        TWO,
    ),
    "Grafana, joined by time": (
        'sep=,\n"Time","a","b"\n1970-01-02 00:00:00,1.5,undefined\n1970-01-03 00:00:00,,4\n',
        {"wide": True},
        {"a": [(1, 1.5)], "b": [(2, 4)]},
    ),
    "InfluxDB, annotated": (TABLES.replace("\n", "\r\n"), {}, MIXED),
    "InfluxDB, bare": ("\n".join(x for x in TABLES.split("\n") if "#" not in x), {}, MIXED),
    "InfluxDB 1": (
        "name,tags,time,mean\nm,a,1970-01-02,1.5\nm,a,1970-01-03,2.5\n"
        "name,tags,time,mean\nm,b,1970-01-02,3\nm,b,1970-01-03,4\n",
        {},
        TWO,
    ),
    "R": ('"date" "beds"\n"1" 1970-01-02 1.5\n"2" 1970-01-03 2.5\n', {}, ONE),
    "R, times": ('"at" "x"\n"1" 1970-01-02 00:00:00 1.5\n"2" 1970-01-03 00:00:00 2.5\n', {}, ONE),
    "R, commas": ('"date","beds"\n"1","1970-01-02",1.5\n"2","1970-01-03",2.5\n', {}, ONE),
    "R, tabs": ("date\tbeds\n1\t1970-01-02\t1.5\n2\t1970-01-03\t2.5\n", {}, ONE),
    "R, no quotes": ("date beds\n1 1970-01-02 1.5\n2 1970-01-03 2.5\n", {}, ONE),
    "R, dates for names": ('"beds"\n"1970-01-02" 1.5\n"1970-01-03" 2.5\n', {}, ONE),
    "a column each": ("day,a,b\n1970-01-02,1.5,3\n1970-01-03,2.5,4\n", {"wide": True}, TWO),
    "chosen columns": (
        "day,a,b,c\n1970-01-02,1.5,on,0\n1970-01-03,2.5,off,0\n",
        {"wide": True, "value": ["a", "b"]},
        {"a": [(1, "1.5"), (2, "2.5")], "b": [(1, "on"), (2, "off")]},
    ),
    "a row each": (
        "Beds\n\nregion,hospital,1970-01-02,1970-01-03\nx,a,1.5,2.5\nx,b,3,4\nTotal,,4.5,6.5\n",
        {},
        TWO,
    ),
    "a column a year": ("land,1970,1971,1972\na,1,2,3\n", {}, {"a": [(0, 1), (365, 2), (730, 3)]}),
    "a column a month": ("ward,Jan-70,Feb-70\na,1,2\nSource: us,,\n", {}, {"a": [(0, 1), (31, 2)]}),
    "units that are numbers": (
        "date,n,value\n-,1,%\n1970-01-02,1,1.5\n1970-01-03,1,2.5\n",
        {},
        ONE,
    ),
    "units": ("date,w,value\n,,-\n1970-01-02,x,1.5\n1970-01-03,x,2.5\n", {}, ONE),
    "a mark each": ("day;a;b\n1970-01-02;1,5;3.0\n1970-01-03;2,5;4.0\n", {"wide": True}, TWO),
    "gzip": (gzip.compress(PLAIN.encode()), {}, ONE),
    "UTF-16": (PLAIN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}, ONE),
    "Windows-1252": (
        "Tag;stream;°C\n02.01.1970;Süd;1,5\n".encode("cp1252"),
        {"encoding": "windows-1252"},
        {"Süd": [(1, 1.5)]},
    ),
}


@pytest.mark.parametrize(("content", "selection", "expected"), EXPORTS.values(), ids=EXPORTS)
def test_each_series_has_its_own_readings(read, content, selection, expected):
    table, found = read(content, **selection), {}
    keys = table.streams.rows() or [()] * len(table.row)
    for key, ts, value in zip(keys, table.ts, table.values.to_series(), strict=True):
        found.setdefault("/".join(key), []).append((ts / DAY, value))
    assert found == expected


def test_r_names_the_rows_of_a_single_column_too(read):
    assert read('"x"\n"1" 3.5\n"2" 4\n').values.to_dict(as_series=False) == {"x": [3.5, 4]}


def test_a_wide_table_keeps_its_row_numbers(read):
    assert read("day,a,b\n1970-01-03,1,2\n1970-01-02,3,4\n", wide=True).row.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("content", "selection", "message"),
    [
        (PLAIN.encode("utf-16-le"), {}, "--encoding utf-16"),
        (PLAIN, {"encoding": "klingon"}, "--encoding klingon is not"),
        ("ü".encode("cp1252"), {"encoding": "ascii"}, "not ascii text"),
        (gzip.compress(PLAIN.encode())[:-9], {}, "cut short"),
        (PLAIN.replace(".", ","), {}, "needs quotes"),
        ("day,a,b\n1970-01-02,1,2\n", {}, "--wide"),
        ("stream,value\na,1\na,oops\na,2\nb,on\n", {}, "row 2, column 'value': 'oops'"),
    ],
)
def test_a_refusal_names_the_cause(read, content, selection, message):
    with pytest.raises(ValueError, match=message):
        read(content, **selection)
