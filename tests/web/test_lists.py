"""Sorting and filtering streams, the order of alerts, and groups of rejections."""

import json

import numpy as np
import pytest

from streamhmm.engine.configuring import new_engine
from streamhmm.service.census import Census
from streamhmm.service.metrics.worker import Metrics
from streamhmm.service.rejections import GROUPS_PER_CODE, Rejections
from streamhmm.web.directory import Directory, Wanted
from tests.brokers import MOSQUITTO, Embedded, Mosquitto, publish
from tests.web.sites import TANKS, Site

RULES = {"silence": "off", "rules": [{"name": "full", "above": 22, "severity": "critical"}]}
LIMITED = TANKS | {"topic": "vat/+", "forecast": {"steps": 3, "above": 15}, "alerts": RULES}
FEEDS = TANKS, LIMITED, {"topic": "new/+", "value": "level"}


@pytest.fixture(scope="module")
def plant():
    with Mosquitto() if MOSQUITTO else Embedded() as broker, Site(broker, FEEDS) as site:
        site.send("tank/Zürich", 10, 20)
        site.send("vat/low", 10, 10)
        site.send("vat/over", 20, 22.5)
        site.send("tank/old", {"ts": 1_000_000_000, "value": 500})
        site.send("new/a", {"level": 1}, {"level": 2})
        yield site


def listed(site, **parameters):
    return [one["stream"] for one in site.api("streams", **parameters)["streams"]]


def test_streams_are_sorted_and_filtered(plant):
    by_name = ["new/a", "tank/old", "tank/Zürich", "vat/low", "vat/over"]
    assert listed(plant, sort="name") == by_name == listed(plant, sort="-name")[::-1]
    assert listed(plant)[:3] == ["vat/over", "tank/old", "new/a"]  # critical first
    assert listed(plant, sort="heard")[:2] == ["new/a", "tank/old"]
    assert listed(plant, alert="full") == ["vat/over"]
    assert listed(plant, alert="none") == ["new/a", "tank/Zürich", "vat/low"]
    assert (listed(plant, quiet_for=3600), len(listed(plant, heard_within=3600))) == ([], 5)
    assert listed(plant, search="ZURICH") == ["tank/Zürich"]
    states = {one["stream"]: one["state"] or "learning" for one in plant.api("streams")["streams"]}
    assert set(plant.api("filters")["states"]) == set(states.values())
    assert listed(plant, sort="state") == sorted(by_name, key=states.get)
    for state in (*states.values(), "unheard of"):
        assert set(listed(plant, state=state)) == {n for n in states if states[n] == state}
    for mistake in ("sort=age", "risk=2", "risk=nan", "quiet_for=long"):
        assert plant.status(f"/api/streams?{mistake}") == 400


def test_risk_is_the_forecasts_chance_and_follows_readings(plant):
    page = plant.api("streams", sort="risk")
    over, low, *rest = page["streams"]
    assert (over["stream"], low["stream"], page["unrated"]) == ("vat/over", "vat/low", 0)
    assert low["risk"]["chance"] == pytest.approx(1 - 0.9**3, abs=0.06)
    assert (low["risk"]["limit"], low["risk"]["steps"], rest[0]["risk"]) == (15, 3, None)
    assert listed(plant, risk=0.5) == ["vat/over"]
    plant.send("vat/low", 20)
    assert listed(plant, risk=0.5, sort="name") == ["vat/low", "vat/over"]


def test_one_bad_message_outlasts_a_flood_of_others(plant):
    publish(plant.broker.url, [("new/quiet", json.dumps({"other": 1}))] * 2)
    publish(plant.broker.url, [("tank/noisy", "{")] * 30)
    plant.wait_until(lambda: plant.api("worker")["rejected"] == 32)
    groups = [(g["topic"], g["code"], g["count"]) for g in plant.api("rejections")["rejections"]]
    assert sorted(groups) == [("new/quiet", "no_field", 2), ("tank/noisy", "malformed", 30)]


def test_alerts_are_in_order_of_arrival_across_restarts_and_edits(plant):
    def streams(**parameters):
        return [alert["stream"] for alert in plant.api("alerts", **parameters)["alerts"]]

    before = plant.api("alerts")["alerts"]
    assert streams() == ["tank/old", "vat/over"]
    assert (streams(kind="full"), streams(search="OLD")) == (["vat/over"], ["tank/old"])
    plant.post("alerts/ack", {"id": before[0]["id"]})
    assert streams(acknowledged="false") == ["vat/over"]
    plant.config["feeds"] = [TANKS]
    plant.restart()
    assert plant.api("alerts")["alerts"][0]["raised"] == before[0]["raised"]
    worker = plant.api("worker")
    assert (worker["streams"], len(listed(plant)), worker["dormant"]) == (2, 2, 3)


def census_of(names):
    census = Census(new_engine([]))
    census.names, census.heard = names, np.zeros(len(names), np.int64)
    return [census]


def test_the_directory_follows_changes_among_many_names():
    directory, many = Directory(), [f"s{n * 7919 % 10_000}" for n in range(10_000)]
    assert directory.find(census_of(many), Wanted()) == sorted(many)
    assert directory.find(census_of(["", "a", *many]), Wanted()) == ["a", *sorted(many)]
    assert directory.find([], Wanted(sort="risk")) == []


def test_an_exact_name_comes_first():
    found = Directory().find(census_of(["a/pump-2", "b/pump", "Pump"]), Wanted(search="pump"))
    assert found == ["Pump", "b/pump", "a/pump-2"]


def test_groups_of_rejections_are_bounded_for_each_code():
    class Bad:
        def __init__(self, topic):
            self.topic, self.payload = topic, b"?"

    rejections = Rejections("out", Metrics())
    flood = [(Bad(str(n)), "malformed", "") for n in range(2 * GROUPS_PER_CODE)]
    rejections.report([(Bad("rare"), "bad_time", ""), *flood], 0)
    assert (len(rejections.groups), rejections.groups[0].topic) == (GROUPS_PER_CODE + 1, "rare")
