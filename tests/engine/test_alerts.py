"""Each kind of alert, and the life cycle that they share."""

import numpy as np
import pytest

from streamhmm.engine.alerts.timers import anything_due
from streamhmm.engine.entries import Resumed, Ticked
from streamhmm.engine.state.durable import restore, snapshot
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import EVERY_KIND, gaussian, three_states

SECOND = 1_000_000
MODEL = gaussian([10, 30], [1, 1], [[0.95, 0.05], [0.05, 0.95]])


def clean(count=1500, seed=0):
    return MODEL.sample(count, seed)


def events(bench):
    return [(alert["kind"], alert["status"], alert["seq"]) for alert in bench.alerts]


def watched(x, **feed):
    bench = Bench(feed)
    records = bench.send(x)
    opened = [alert["seq"] for alert in bench.alerts if alert["status"] == "firing"]
    assert [record["seq"] for record in records if record["alert"]] == opened
    return bench


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if "regression" not in kind])
def test_a_given_model_finds_an_outlier_in_its_first_observation(kind):
    model = three_states(kind)
    wild = "z" if kind == "categorical" else [0, 5000] if model.emission.feature_names else 5000
    bench = watched([wild, *model.sample(40, seed=0)[0]], model=model)
    assert [event[:2] for event in events(bench)] == [
        ("outlier", "firing"),
        ("outlier", "resolved"),
    ]
    firing, resolved = bench.alerts
    assert (firing["id"], firing["seq"]) == (resolved["id"], 1)
    assert firing["message"].startswith(
        "v was 5000" if model.emission.feature_names else "The reading was"
    )


def test_the_message_says_what_was_seen_and_expected():
    bench = watched([10, 99.5], model=gaussian([10], [1], [[1]]))
    assert bench.alerts[0]["message"] == "The reading was 99.5, where 8.36 to 11.6 was expected."


def test_a_reading_in_the_gap_between_states_is_an_outlier():
    assert events(watched([10, 30, 20], model=MODEL)) == [("outlier", "firing", 3)]


@pytest.mark.parametrize("model", [MODEL, None])
def test_a_spike_is_not_masked_by_bigger_ones_nor_learned(model):
    x, spikes = clean()[0], {400: 1e6, 700: 90, 1000: 50, 1030: 38}
    x[list(spikes)] = list(spikes.values())
    bench = watched(x, model=model)
    assert [event for event in events(bench) if event[1] == "firing"] == [
        ("outlier", "firing", t + 1) for t in spikes
    ]
    assert bench.predictor.regime.emission.means == pytest.approx([10, 30], abs=0.2)
    assert bench.predictor.regime.emission.sds == pytest.approx([1, 1], abs=0.15)


@pytest.mark.parametrize("model", [MODEL, None])
@pytest.mark.parametrize("fault", ["small shift", "large shift", "noise"])
def test_a_lasting_change_is_one_incident_that_becomes_normal(fault, model):
    x, states = clean(2600)
    noise, level = x - MODEL.emission.means[states], MODEL.emission.means[states]
    x[1200:] = {"small shift": 33 + noise, "large shift": 60 + noise, "noise": level + 3 * noise}[
        fault
    ][1200:]
    (_, opening, opened), (_, closing, closed), *later = events(watched(x, model=model))
    assert (opening, closing) == ("firing", "resolved")
    assert 1200 < opened <= 1264
    assert all(fault == "noise" and not model and seq > closed + 100 for _, _, seq in later)


def test_drift_is_caught():
    x = np.random.default_rng(0).normal(20, 1, 1500) + np.maximum(np.arange(1500) - 1200, 0) / 50
    kind, _, seq = events(watched(x))[0]
    assert kind == "unusual" and 1200 < seq < 1400


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "categorical"])
def test_clean_data_stay_quiet(kind):
    assert [
        e for e in events(watched(three_states(kind).sample(3000, seed=1)[0])) if e[2] > 1000
    ] == []


@pytest.mark.parametrize("model", [MODEL, None])
def test_a_stuck_sensor_is_a_flatline_until_it_moves(model):
    x = clean()[0]
    x[600:1200] = x[600]
    bench = watched(x, model=model)
    assert events(bench) == [("flatline", "firing", 612), ("flatline", "resolved", 1201)]
    assert "for 12 readings" in bench.alerts[0]["message"]


