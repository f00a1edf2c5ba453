"""Numbers, lists and names as devices write them."""

import polars as pl
import pytest

from streamhmm.base.topics import matches
from streamhmm.engine.settings import Limits
from streamhmm.formats.decoder import Decoder
from streamhmm.formats.files.values import DecimalMark, parse_numbers
from tests.engines import Bench

NFC, NFD = "caf\xe9", "cafe\u0301"
WRITTEN = {
    **{"20.6 °C": 20.6, "20,6°C": 20.6, "21,5": 21.5, "0,234": 0.234, "−3 dBm": -3, "45%": 45},
    **{"1.234,5 kWh": 1234.5, "1,234.5": 1234.5, "1\xa0013 hPa": 1013, "1,234,567": 1234567},
    **{"12 µg/m³": 12, "3 m3": 3, "9.8 m/s2": 9.8, "-$5.20": -5.2, "230V": 230, "1e3 lx": 1000},
    **{"21.5\0": 21.5, " 0021.5 \r\n\0\0": 21.5, "55 %RH": 55, "4 L/min": 4, "410ppm": 410},
}


def streams(records):
    return [(record["stream"], record["value"]) for record in records]


@pytest.mark.parametrize(("text", "value"), WRITTEN.items(), ids=ascii)
def test_a_number_is_the_same_in_a_payload_a_field_and_a_file(text, value):
    assert streams(Bench().send([text.encode(), {"value": text}])) == [("s", value)] * 2
    cells = pl.Series("v", [text])
    assert parse_numbers(cells, DecimalMark(".", evident=False)).item() == value


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *[(text, "ambiguous") for text in ("1,234", "-12,500 W")],
        *[(text, "categorical") for text in ("<5", "1.2k", "4G", "404 error", "21.5;40", "T=21.5")],
        *[(text, "expected a number") for text in ("0x1F", "1.2.3", "192.168.100.200", "2\x001")],
        ("2026-03-04T10:15:02+00:00", "a time"),
        ("cpu,host=a usage_idle=98.1 1741083302000000000", "line protocol"),
    ],
)
def test_what_looks_like_a_number_is_never_a_symbol_unasked(text, reason):
    bench = Bench()
    assert not bench.send([text.encode()])
    assert reason in bench.problems[0][1]


def test_symbols_may_hold_digits():
    assert len(Bench().send([b"1_single", b"mode2", b"zone 3"])) == 3
    told = Bench({"learn": {"family": "categorical"}})
    assert streams(told.send([b"4G", b"5 V"])) == [("s", "4G"), ("s", "5 V")]


def test_a_change_of_unit_is_refused():
    bench = Bench()
    assert streams(bench.send([b"900 W", b"1.2 kW", b"950W"])) == [("s", 900), ("s", 950)]
    assert "not in W" in bench.problems[0][1]
    with pytest.raises(ValueError, match="not in W"):
        parse_numbers(pl.Series("v", ["900 W", "1.2 kW"]), DecimalMark("."))


@pytest.mark.parametrize("word", ["nan", "-nan", "NAN", "NaN", "None", "inf", "-Infinity"])
def test_a_failed_sensor_costs_no_other_field(word):
    bench = Bench({"value": "power"}, {"value": "temp"}, {"value": "note"})
    records = bench.send([f'{{"power": 1.5, "note": "a nan", "temp": {word}}}\0'.encode()])
    missing = [] if "inf" in word.lower() else [("s/temp", None)]
    assert streams(records) == [("s", 1.5), *missing, ("s/note", "a nan")]


def test_a_list_is_channels_unless_the_feed_runs_over_it():
    payload = {"p": [12, "x", 340], "v": 230}
    assert streams(Bench({"value": "p"}).send([payload])) == [
        ("s/ch1", 12),
        ("s/ch2", "x"),
        ("s/ch3", 340),
    ]
    assert streams(Bench({"value": "p[]"}).send([payload])) == [("s", 12), ("s", 340)]
    assert streams(Bench({"value": ["p", "v"]}).send([payload])) == [
        ("s/ch1", {"p": 12, "v": 230}),
        ("s/ch3", {"p": 340, "v": 230}),
    ]
    bench = Bench({"value": "p"})
    assert not bench.send([{"p": [1] * 100}]) and "[]" in bench.problems[0][1]


@pytest.mark.parametrize("payload", [b"\x08\xe8\x9c\xff\x12\x04", b"\x08\x01\x18\x00"])
def test_sparkplug_is_named(payload):
    bench = Bench()
    assert not bench.send([payload], "spBv1.0/plant/DDATA/edge/pump")
    assert "Sparkplug B, which is not supported" in bench.problems[0][1]


def test_the_encoding_of_an_accent_makes_no_new_stream_or_symbol():
    assert streams(Bench().deliver([(NFD, NFD), (NFC, NFC)])) == [(NFC, NFC)] * 2
    records = Bench({"stream": "id"}).send([{"id": name, "value": 1} for name in (NFD, NFC)])
    assert streams(records) == [(f"s/{NFC}", 1)] * 2


def test_a_stored_stream_keeps_its_spelling():
    bench = Bench()
    bench.decoder = Decoder(bench.feeds, Limits(), matches, held={NFD})
    assert streams(bench.deliver([(NFC, 1), (NFD, 2)])) == [(NFD, 1), (NFD, 2)]
