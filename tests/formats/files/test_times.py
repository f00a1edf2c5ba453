from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest


def series(*times):
    return "\n".join(["time,value", *(f'"{time}",{i}' for i, time in enumerate(times))])


def micros(*times):
    return np.array(times, dtype="datetime64[us]").astype(np.int64).tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2025-03-14T10:15:02.118734551Z", "2025-03-14T10:15:02.118734"),
        ("2025-03-14T11:15:02+01:00", "2025-03-14T10:15:02"),
        ("2025-03-14 05:15:02 -0500", "2025-03-14T10:15:02"),
        ("2025-03-14 10:15:02 UTC", "2025-03-14T10:15:02"),
        ("2025/3/14 9:15", "2025-03-14T09:15"),
        ("2025-03", "2025-03-01"),
        ("03.04.2025", "2025-04-03"),
        ("14/03/25", "2025-03-14"),
        ("3/14/2025 1:15:02 PM", "2025-03-14T13:15:02"),
        ("14-Mar-25", "2025-03-14"),
        ("March 14, 2025", "2025-03-14"),
        ("20250314", "2025-03-14"),
        ("1906", "1906-01-01"),
        ("45730.5", "2025-03-14T12:00"),
        ("1741083302.41", "2025-03-04T10:15:02.41"),
        ("1741083302118", "2025-03-04T10:15:02.118"),
        ("1741083302118734", "2025-03-04T10:15:02.118734"),
        ("1741083302118734999", "2025-03-04T10:15:02.118734"),
    ],
)
def test_forms_of_time(read, written, meant):
    assert read(series(written)).ts.tolist() == micros(meant)


def test_forms_may_mix_and_the_zone_applies_only_where_none_is_named(read):
    text = series("2025-03-14", " 2025-03-14 02:00", "2025-03-14T02:00:00Z", "15/03/25")
    assert read(text, timezone="Europe/Berlin").ts.tolist() == micros(
        "2025-03-13T23", "2025-03-14T01", "2025-03-14T02", "2025-03-14T23"
    )


def test_a_date_and_a_time_of_day_are_joined(read):
    table = read("Date;Time;kW\n14/03/2025;10:00;1\n14/03/2025;10:30;2\n")
    assert table.ts.tolist() == micros("2025-03-14T10:00", "2025-03-14T10:30")


def test_large_numbers_are_times_only_under_a_fitting_name(read):
    assert read("last_seen,kW\n1741083302,1\n").ts is not None
    assert read("bytes,value\n1741083302,1\n").ts is None


def test_the_order_of_day_and_month_is_never_guessed(read):
    text = series("03/04/2025", "04/04/2025")
    with pytest.raises(ValueError, match=r"row 1, .*'03/04/2025'.*--day-first or --month-first"):
        read(text)
    assert read(text, day_first=True).ts[0] == micros("2025-04-03")[0]
    assert read(text, day_first=False).ts[0] == micros("2025-03-04")[0]


@pytest.mark.parametrize(
    "times",
    [
        ["2025-03-01", "2025-02-30"],
        ["2025-03-01", "soon"],
        ["2025-03-01", ""],
        ["13/03/2025", "03/13/2025"],
        ["1741083302", "inf"],
    ],
)
def test_a_bad_time_names_its_row(read, times):
    with pytest.raises(ValueError, match="row 2, column 'time'"):
        read(series(*times, times[0]))


def test_rows_are_sorted_stably_and_a_newest_first_file_is_reversed(read):
    assert read(series(1, 3, 2, 2, 4)).row.tolist() == [1, 3, 4, 2, 5]
    assert read(series(3, 2, 2, 1)).row.tolist() == [4, 3, 2, 1]


def test_since_is_in_the_files_zone_and_keeps_row_numbers(read):
    text = series("2025-03-01", "2025-03-02", "2025-03-03")
    assert read(text, since="2025-03-02", timezone="Asia/Tokyo").row.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("text", "selection", "message"),
    [
        (series(1), {"since": "2030-01-01"}, "every row is before --since"),
        (series(1), {"since": "yesterday"}, "--since: 'yesterday'"),
        ("1\n2\n", {"since": "2030-01-01"}, "--time"),
        (series(1), {"timezone": "Mars/Olympus"}, "--timezone"),
    ],
)
def test_mistaken_flags(read, text, selection, message):
    with pytest.raises(ValueError, match=message):
        read(text, **selection)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_repeated_hour_is_told_apart_in_each_stream(read, minutes, direction):
    start = datetime(2025, 10, 25, 22, tzinfo=UTC)
    moments = [start + timedelta(minutes=minutes * step) for step in range(30)]
    walls = [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%F %T}" for moment in moments]
    rows = [f"{wall},{ward},1" for ward in "ab" for wall in walls[::direction]]
    table = read("\n".join(["time,ward,value", *rows]), stream=["ward"], timezone="Europe/Berlin")
    assert table.ts.tolist() == [moment.timestamp() * 1e6 for moment in moments for _ in "ab"]


def test_the_skipped_hour_keeps_its_place(read):
    text = series("2025-03-30 01:50", "2025-03-30 02:20", "2025-03-30 03:10")
    assert read(text, timezone="Europe/Berlin").ts.tolist() == micros(
        "2025-03-30T00:50", "2025-03-30T01:00", "2025-03-30T01:10"
    )


@pytest.mark.parametrize("zone", ["", "Z"])
def test_fractions_of_a_second_may_differ_in_length(read, zone):
    times = [f"2025-03-14T10:15:0{end}" for end in ("1.120", "2.123456", "3.5", "4", "5.1234")]
    assert read(series(*(time + zone for time in times))).ts.tolist() == micros(*times)
