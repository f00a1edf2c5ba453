"""Cutting a stream's past into the stays that analogues come from; see `forecast/analogues.py`."""

import numpy as np

from streamhmm.engine.forecast.analogues import ANALOGUES, MODE, STAY
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import as_floats
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.learning.stays import Runs
from streamhmm.hmm.model import HMM
from streamhmm.hmm.series import STEP

NEWEST = 3000  # readings
FEWEST_STAYS = 20
LEAST_SHARE_SEEN = 0.9


def fit_analogues(regime: HMM, training: Training) -> Floats | None:
    """Packed. None unless its modes have a rhythm, and it has a reading at nearly every step."""
    series = training.series
    x, links = series.values[-NEWEST:, 0], series.links[-NEWEST:]
    seen = np.isfinite(x)
    is_regular = min(seen.mean(), (links == STEP).mean()) >= LEAST_SHARE_SEEN
    if not (regime.ordered and regime.stays and is_regular) or series.starts.sum() > 1:
        return None
    x = x[np.maximum.accumulate(np.arange(len(x)) * seen)][seen.argmax() :]
    path = regime.decode(x)
    levels = [np.median(x[path == k]) for k in range(len(regime.states)) if (path == k).any()]
    if len(levels) < len(regime.states) or (np.diff(levels) <= 0).any():
        return None
    tops = [_between(x[path == k], x[path == k + 1]) for k in range(len(levels) - 1)]
    runs = Runs.of(np.searchsorted(np.sort(tops), x), np.arange(len(x)) == 0)
    # Whole cycles, each of which knows the two stays before it.
    ends = 3 + np.flatnonzero(runs.states[3:] == runs.states[-1])
    if not len(ends) or ends[-1] - ends[0] < FEWEST_STAYS:
        return None
    kept = np.arange(ends[0], ends[-1])
    values = x[runs.starts[ends[0]] : runs.starts[ends[-1]]]
    stays = np.zeros(len(kept), STAY)
    stays["mode"], stays["length"] = runs.states[kept], runs.lengths[kept]
    stays["start"] = runs.starts[kept] - runs.starts[kept[0]]
    stays["previous"], stays["before"] = runs.lengths[kept - 1], runs.lengths[kept - 2]
    modes = np.ones(len(levels), MODE)
    modes["top"][:-1] = np.sort(tops)
    for k in np.unique(stays["mode"]):
        own, readings = (
            stays[stays["mode"] == k],
            values[np.repeat(stays["mode"] == k, stays["length"])],
        )
        modes[k]["longest"] = own["length"].max()
        modes[k]["previous"] = max(_spread(own["previous"]), 0.5)
        modes[k]["before"] = max(_spread(own["before"]), 0.5)
        modes[k]["level"] = _spread(readings) + 0.01 * np.diff(levels).min()
    head = as_floats(ANALOGUES, modes=len(modes), stays=len(stays))
    return np.concatenate([head, modes.view(np.float64), stays.view(np.float64), values])


def _between(lower: Floats, upper: Floats) -> float:
    return float(np.quantile(lower, 0.9) + np.quantile(upper, 0.1)) / 2


def _spread(x: Floats) -> float:
    return float(np.ptp(np.quantile(x, [0.15, 0.85]))) / 2
