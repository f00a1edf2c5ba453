"""A feed's own alert rules."""

import numpy as np
import pytest

from streamhmm.hmm.emissions.poisson import Poisson
from tests.engine.test_alerts import MODEL, SECOND, events, tick, watched
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import gaussian


def seqs(x, model=None, **rule):
    alerts = {"sensitivity": "off", "rules": [{"name": "rule", **rule}]}
    return [alert["seq"] for alert in watched(x, model=model, alerts=alerts).alerts]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"above": 8}, [1, 2, 4, 7]),
        ({"at_least": 8}, [1, 3, 4, 7]),
        ({"below": 7.5}, [8]),
        ({"at_most": 7.5}, [3, 4, 7]),
        ({"above": 8, "deadband": 1}, [1, 8]),
        ({"above": 8, "for": "2m"}, [6, 7]),
        ({"above": 8, "between": ["00:04", "6:00"]}, [6, 7]),
        ({"above": 8, "between": ["23:00", "00:02"]}, [1, 2]),
    ],
)
def test_a_limit_tests_the_reading_from_the_first_message(rule, expected):
    assert seqs(stamped([12, 8, 7.5, 9, None, 9, 7.5, 4], 60), **rule) == expected


def test_a_rule_says_what_is_wrong_and_how_much_that_matters():
    rule = {"name": "too warm", "above": 8, "severity": "critical"}
    (alert,) = watched([4, 12], alerts={"rules": [rule]}).alerts
    assert alert["message"] == "too warm: the value is 12, which is above 8."
    assert alert["severity"] == "critical"


def test_a_forecast_of_counts_tells_at_least_from_above():
    model = gaussian([0], [1], [[1]]).changed(emission=Poisson(rates=[1]))  # P(1 or more) is 0.63
    assert seqs([0], model, at_least=1, within=1) == [1]
    assert seqs([0], model, above=1, within=1) == []


@pytest.mark.parametrize("names", [("low", "normal", "high", "very high"), ("a", "b", "c", "d")])
def test_a_state_rule_stays_open_as_things_get_worse(names):
    model = gaussian([0, 10, 20, 30], [1] * 4, np.full((4, 4), 0.25), ordered=True)
    assert seqs([10, 20, 30, 20, 10], model.changed(states=names), state=names[2]) == [2, 5]


def test_a_change_of_state_can_be_a_rule():
    x = stamped([10, 10, 10, 30, 10, 30, 10, 10, 10, 30], 60)
    assert seqs(x, MODEL, **{"from": "s1", "to": "s0", "for": "2m"}) == [9, 10]


def test_a_state_that_a_stream_lacks_is_refused_or_reported():
    alerts = {"rules": [{"name": "x", "state": "hot"}]}
    with pytest.raises(ValueError, match="the states are idle, busy"):
        Bench({"learn": {"states": ["idle", "busy"]}, "alerts": alerts})
    assert Bench({"alerts": alerts}).feeds[0].idle_rules(("off", "on")) == [
        "The rule 'x' names 'hot', but the states are off, on."
    ]


def test_on_a_feed_of_changes_the_hours_begin_without_news():
    rule = {"name": "on at night", "state": "s1", "between": ["22:00", "06:00"]}
    evening = stamped([30], 0, start=1_700_006_400 + 21 * 3600)
    bench = watched(evening, model=MODEL, interval="1m", hold=True, alerts={"rules": [rule]})
    assert tick(bench, ARRIVAL + 3500 * SECOND) == []
    assert tick(bench, ARRIVAL + 3700 * SECOND) == [("on at night", "firing")]


def test_a_state_rule_waits_for_its_duration():
    rule = {"name": "too long", "state": "s1", "for": "2h"}
    bench = watched(
        stamped([30, 30, 10, 30, 30, 30, 30, 10], 3600), model=MODEL, alerts={"rules": [rule]}
    )
    assert events(bench) == [("too long", "firing", 6), ("too long", "resolved", 8)]


def test_on_a_feed_of_changes_a_state_lasts_without_news():
    rule = {"name": "stuck on", "state": "s1", "for": "2h"}
    bench = watched([30], model=MODEL, interval="1m", hold=True, alerts={"rules": [rule]})
    assert tick(bench, ARRIVAL + 7100 * SECOND) == []
    assert tick(bench, ARRIVAL + 7300 * SECOND) == [("stuck on", "firing")]


def test_a_limit_can_come_from_the_payload_and_stands_until_it_changes():
    rule = {"name": "nearly full", "above": "capacity", "within": 7, "probability": 0.4}
    bench = Bench({"model": MODEL, "alerts": {"rules": [rule]}, "forecast": {"above": "capacity"}})
    payloads = [{"value": 30}, {"value": 30, "capacity": 40}, {"value": 30, "capacity": 31}]
    records = bench.send([*payloads, {"value": 30}, {"value": 30, "capacity": 40}])
    assert events(bench) == [("nearly full", "firing", 3), ("nearly full", "resolved", 5)]
    assert "chance of being above 31 within 7 steps" in bench.alerts[0]["message"]
    assert records[0]["forecast"]["p_above"] is None
    assert records[3]["forecast"]["p_above"] == pytest.approx(0.95 * 0.158655, abs=1e-5)


def test_a_rule_does_not_flap_around_its_line():
    model = gaussian([10, 12], [1, 1], [[0.5, 0.5], [0.5, 0.5]])
    bench = watched(
        [11.1, 10.9] * 10 + [9], model=model, alerts={"rules": [{"name": "up", "state": "s1"}]}
    )
    assert events(bench) == [("up", "firing", 1), ("up", "resolved", 21)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"name": "x"}, "exactly one of"),
        ({"name": "x", "state": "hot"}, "the states are s0, s1"),
        ({"name": "outlier", "above": 1}, "is taken"),
        ({"name": "x", "state": "s1", "deadband": 1}, "go with a limit"),
        ({"name": "x", "state": "s1", "between": [1320, 360]}, "in quotes"),
        ({"name": "x", "from": "s0", "state": "s1"}, "goes with `to`"),
        ({"name": "x", "above": 1, "feature": "u"}, "is for vectors"),
    ],
)
def test_a_faulty_rule_is_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        Bench({"model": MODEL, "alerts": {"rules": [rule]}})
