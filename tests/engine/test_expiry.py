"""Streams that expire while a refit is due or under way."""

import numpy as np

from streamhmm.engine.entries import Expired
from streamhmm.engine.learning.jobs import Task, conclude, due_tasks, make_job, work
from tests.engines import ARRIVAL, Bench

READINGS = np.random.default_rng(0).normal(10, 1, 40).tolist()


def test_a_refit_is_dropped_if_its_stream_expired_even_though_the_name_came_back():
    bench = Bench()
    bench.send(READINGS)
    job = make_job(bench.engine, Task(0, 0))
    finding = work(job, None)
    assert conclude(bench.engine, job, finding, ARRIVAL)
    bench.engine.apply(Expired([0]), ARRIVAL)
    bench.send(READINGS)
    assert conclude(bench.engine, job, finding, ARRIVAL) is None


def test_a_shared_refit_outlives_a_stream_that_it_learnt_from():
    bench = Bench({"learn": {"pool": True}})
    bench.deliver([(topic, reading) for reading in READINGS for topic in "ab"])
    job = make_job(bench.engine, Task(0))
    bench.engine.apply(Expired([0]), ARRIVAL)
    assert conclude(bench.engine, job, work(job, None), ARRIVAL).count == 80


def test_a_feed_whose_streams_have_all_expired_has_no_refit_due():
    bench = Bench({"learn": {"pool": True}})
    bench.send(READINGS)
    bench.engine.tables.feed_rows["due"] = 0
    assert due_tasks(bench.engine, ARRIVAL) == [Task(0)]
    bench.engine.apply(Expired([0]), ARRIVAL)
    assert due_tasks(bench.engine, ARRIVAL) == []
