"""Loading or compiling kernels ahead of need, by running each path on a few made-up readings."""

import numpy as np

from streamhmm.engine.configuring import new_engine
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.ingest.observations import Observations, Readings
from streamhmm.engine.learning.schedule import FIRST_FIT
from streamhmm.engine.offline import run_through
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.hmm.kernels.unrolling import WORTH_COMPILING
from streamhmm.hmm.learning.fit import fit
from streamhmm.hmm.learning.search import MOST_CHOSEN_STATES


def warm_up() -> None:
    """What the worker needs before its first message."""
    engine, batch = _sample()
    engine.step(batch, 0)
    engine.past(0)
    engine.slice_size(batch.stream)


def warm_up_learning() -> Engine:
    """What a refit needs."""
    engine, batch = _sample()
    list(run_through(engine, batch))
    return engine


def warm_up_forecasting() -> None:
    """What looking several steps ahead needs."""
    forecaster = warm_up_learning().stream("sample").forecaster()
    assert forecaster
    forecaster.outlook(2, total=True)
    forecaster.passing("above", 0, 1)


def warm_up_everything() -> None:
    warm_up_forecasting()
    model = fit([0.5, 1.5], states=1).model
    model.decode(model.sample(2)[0])
    model.online().predict()
    model.online().step(1.0)
    long = np.arange(WORTH_COMPILING) % 7.5
    for states in range(1, MOST_CHOSEN_STATES + 1):
        fit(long, family="gaussian", states=states, restarts=1, max_iter=1).model.decode(long)


def _sample() -> tuple[Engine, Observations]:
    engine = new_engine([Feed(FeedSettings(topic="sample"))])
    steps = np.arange(FIRST_FIT + 1)
    readings = Readings(
        ["sample"], [0], steps * 0, steps, np.arange(0.5, len(steps)).reshape(-1, 1)
    )
    return engine, engine.introduce(Intake(engine, Limits()).admit(readings, 0).entry)
