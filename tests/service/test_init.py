"""`init` on a home with several systems in it."""

import json

import yaml

from streamhmm.formats.proposal import configuration, propose
from streamhmm.formats.survey import survey
from streamhmm.transport.protocol import Delivery
from tests.brokers import publish
from tests.commands import streamhmm
from tests.engines import Bench
from tests.service.feeds import retained
from tests.workers import WorkerProcess

ENERGY = {"TotalStartTime": "2024-01-01T00:00:00", "Total": 3.1, "Today": 0.2, "Power": [12, 340]}
SHELLY = {"id": 0, "source": "init", "apower": 63.8}
MINUTE = {"by_minute": [1.0, 2.0, 3.0], "minute_ts": 1741083300}
HOME = {
    "zigbee2mqtt/a": {"battery": 87, "temperature": 4.6, "linkquality": 90, "voltage": 3000},
    "zigbee2mqtt/b": {"battery": 80, "temperature": 21, "update": {"installed_version": 587}},
    "zigbee2mqtt/door": {"battery": 99, "contact": False, "battery_low": False},
    "zigbee2mqtt/button": {"battery": 99, "action": "single"},
    "zigbee2mqtt/a/temperature": "4.6",
    "zigbee2mqtt/a/availability": {"state": "online"},
    "zigbee2mqtt/bridge/info": {"version": "2.1.1", "network": {"pan_id": 6754}},
    "zigbee2mqtt/bridge/devices": [{"network_address": 0, "supported": True}],
    "tele/pump/SENSOR": {"Time": "2025-03-04T11:15:02", "ENERGY": ENERGY},
    "tele/pump/STATE": {"UptimeSec": 9, "Heap": 25, "LoadAvg": 19, "Wifi": {"RSSI": 70}},
    "tele/pump/LWT": "Online",
    "stat/pump/POWER": "ON",
    "cmnd/pump/POWER": "ON",
    "tasmota/discovery/A1/sensors": {"sn": {"ENERGY": ENERGY}, "ver": 1},
    "shellyplus1pm-a8/status/switch:0": SHELLY | {"aenergy": MINUTE},
    "shellyplus1pm-a8/status/sys": {"ram_free": 1500, "restart_required": False},
    "shellyplus1pm-a8/online": "true",
    "shellies/plug/relay/0/power": "7.5",
    "lab/sensor/co2/state": "612",
    "lab/sensor/dust/state": "nan",
    "lab/sensor/esphome_version/state": "2025.2.1",
    "lab/sensor/wifi_signal/state": "-61",
    "lab/status": "online",
    "homeassistant/sensor/lab/co2/config": {"name": "CO2", "expire_after": 60},
    "homeassistant/sensor/boiler/state": "54.2",
    "homeassistant/sensor/boiler/max_value": "90",
    "homeassistant/sensor/boiler/friendly_name": '"Boiler"',
    "homeassistant/sensor/sun_next_dawn/state": "2025-03-05T05:31:02+00:00",
}
STREAMS = {
    *("zigbee2mqtt/a/temperature", "zigbee2mqtt/b/temperature", "zigbee2mqtt/door/contact"),
    *(f"tele/pump/SENSOR/ENERGY.{name}" for name in ("Power/ch1", "Power/ch2", "Total")),
    *("stat/pump/POWER", "shellyplus1pm-a8/status/switch:0/apower", "shellies/plug/relay/0/power"),
    *("lab/sensor/co2/state", "lab/sensor/dust/state", "homeassistant/sensor/boiler/state"),
}


def written(messages):
    heard = [Delivery(topic, json.dumps(payload).encode()) for topic, payload in messages]
    return configuration("mqtt://localhost", propose(survey(heard)))


def test_its_worker_reads_the_measurements_and_rejects_nothing(broker, tmp_path):
    messages = [(t, p if isinstance(p, str) else json.dumps(p)) for t, p in HOME.items()]
    publish(broker.url, messages, retain=True)
    path = tmp_path / "streamhmm.yaml"
    outcome = streamhmm("init", "--broker", broker.url, "--duration", 0.5, "-o", path)
    assert outcome.status == 0, outcome.err
    text = path.read_text()
    assert text.count("\n") < 40 and "battery" in text
    with WorkerProcess(yaml.safe_load(text)) as worker:
        assert set(retained(broker, len(STREAMS))) == STREAMS
        assert worker.metric("rejections_total") == 0, worker.log


def test_a_clock_that_stands_still_is_not_the_time():
    messages = [("plug", {"apower": n % 2, "n": n, "ts": 1741083300}) for n in range(45)]
    records = Bench(*yaml.safe_load(written(messages))["feeds"]).deliver(messages)
    assert sum(record["stream"] == "plug/apower" for record in records) == 45


def test_a_field_that_only_some_messages_have_is_offered_in_a_comment():
    text = written([("a", 1), ("rpc", {"apower": 1}), ("rpc", {"event": "push"})])
    assert yaml.safe_load(text)["feeds"] == [{"topic": "a"}]
    assert '# - {topic: "rpc", value: "apower"' in text
