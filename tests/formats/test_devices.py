"""Payloads in the shapes that real systems publish, through any shipped example for them."""

import pytest
import yaml

from streamhmm.formats.proposal import configuration, propose
from streamhmm.formats.survey import survey
from streamhmm.transport.protocol import Delivery
from tests.engines import Bench
from tests.models import ROOT

TS = "2025-03-04T10:15:02Z"
FRIDGE = "zigbee2mqtt/ward 2/fridge"
METRICS = b"""{"metrics": [
    {"fields": {"occupied": 27}, "tags": {"ward": "icu"}, "timestamp": 1741083302},
    {"fields": {"load": 1}, "tags": {"ward": "none"}, "timestamp": 1741083000},
    {"fields": {"occupied": null}, "tags": {"ward": "b"}, "timestamp": 1741083302}]}"""
RTL = b'{"time": "2025-03-04 10:15:02", "id": 173, "temperature_C": 6.3}'
TASMOTA = b'{"Time": "2025-03-04T11:15:02", "ENERGY": {"Power": "00780"}}'


def example(name):
    return Bench(*yaml.safe_load((ROOT / f"config/examples/{name}.yaml").read_text())["feeds"])


def seen(records, *fields):
    return [tuple(record[field] for field in fields) for record in records]


def test_esphome():
    records = Bench().send([b"612", b"nan", b"None"])
    assert seen(records, "value", "status") == [
        (612, "warming_up"),
        (None, "missing"),
        (None, "missing"),
    ]


@pytest.mark.parametrize("base", ["homeassistant", "ha"])
def test_home_assistant(base):
    bench = example("home-assistant")
    records = bench.send([b"unavailable", b"54.2", b"unknown"], f"{base}/sensor/boiler/state")
    assert [record["value"] for record in records] == [None, 54.2, None]
    assert bench.send([b"on"], f"{base}/binary_sensor/door/state")[0]["value"] == "on"
    assert not bench.send([b"2025-03-05T05:31:02+00:00"], f"{base}/sensor/sun_next_dawn/state")


def test_letter_case_makes_no_new_symbol():
    records = Bench().send([b"ON", b"off", b"true", b'"open"', b"on", b'{"value": true}'] * 10)
    assert sorted(records[-1]["forecast"]["probabilities"]) == ["ON", "off", "open", "true"]


def test_zigbee2mqtt():
    bench = example("zigbee2mqtt")
    records = bench.deliver(
        [
            (FRIDGE, {"battery": 87, "temperature": 4.61, "last_seen": 1741083302118}),
            (FRIDGE, {"temperature": 4.7, "humidity": 41, "last_seen": 1741083303000}),
            (f"{FRIDGE}/availability", {"state": "offline"}),
        ]
    )
    assert seen(records, "stream", "value") == [
        (FRIDGE, 4.61),
        (FRIDGE, 4.7),
        (f"{FRIDGE}/humidity", 41),
    ]
    assert records[0]["ts"] == "2025-03-04T10:15:02.118000Z"
    assert {code for code, _ in bench.problems} == {"no_field"}
    assert len(bench.engine.tables.rows) == 2


def test_zigbee2mqtt_repeats_of_its_cache_are_one_reading():
    bench = example("zigbee2mqtt")
    sent = [(990, 4.6), (1002, 4.6), (1015, 4.6), (1020, 4.7), (1030, 4.6), (60_000, 4.6)]
    payloads = [{"temperature": x, "last_seen": 1741083302000 + ms} for ms, x in sent]
    records = bench.send(payloads[:2], FRIDGE) + bench.send(payloads[2:], FRIDGE)
    assert ([record["value"] for record in records], bench.repeats) == ([4.6, 4.7, 4.6, 4.6], 2)


def test_tasmota():
    summer = {"Time": "2025-07-04T11:15:02", "ENERGY": {"Power": [12, 340]}}
    records = example("tasmota").send([TASMOTA, summer], "tele/a/SENSOR", now=1751624102_000000)
    assert seen(records, "stream", "value") == [
        ("tele/a/SENSOR", 780),
        ("tele/a/SENSOR/ch1", 12),
        ("tele/a/SENSOR/ch2", 340),
    ]
    assert records[-1]["ts"] == "2025-07-04T10:15:02Z"


