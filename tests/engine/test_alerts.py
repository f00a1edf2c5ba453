"""Each kind of alert, and the life cycle that they share."""

import numpy as np
import pytest

from streamhmm.engine.alerts.timers import anything_due
from streamhmm.engine.entries import Resumed, Ticked
from streamhmm.engine.state.durable import restore, snapshot
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import EMISSIONS, gaussian, three_states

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


@pytest.mark.parametrize("kind", EMISSIONS)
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
    assert (firing["outcome"], resolved["outcome"]) == (None, "recovered")
    assert firing["message"].startswith(
        "v was 5000" if model.emission.feature_names else "The reading was"
    )


def test_the_message_says_what_was_seen_and_expected():
    bench = watched([10, 99.5], model=gaussian([10], [1], [[1]]))
    assert bench.alerts[0]["message"] == "The reading was 99.5, where 8.36 to 11.6 was expected."


def test_a_reading_in_the_gap_between_states_is_an_outlier():
    bench = watched([10, 30, 20], model=MODEL)
    assert events(bench) == [("outlier", "firing", 3)]
    assert bench.alerts[0]["message"] == "The reading was 20, which fits none of its usual states."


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
    bench = watched(x, model=model, refit={})
    (_, opening, opened), (_, closing, closed), *later = events(bench)
    assert bench.alerts[1]["outcome"] == "adopted" or fault == "noise"
    assert (opening, closing) == ("firing", "resolved")
    assert 1200 < opened <= 1264
    assert all(fault == "noise" and seq > closed + 50 for _, _, seq in later)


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


def test_a_pinned_model_adopts_nothing_and_still_hears_something_worse():
    x = np.random.default_rng(0).normal(np.repeat([10, 17, 9999, 10], [50, 400, 1, 60]))
    bench = watched(x, model=gaussian([10], [1], [[1]]))
    assert [(alert["seq"], alert["outcome"]) for alert in bench.alerts[:3]] == [
        (51, None),
        (451, "closed"),
        (451, None),
    ]
    assert [alert["outcome"] for alert in bench.alerts[3:]] == ["recovered"]


@pytest.mark.parametrize("model", [MODEL, None])
def test_a_fault_is_not_over_while_it_lasts_and_its_repeat_is_caught(model):
    x = clean(3000)[0]
    for start in (1000, 2400):
        x[start : start + 100] = np.random.default_rng(start).normal(36, 1, 100)
    bench = watched(x, model=model, refit={})
    seqs = [alert["seq"] for alert in bench.alerts]
    assert len(seqs) == 4 and 1000 < seqs[0] < 1030 and 2400 < seqs[2] < 2430
    assert seqs[1] > 1100 and (seqs[3] > 2500 or bench.alerts[3]["outcome"] == "adopted")


def test_a_spike_that_has_come_twice_is_usual():
    x = np.random.default_rng(0).normal(20, 1, 3000)
    x[300::300] += 30
    x[2850] += 100
    assert [seq for _, status, seq in events(watched(x)) if status == "firing"] == [301, 601, 2851]


@pytest.mark.parametrize("start", [60, 85, 95, 99])
def test_a_shift_during_the_warm_up_opens_nothing_after_it(start):
    x = np.random.default_rng(0).normal(20, 1, 600) + 10 * (np.arange(600) >= start)
    assert events(watched(x)) == []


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
    (alert,) = bench.engine.open_alerts
    assert alert.message.startswith("No usable reading since 2026-09-22 14:15:25 UTC.")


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
@pytest.mark.parametrize("sensitivity", ["medium", "off"])
def test_silence_can_be_set(setting, fires, sensitivity):
    bench, now = paced([1], alerts={"silence": setting, "sensitivity": sensitivity})
    assert bool(tick(bench, now + 3600 * SECOND)) == fires
