"""MQTT discovery, read from a real broker in the way that Home Assistant reads it."""

import json
import re

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.integrations.discovery import config_topic, device_config
from tests.brokers import Listener, publish
from tests.service.feeds import WARDS, WEATHER, two_levels
from tests.workers import MODELS, wait_until

ON = {"home_assistant": True}
CONFIG_TOPIC = re.compile(r"homeassistant/device/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config")
JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


class Home(Listener):
    """What a Home Assistant that starts now would show."""

    def __init__(self, broker):
        super().__init__(broker.url, "#")

    @property
    def topics(self):
        newest = {message.topic: message.payload for message in list(self.messages)}
        return {topic: payload for topic, payload in newest.items() if payload}

    @property
    def devices(self):
        configs = [json.loads(p) for t, p in self.topics.items() if CONFIG_TOPIC.fullmatch(t)]
        return {config["device"]["name"]: config for config in configs}

    def entity(self, stream, name):
        entities = self.devices.get(stream, {"components": {}})["components"].values()
        return next((entity for entity in entities if entity["name"] == name), {})

    def value(self, stream, name):
        return self._render(self.entity(stream, name), "state_topic", "value_template")

    def attributes(self, stream, name):
        keys = "json_attributes_topic", "json_attributes_template"
        return json.loads(self._render(self.entity(stream, name), *keys))

    def result(self, stream):
        return json.loads(self.topics[self.entity(stream, "State")["state_topic"]])

    def availability(self, stream):
        return self.topics.get(self.devices.get(stream, {}).get("availability_topic"))

    def until(self, condition):
        wait_until(condition, lambda: self.topics)

    def _render(self, entity, topic, template):
        if payload := self.topics.get(entity.get(topic)):
            return JINJA.from_string(entity[template]).render(value_json=json.loads(payload))
        return None


def test_each_kind_of_stream_is_a_device_whose_templates_read_its_results(broker, new_worker):
    pumps = {"topic": "pump/+", "model": MODELS / "pump.yaml", "refit": False}
    new_worker(broker, WARDS, WEATHER, pumps, {"topic": "new"}, output=ON).start()
    awkward = "ward/{{ x.y }}%41 '\"~"
    sent = [(awkward, 4), ("weather/a", "umbrella"), ("pump/a", '{"current": 4.8}'), ("new", 7)]
    with Home(broker) as home:
        publish(broker.url, sent)
        home.until(lambda: len(home.devices) == len(sent))

        forecast = home.result(awkward)["forecast"]
        assert home.value(awkward, "State") == "quiet"
        assert float(home.value(awkward, "Forecast")) == forecast["quantiles"]["0.5"]
        assert home.attributes(awkward, "Forecast") == {"quantiles": forecast["quantiles"]}
        assert home.attributes(awkward, "State") == {"belief": home.result(awkward)["belief"]}
        assert home.value("weather/a", "Forecast") == "umbrella"
        assert "state_class" not in home.entity("weather/a", "Forecast")
        chances = home.attributes("weather/a", "Forecast")["probabilities"]
        assert chances == pytest.approx({"umbrella": 0.585, "none": 0.415})
        forecast = home.result("pump/a")["forecast"]
        for feature, own in forecast["quantiles"].items():
            assert float(home.value("pump/a", f"Forecast {feature}")) == own["0.5"]
            quantiles = home.attributes("pump/a", f"Forecast {feature}")["quantiles"]
            assert quantiles == forecast["quantiles"][feature]

        # A late observation and a missing one leave the sensors with something to show.
        for seq, payload in enumerate(['{"ts": "2020-01-01T00:00:00Z", "value": 30}', "null"], 2):
            publish(broker.url, [(awkward, payload)])
            home.until(lambda seq=seq: home.result(awkward)["seq"] == seq)
            assert home.value(awkward, "State") == "quiet"
            assert float(home.value(awkward, "Forecast")) > 0

        # "None" shows as unknown, until the stream has learnt a model.
        assert home.value("new", "State") == home.value("new", "Forecast") == "None"
        assert home.attributes("new", "State") == {"belief": None}
        publish(broker.url, [("new", value) for value in two_levels(100)])

        def is_numeric():
            publish(broker.url, [("new", 10)])
            return home.entity("new", "Forecast").get("state_class") == "measurement"

        home.until(is_numeric)
        assert float(home.value("new", "Forecast")) > 0