def test_telegraf_default_input():
    cpu = {"fields": {"usage_idle": 98.5}, "tags": {"cpu": "cpu0"}, "timestamp": 1741083302}
    bench = example("telegraf")
    records = bench.send([{"metrics": [cpu]}], "telegraf/a/cpu")
    assert seen(records, "stream", "ts", "value") == [("telegraf/a/cpu/idle/cpu0", TS, 98.5)]
    assert not bench.problems


def test_shelly():
    bench = Bench({"value": 'params."switch:0".apower', "time": "params.ts"})
    switches = [{"apower": 63.8}, {"output": True}, {"apower": None}]
    records = bench.send(
        {"params": {"ts": 1741083302.41 + n, "switch:0": s}} for n, s in enumerate(switches)
    )
    assert seen(records, "seq", "value") == [(1, 63.8), (2, None)]
    assert records[0]["ts"] == "2025-03-04T10:15:02.410000Z"


def test_telegraf_records_stay_aligned_when_one_lacks_the_field():
    records = example("telegraf").send([METRICS], "telegraf/a/beds")
    assert seen(records, "stream", "ts", "value") == [
        ("telegraf/a/beds/icu", TS, 27),
        ("telegraf/a/beds/b", TS, None),
    ]


def test_the_things_stack():
    feed = {"value": "uplink_message.decoded_payload.level_cm", "time": "received_at"}
    payload = {
        "received_at": "2025-03-04T10:15:02.118734551Z",
        "uplink_message": {"decoded_payload": {"level_cm": 41.5}},
    }
    assert seen(Bench(feed).send([payload]), "ts", "value") == [
        ("2025-03-04T10:15:02.118734Z", 41.5)
    ]


def test_rtl_433():
    bench = Bench({"value": "temperature_C", "time": "time", "stream": "id"})
    assert seen(bench.send([RTL] * 2, "rtl") + bench.send([RTL], "rtl"), "stream", "ts") == [
        ("rtl/173", TS)
    ]


def test_a_hospital_census():
    days = [
        {"date": f"2026-03-{day:02}", "occupied": 20 + day % 3, "capacity": 21}
        for day in range(1, 32)
    ]
    bench = example("hospital")
    forecast = bench.send(days, "icu/north")[-1]["forecast"]
    assert forecast["ahead"][6]["ts"] == "2026-04-06T22:00:00Z"
    assert forecast["ahead"][6]["p_above"] > 0.3
    assert (bench.alerts[0]["kind"], bench.alerts[0]["seq"]) == ("nearly full", 2)
    assert [alert.kind for alert in bench.engine.open_alerts] == ["nearly full"]


def test_two_feeds_never_share_a_stream():
    bench = Bench({"topic": "a/b"}, {"topic": "a", "stream": "id"})
    assert len(bench.deliver([("a/b", 1), ("a", {"id": "b", "value": 2})])) == 1
    assert [code for code, _ in bench.problems] == ["name_taken"]


@pytest.mark.parametrize(
    ("topic", "payload", "expected"),
    [
        ("lab/co2", b"612", [("lab/co2", 612)]),
        ("door", b"ON", [("door", "ON")]),
        ("a", b'{"ts": 1741083302, "value": 1}', [("a", 1)]),
        ("tele/pump3/SENSOR", TASMOTA, [("tele/pump3/SENSOR/ENERGY.Power", 780)]),
        ("rtl", RTL, [("rtl/temperature_C/173", 6.3)]),
        (
            "t",
            METRICS,
            [
                ("t/fields.occupied/icu", 27),
                ("t/fields.occupied/b", None),
                ("t/fields.load/none", 1),
            ],
        ),
        ('odd "name": x', b'{"a: b\\n# c": 1}', [('odd "name": x/a: b\\n# c', 1)]),
    ],
)
def test_a_surveyed_configuration_reads_what_was_heard(topic, payload, expected):
    written = configuration("mqtt://localhost", propose(survey([Delivery(topic, payload)])))
    bench = Bench(*yaml.safe_load(written)["feeds"])
    assert seen(bench.send([payload], topic), "stream", "value") == expected
