"""A predictor, and a stream's memory under it, as the flat arrays that kernels read.

    packed:  PREDICTOR | symbol keys | labels | sources | regime model | dynamics model
             | direct regressions | analogues
    memory:  the regime model's | the dynamics model's | the detector's | its stays
             | its extremes | its moment | its profiles | its gauge
    work:    the regime model's rows | the dynamics model's | the reading | the errors

Where readings are revised, a second copy of the memory follows: that from before the last reading.
"""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from streamhmm.engine.forecast.analogues import MOMENT
from streamhmm.engine.forecast.bounds import EXTREMES
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.step.gauge import GAUGE
from streamhmm.hmm.kernels.compiling import Floats, shared
from streamhmm.hmm.kernels.layout import WORK_ROWS, Filter, Memory, View, Work, record
from streamhmm.hmm.kernels.views import records

PREDICTOR, PREDICTOR_SIZE = record(
    ("symbols", "i8"),
    ("states", "i8"),  # of the regime model
    ("columns", "i8"),  # that the models read
    ("features", "i8"),  # of the feed, which may have some that the models lack
    ("regime_size", "i8"),
    ("dynamics_size", "i8"),  # 0 if there is none
    ("direct_size", "i8"),  # likewise
    ("analogues_size", "i8"),
    ("holidays", "i8"),  # 1 if the models take them, as an input after those columns
    ("regime_memory", "i8"),
    ("dynamics_memory", "i8"),
    ("detector_memory", "i8"),
    ("stays_memory", "i8"),  # 0 unless its states are modes
    ("extremes_memory", "i8"),  # 0 unless it was learned
    ("moment_memory", "i8"),
    ("profiles_memory", "i8"),
    ("gauge_memory", "i8"),  # 0 if readings reach the models unchanged
    ("resting", "i8"),  # the state that a timetable takes for rest
    ("dynamics_leads", "i8"),
    ("work_size", "i8"),
)
_Header: Any = namedtuple("_Header", PREDICTOR.names or ())  # type: ignore[misc]
PREDICTOR_WORK_ROWS = 2 * WORK_ROWS + 2


class Running(NamedTuple):
    """A predictor laid over a stream's memory."""

    keys: Floats  # the readings that stand for the models' symbols
    labels: Floats  # for each of the regime model's states, a number that stands for its name
    features: int  # of the feed
    sources: Floats  # for each of the models' columns, the feed's column that it is
    regime: Filter
    dynamics: Filter  # its model may be empty
    dynamics_leads: bool
    detector: Floats
    stays: Floats
    resting: int
    direct: Floats
    analogues: Floats
    extremes: View  # of each feature
    moment: View  # one, if there are analogues
    profiles: Floats
    gauge: View  # one, or none
    reading: Floats  # room for an observation, as the models read it
    errors: Floats  # and for each feature's distance from the dynamics model's forecast


@shared
def predictor_header(packed: Floats) -> View:
    return records(packed, PREDICTOR)[0]


def header_fields(packed: Floats) -> Any:
    """The header for Python, where each look at a record's field costs a microsecond."""
    return _Header._make(packed[:PREDICTOR_SIZE].view(np.int64).tolist())


@shared
def memory_size(packed: Floats) -> int:
    header = predictor_header(packed)
    size: int = header.regime_memory + header.dynamics_memory + header.detector_memory
    size += header.stays_memory + header.extremes_memory + header.moment_memory
    return int(size + header.profiles_memory + header.gauge_memory)


@shared
def _split(cells: Floats, size: int) -> tuple[Floats, Floats]:
    return cells[:size], cells[size:]


@shared
def running_of(packed: Floats, memory: Memory, work: Work) -> Running:
    header = predictor_header(packed)
    keys, rest = _split(packed[PREDICTOR_SIZE:], header.symbols)
    labels, rest = _split(rest, header.states)
    sources, rest = _split(rest, header.columns)
    regime, rest = _split(rest, header.regime_size)
    dynamics, rest = _split(rest, header.dynamics_size)
    direct, rest = _split(rest, header.direct_size)
    analogues = rest[: header.analogues_size]
    regime_memory, rest = _split(memory, header.regime_memory)
    dynamics_memory, rest = _split(rest, header.dynamics_memory)
    detector, rest = _split(rest, header.detector_memory)
    stays, rest = _split(rest, header.stays_memory)
    extremes, rest = _split(rest, header.extremes_memory)
    moment, rest = _split(rest, header.moment_memory)
    profiles, rest = _split(rest, header.profiles_memory)
    return Running(
        keys,
        labels,
        header.features,
        sources,
        Filter(regime, regime_memory, work[:WORK_ROWS]),
        Filter(dynamics, dynamics_memory, work[WORK_ROWS : 2 * WORK_ROWS]),
        header.dynamics_leads != 0,
        detector,
        stays,
        header.resting,
        direct,
        analogues,
        records(extremes, EXTREMES),
        records(moment, MOMENT),
        profiles,
        records(rest[: header.gauge_memory], GAUGE),
        work[-2][: header.columns + header.holidays],
        work[-1][: header.features if header.dynamics_size else 0],
    )


@shared
def leader(running: Running) -> Filter:
    """The model that gives the forecast, the likelihood and the p-value."""
    return running.dynamics if running.dynamics_leads else running.regime


@shared
def model_feature(running: Running, feature: int) -> int:
    """A feed's feature among the models'; NONE if they have not seen it."""
    for d in range(len(running.sources)):
        if running.sources[d] == feature:
            return d
    return NONE


def predictor_work(size: int) -> Work:
    return np.empty((PREDICTOR_WORK_ROWS, size))