def test_a_problem_lasts_until_the_last_alert_resolves_whatever_restarts(mosquitto, new_worker):
    rules = [{"name": "surge", "state": "surge"}, {"name": "crowded", "above": 8}]
    alerts = {"sensitivity": "off", "silence": "off", "rules": rules}
    worker = new_worker(mosquitto, WARDS | {"topic": "#", "alerts": alerts}, output=ON).start()

    def shows(home, *alerts):
        home.until(lambda: home.value("ward/a", "Problem"))
        home.until(lambda: set(home.attributes("ward/a", "Problem")["alerts"]) == set(alerts))
        assert home.value("ward/a", "Problem") == ("ON" if alerts else "OFF")

    with Home(mosquitto) as home:
        publish(mosquitto.url, [("ward/a", 4)])
        shows(home)
        publish(mosquitto.url, [("ward/a", 26)] * 3)
        shows(home, "surge", "crowded")
        assert home.availability("ward/a") == b"online"
        worker.kill()
        home.until(lambda: home.availability("ward/a") == b"offline")
    mosquitto.restart(keep_sessions=False)
    worker.start()
    with Home(mosquitto) as home:
        shows(home, "surge", "crowded")
        publish(mosquitto.url, [("ward/a", 11)] * 5)
        shows(home, "crowded")
    mosquitto.restart(keep_sessions=False)
    with Home(mosquitto) as home:
        home.until(lambda: home.availability("ward/a") == b"online")
        shows(home, "crowded")
        publish(mosquitto.url, [("ward/a", 3)] * 5)
        shows(home)
    # `#` has brought the worker its own discovery messages, and it has read none of them.
    assert worker.metric("skipped_total", reason="no_feed") > 0
    assert (worker.metric("streams"), worker.metric("rejections_total")) == (1, 0)


def test_an_expired_stream_leaves_nothing_and_may_come_back(broker, new_worker):
    new_worker(broker, WARDS, output=ON, storage={"expire_after": "0.3s"}).start()
    topic = config_topic(OutputSettings(), "ward/a")
    with Home(broker) as home:
        for lives in (1, 2):
            publish(broker.url, [("ward/a", "[4, 5, 300]")])
            home.wait_for(lambda seen, n=lives: sum(b"Expired" in m.payload for m in seen) >= n)
            configs = [bool(m.payload) for m in home.messages if m.topic == topic]
            assert configs == [True, False] * lives
        publish(broker.url, [("ward/a", "{broken")])  # its rejection comes behind everything else
        home.until(lambda: "streamhmm/rejected" in home.topics)
        assert not [t for t in home.topics if re.match("homeassistant|streamhmm/(state|prob)", t)]


def test_names_never_collide_and_never_reach_a_template():
    names = ["a/b", "a_b", "a b", "A/b", "a/+", "a/#", "é", "è", "x" * 99, "x" * 100, "{{ x }}"]
    outputs = [OutputSettings(), OutputSettings(prefix="other")]
    topics = {config_topic(output, name) for output in outputs for name in names}
    assert len(topics) == 2 * len(names)
    assert all(CONFIG_TOPIC.fullmatch(topic) and outputs[0].owns(topic) for topic in topics)
    assert not outputs[0].owns("homeassistant/sensor/kitchen/state")

    def entities(stream, features):
        return device_config(outputs[0], stream, features, "status")["components"].values()

    def templates(*device):
        return [text for e in entities(*device) for key, text in e.items() if "template" in key]

    ids = [entity["unique_id"] for name in names for entity in entities(name, tuple(names))]
    assert len(set(ids)) == len(names) * (len(names) + 2)
    assert templates("{{ x }}", ("']}}", "{% y %}")) == templates("plain", ("a", "b"))
