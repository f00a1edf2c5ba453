"""Clocks that are unset, stuck or in the wrong zone, and sources that catch up."""

import numpy as np
import pytest
from pytest import approx

from streamhmm.base.topics import matches
from streamhmm.engine.entries import Ticked
from streamhmm.engine.learning.jobs import Task, make_job
from streamhmm.engine.settings import Limits
from streamhmm.formats.decoder import Decoder
from streamhmm.service.clocks import Clocks
from streamhmm.transport.protocol import Delivery
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import gaussian

MODEL = gaussian([20], [1], [[1]])
NOW, DAY = ARRIVAL // 10**6, 86_400


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(20, 1, count)


def statuses(records):
    return [record["status"] for record in records]


@pytest.mark.parametrize("recovers", [True, False])
@pytest.mark.parametrize("start", [5, 946_684_800])
def test_an_unset_clock_as_a_refit_falls_due_harms_nothing(start, recovers):
    bench = Bench({"refit": {"every": 100}})
    bench.send(stamped(noise(222), 60))
    bench.send(stamped(noise(12, 1), 60, start))
    assert bench.engine.tables.streams["fitted"][0] == 230
    rest = stamped([*noise(5, 2), 60], 60, 1_700_006_400 + 234 * 60 if recovers else start + 720)
    bench.send(rest[:2])
    bench.engine.apply(Ticked(), ARRIVAL)
    bench.send(rest[2:])
    assert [(alert["kind"], alert["seq"]) for alert in bench.alerts] == [("outlier", 240)]
    job = make_job(bench.engine, Task(0, 0))
    assert len(job.members[0].past(None, 8000)) == (228 if recovers else 240)


@pytest.mark.parametrize(
    ("step", "end"),
    [(DAY, NOW), (DAY, NOW - 400 * DAY), (60, NOW)],
    ids=["days", "replay", "minutes"],
)
def test_rows_that_catch_up_are_late_however_they_are_batched(step, end):
    payloads, bench = stamped(noise(60), step, end - 59 * step), Bench({"model": MODEL})
    bench.send(payloads[:48] + payloads[56:])
    old = [payload | {"value": 90} for payload in payloads[48:56]]
    records = bench.send(old[:3], now=ARRIVAL + 1000)
    for n, payload in enumerate(old[3:]):
        records += bench.send([payload], now=ARRIVAL + (n + 1) * 100_000)
    assert (statuses(records), bench.alerts) == (["late"] * 8, [])
    before = bench.engine.stream("s").forecaster().memory.copy()
    bench.engine.tables.distrust(0)
    assert bench.engine.stream("s").forecaster().memory == approx(before, nan_ok=True)


def test_old_times_that_come_at_their_own_pace_are_a_clock_set_back():
    bench = Bench({"model": MODEL})
    bench.send(stamped(noise(20), DAY, NOW - 19 * DAY))
    records = [
        bench.send([payload], now=ARRIVAL + (n + 1) * DAY * 10**6)[0]
        for n, payload in enumerate(stamped(noise(6, 1), DAY, NOW - 10 * DAY))
    ]
    assert statuses(records) == ["late"] * 4 + ["ok"] * 2


@pytest.mark.parametrize("batch", [1, 100])
def test_under_a_stuck_clock_a_change_of_value_is_never_a_repeat(batch):
    bench = Bench({"model": MODEL})
    bench.send(stamped([20], 1))
    payloads = [{"ts": 5, "value": 20 + n % 2} for n in range(100)]
    for first in range(0, 100, batch):
        bench.send(payloads[first : first + batch])
    bench.send(payloads[-1:])
    assert (bench.engine.stream("s").seq, bench.repeats) == (101, 1)


def test_a_stuck_clock_reads_no_history(monkeypatch):
    bench, read = Bench({"model": MODEL}), []
    bench.send(stamped(noise(500), 0))
    past = bench.engine.past
    monkeypatch.setattr(
        bench.engine, "past", lambda *a, **k: read.append(past(*a, **k)) or read[-1]
    )
    bench.send(stamped([1], 0))
    assert [len(own) for own in read] == [1]


def test_a_large_old_import_does_not_crowd_live_readings_out_of_a_refit():
    bench, payloads = Bench({"model": MODEL, "refit": {"window": 50}}), stamped(noise(190), DAY)
    bench.send(payloads[130:])
    bench.send(payloads[:130][::-1])
    past = make_job(bench.engine, Task(0, 0)).members[0].past(None, 50)
    assert (past.ts // 10**6).tolist() == [payload["ts"] for payload in payloads[-50:]]


@pytest.mark.parametrize(
    ("hours", "noted"), [(9, 1), (5.5, 1), (-5, 1), (0, 0), (-1, 0), (-4.2, 0)]
)
def test_local_time_in_another_zone_is_noted_once(hours, noted, caplog):
    feeds = Bench().feeds
    clocks, decoder = Clocks(feeds), Decoder(feeds, Limits(), matches)

    def send(ts):
        local = np.datetime64(int(ts), "s")
        message = Delivery("s", f'{{"ts": "{local}", "value": 1}}'.encode())
        clocks.check(decoder.decode([message], ARRIVAL).readings, ARRIVAL)

    for n in range(5):
        send(NOW + hours * 3600 + n)
    assert ["`timezone`" in note for note in clocks.notes] == [True] * noted
    assert caplog.messages == clocks.notes
    send(NOW)
    assert clocks.notes == []