def test_an_appliance_that_is_often_off_and_a_coarse_sensor_are_not_flat():
    rng, t = np.random.default_rng(0), np.arange(2500)
    appliance = np.where((t % 80 < 50) | (t > 1500), 0, rng.normal(90, 3, 2500))
    coarse = np.r_[
        np.round(20 + np.sin(t[:2000] / 40) + rng.normal(0, 0.1, 2000)), np.full(500, 21)
    ]
    for x in (appliance, coarse):
        assert "flatline" not in {event[0] for event in events(watched(x))}


def test_sensitivity_moves_the_line():
    def fires(x, level):
        return bool(watched([x], model=MODEL, alerts={"sensitivity": level}).alerts)

    table = [
        [fires(x, level) for level in ("off", "low", "medium", "high")] for x in (34.1, 35, 40)
    ]
    assert table == [
        [False, False, False, True],
        [False, False, True, True],
        [False, True, True, True],
    ]


def test_an_incident_outlives_a_restart():
    bench = watched([10, 99], model=MODEL)
    vars(bench.engine.tables).update(vars(restore(*snapshot(bench.engine.tables)())))
    bench.send([99, *[10] * 10])
    assert events(bench) == [("outlier", "firing", 2), ("outlier", "resolved", 13)]


def paced(gaps, **feed):
    """A bench whose stream has sent readings these many seconds apart, and the time of the last."""
    bench, now = Bench({"model": MODEL, **feed}), ARRIVAL
    for gap, x in zip(gaps, clean(len(gaps))[0], strict=True):
        now += gap * SECOND
        bench.send([x], now=now)
    return bench, now


def tick(bench, now):
    due = anything_due(bench.engine.tables, now)
    alerts = bench.engine.apply(Ticked(), now).alerts
    assert due == bool(alerts)
    return [(alert.kind, alert.status) for alert in alerts]


def test_silence_waits_for_several_of_the_longest_usual_gaps():
    bench, now = paced(([3] * 30 + [1800]) * 3)
    assert tick(bench, now + 3 * 1800 * SECOND) == []
    assert tick(bench, now + 5 * 1800 * SECOND) == [("silence", "firing")]
    assert tick(bench, now + 9 * 1800 * SECOND) == []
    bench.send([None], now=now + 10 * 1800 * SECOND)
    assert events(bench) == []
    bench.send([10], now=now + 10 * 1800 * SECOND)
    assert [event[:2] for event in events(bench)] == [("silence", "resolved")]


def test_one_outage_does_not_become_usual():
    bench, now = paced([5] * 20 + [86_400] + [5] * 5)
    assert tick(bench, now + 60 * SECOND) == [("silence", "firing")]


def test_our_own_downtime_is_no_silence():
    bench, now = paced([5] * 20)
    bench.engine.apply(Resumed(), now := now + 3600 * SECOND)
    assert tick(bench, now + 15 * SECOND) == []
    assert tick(bench, now + 25 * SECOND) == [("silence", "firing")]


def test_a_backlogs_own_timestamps_set_its_pace():
    bench = Bench({"model": MODEL})
    bench.send(stamped(clean(30)[0], 86_400))
    assert tick(bench, ARRIVAL + 86_400 * SECOND) == []
    assert tick(bench, ARRIVAL + 5 * 86_400 * SECOND) == [("silence", "firing")]


@pytest.mark.parametrize(("setting", "fires"), [("1m", True), ("off", False), ("auto", False)])
def test_silence_can_be_set(setting, fires):
    bench, now = paced([1], alerts={"silence": setting})
    assert bool(tick(bench, now + 3600 * SECOND)) == fires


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
    assert "chance of going above 31 within 7 steps" in bench.alerts[0]["message"]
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
        ({"name": "x", "above": 1, "for": "1h"}, "goes with `state`"),
        ({"name": "x", "above": 1, "feature": "u"}, "is for vectors"),
    ],
)
def test_a_faulty_rule_is_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        Bench({"model": MODEL, "alerts": {"rules": [rule]}})
