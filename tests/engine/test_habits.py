"""Alerts about how long a stream stays in its states, and when."""

import numpy as np
import pytest

from tests.engine.test_alerts import MODEL, SECOND, events, tick, watched
from tests.engine.test_states import cycles
from tests.engines import ARRIVAL, stamped

MONDAY, DAY = 1_338_768_000, 86_400


def fridge(count=30, on=15, off=30):
    return cycles(count, (0, off), (70, on), seed=count)


def as_symbols(x):
    return np.where(x > 0, "ON", "OFF")


@pytest.mark.parametrize("form", [np.asarray, as_symbols])
@pytest.mark.parametrize(
    ("fault", "words"), [("on", "has been"), ("off", "has been"), ("cycling", "short cycling")]
)
def test_a_compressor_fault_is_open_while_it_lasts_and_is_caught_again(fault, words, form):
    bad = {"on": cycles(1, (70, 500)), "off": np.zeros(500), "cycling": fridge(80, 3, 3)}[fault]
    parts = [fridge(), bad, fridge(20), bad, fridge(3)]
    ends = np.cumsum([len(part) for part in parts])
    bench = watched(stamped(form(np.concatenate(parts)), 60))
    stuck = [alert for alert in bench.alerts if alert["kind"] == "stuck"]
    assert [alert["outcome"] for alert in stuck] == [None, "recovered"] * 2
    for alert, moment in zip(stuck, ends, strict=False):
        assert 0 < alert["seq"] - moment < 100
    assert words in stuck[0]["message"]


def test_stays_with_no_rhythm_are_never_stuck():
    assert events(watched(MODEL.sample(20_000, seed=1)[0], model=MODEL)) == []


def heater(days, last=None):
    """At one reading in ten minutes: on from 6 to 18 on weekdays, and in `last` on the last day."""
    step = np.arange(days * 144)
    hour, day = step % 144 / 6, step // 144
    on = (hour >= 6) & (hour < 18) & (day % 7 < 5)
    if last:
        on[-144:] = np.any([(hour[-144:] >= a) & (hour[-144:] < b) for a, b in last], axis=0)
    return on * np.random.default_rng(0).normal(2000, 30, len(step))


@pytest.mark.parametrize("form", [np.asarray, as_symbols])
@pytest.mark.parametrize(("hours", "seq"), [(None, None), ([(1, 3), (6, 18)], 9), ([(0, 0)], 43)])
def test_the_wrong_state_for_the_time_is_a_fault_and_a_weekend_is_not(hours, seq, form):
    bench = watched(stamped(form(heater(24, hours)), 600, MONDAY))
    late = [
        (kind, at - 23 * 144)
        for kind, status, at in events(bench)
        if at > 7 * 144 and status == "firing"
    ]
    assert late == ([("off_schedule", seq)] if seq else [])


def changes(x, step):
    payloads = stamped(as_symbols(x), step, MONDAY)
    return [payloads[i] for i in np.flatnonzero(np.diff(x > 0, prepend=True))]


def test_a_feed_of_changes_gets_stuck_without_news():
    bench = watched(changes(fridge(40), 60), interval="1m", hold=True)
    assert tick(bench, ARRIVAL + 17 * 60 * SECOND) == []
    assert tick(bench, ARRIVAL + 60 * 60 * SECOND) == [("stuck", "firing")]
    bench.send(stamped(["OFF"], 0, MONDAY + 2 * DAY))
    assert events(bench)[-1][:2] == ("stuck", "resolved")


def test_a_feed_of_changes_misses_its_start_without_news():
    bench = watched(changes(heater(44), 600), interval="10m", hold=True)  # to 18:00 on a Tuesday
    assert tick(bench, ARRIVAL + 12 * 3600 * SECOND) == []
    assert tick(bench, ARRIVAL + 14 * 3600 * SECOND) == [("off_schedule", "firing")]
    (alert,) = bench.engine.open_alerts
    assert alert.message == "It stayed 'OFF' around 07:00, when it is usually active on weekdays."
