"""What a stream costs follows its own readings, and not its gaps or its neighbours."""

import numpy as np
import pytest

from streamhmm.engine.entries import Expired
from streamhmm.engine.learning.jobs import Task, make_job
from streamhmm.engine.learning.window import Window
from streamhmm.hmm.inference.backward import forward_backward
from streamhmm.hmm.series import LINK_STEPS, START, STEP, Series, link_over
from streamhmm.service.config.config import load_config
from streamhmm.transport.protocol import Delivery
from tests.engines import ARRIVAL, Bench, stamped
from tests.models import gaussian, three_states


def test_an_idle_wide_feed_widens_nothing():
    wide = {"topic": "wide", "value": [f"x{n}" for n in range(256)]}
    bench = Bench(wide, {"topic": "s", "model": three_states("gaussian")})
    bench.send([{"x0": 1}], "wide")
    readings = bench.decoder.decode([Delivery("s", b"1")], ARRIVAL).readings
    entry = bench.intake.admit(readings, ARRIVAL).entry
    assert len(entry.observations) == 25
    assert bench.engine.apply(entry, ARRIVAL).numbers.shape == (1, 10)


def test_symbols_are_their_streams_own_and_go_with_the_last_of_them():
    bench = Bench()
    bench.deliver([("a", "shared"), ("a", "only a"), ("b", "Shared"), ("c", "only c")])
    assert list(make_job(bench.engine, Task(0, 1)).spellings.values()) == ["shared"]
    bench.engine.apply(Expired([0]), ARRIVAL)
    assert list(bench.engine.symbols.values()) == ["shared", "only c"]
    bench.engine.apply(Expired([1, 2]), ARRIVAL)
    assert not bench.engine.symbols


def test_sparse_readings_are_learned_from_without_a_row_for_every_step():
    truth = gaussian([0, 10], [1, 1], [[0.95, 0.05], [0.05, 0.95]])
    bench = Bench({"interval": "1s"})
    bench.send(stamped(truth.sample(1000, seed=0)[0], 900))
    window = Window.of(bench.feeds[0], [bench.engine.past(0)], None, {})
    assert len(window.training.series) == 1000
    between_readings = np.linalg.matrix_power(bench.predictor.regime.transition, 900)
    assert between_readings == pytest.approx(truth.transition, abs=0.03)


@pytest.mark.parametrize("kind", ["gaussian", "categorical", "regression"])
def test_a_leap_is_as_many_steps_with_nothing_observed(kind):
    model, rng = three_states(kind), np.random.default_rng(0)
    values = model.emission.encode(model.sample(60, seed=0)[0])
    steps = rng.choice(LINK_STEPS[STEP : STEP + 40], 60)
    steps[0] = 1
    places = np.cumsum(steps) - 1
    spread = np.full((places[-1] + 1, values.shape[1]), np.nan)
    spread[places] = values
    leaping = Series(values, np.r_[START, link_over(steps[1:])].astype(np.uint8))
    short, long = (
        forward_backward(model.packed, model.emission.prepare(s), s.links, counting=True)
        for s in (leaping, Series.of(spread))
    )
    assert short.smoothed == pytest.approx(long.smoothed[places], abs=1e-9)
    assert short.transitions == pytest.approx(long.transitions, rel=1e-9)
    assert short.likelihood.log == pytest.approx(long.likelihood.log, rel=1e-9)
    assert (model.decode(leaping) == short.smoothed.argmax(axis=1)).mean() > 0.9


def test_a_forecast_too_large_to_work_out_is_refused():
    feed = {"topic": "t", "value": [f"x{n}" for n in range(100)], "forecast": {"steps": 1000}}
    with pytest.raises(ValueError, match="1000 steps of 100 features"):
        load_config(None, {"feeds": [feed]}).load_feeds()
