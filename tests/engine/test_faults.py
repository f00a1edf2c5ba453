"""An error after the commit costs one entry or one stream, and never the worker."""

from unittest.mock import patch

import numba
import numpy as np
import pytest

from streamhmm.engine import engine
from streamhmm.engine.entries import Observed
from streamhmm.engine.ingest.observations import Observations, Past
from streamhmm.engine.learning import schedule
from streamhmm.engine.learning.jobs import due_tasks
from streamhmm.engine.step.filtering import encode_all
from streamhmm.engine.step.replay import Replay
from streamhmm.storage.journal import Commit
from tests.engines import Bench
from tests.models import gaussian
from tests.service.feeds import WARDS, assert_filtered
from tests.storage.stores import Unplugged

TANK = [("tank", x) for x in np.random.default_rng(0).normal(10, 1, 40).tolist()]


@pytest.fixture
def start(tmp_path):
    return lambda **more: Unplugged(tmp_path / "data", [WARDS, {"topic": "tank", **more}])


def test_refits_that_are_as_far_apart_as_can_be_written(start):
    with start(refit={"every": 2**63 - 1}) as worker:
        worker.send(TANK)
        worker.refit()
        assert worker.send(TANK)[-1]["status"] == "ok"
        assert not due_tasks(worker.engine, 0) and not worker.durable.faults.count


def test_a_refit_that_raises_is_set_aside_at_every_start(start, tmp_path, caplog):
    plan = schedule.plan

    def broken(row, refit, *more):
        return 1 / 0 if refit and row["fitted"] else plan(row, refit, *more)

    with patch.object(schedule, "plan", broken):
        with start() as worker:
            worker.send(TANK)
            worker.refit()
            assert "Set aside journal entry 2 (refitted, of tank)" in caplog.text
            assert (tmp_path / "data" / "set-aside" / "2.msgpack").exists()
            assert not due_tasks(worker.engine, 0)
            newest = worker.send(TANK[:1])
        with start() as worker:
            assert list(worker.newest.values()) == newest
            assert worker.worker.registry.get_sample_value("streamhmm_faults_total") == 1


def test_a_stream_that_raises_is_rebuilt_and_costs_its_batch_nothing(start, caplog):
    with start() as worker:
        with patch.object(engine, "announce", side_effect=KeyError):
            results = worker.send([("ward/a", 4), ("ward/b", 400), ("ward/a", 5)])
        assert len(results) == 3 and "Rebuilding ward/b from its history" in caplog.text
        assert_filtered(worker.send([("ward/b", 12)])[0], [400, 12])
        worker.send([("ward/b", 4)] * 60)
        assert worker.durable.faults.count == 1


def test_observations_of_no_stream_are_set_aside_and_the_rest_applied(start):
    with start() as worker:
        worker.send([("ward/a", 4)])
        batch = Observations.empty(1, 3)
        batch.stream[:], batch.values[:] = [0, 99_999, -5], 7
        worker.durable.enter(Commit(0, Observed(batch.to_bytes(), 1)))
    with start() as worker:
        assert worker.values("ward/a") == [4, 7]


def test_observations_that_lack_columns_never_reach_a_kernel():
    bench = Bench({"value": ["x", "y"]})
    bench.send([{"x": 1, "y": 2}])
    with pytest.raises(ValueError, match="columns"):
        bench.engine.step(Observations.empty(1, 1), 0)
    with pytest.raises(ValueError, match="columns"):
        scalar = Bench({"model": gaussian([0], [1], [[1]])}).feeds[0]
        Replay(scalar, scalar.predictor).follow(Past.empty(2, 1))


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="run by `make test-bounds`")
def test_checked_kernels_do_notice_an_overrun():
    with pytest.raises(IndexError):
        encode_all(np.empty((1, 0)), np.empty(0))
