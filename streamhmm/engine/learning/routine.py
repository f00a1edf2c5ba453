"""A routine refit: carry on from the running models, where nothing suggests looking for others."""

from dataclasses import replace

import numpy as np

from streamhmm.engine.learning import candidates
from streamhmm.engine.learning.analogue_fit import fit_analogues
from streamhmm.engine.learning.direct_fit import fit_direct
from streamhmm.engine.learning.window import Window
from streamhmm.engine.predictor import Predictor
from streamhmm.hmm.emissions.regression.emission import Regression
from streamhmm.hmm.emissions.seasons import calendar_of
from streamhmm.hmm.kernels.compiling import Floats

BINS, SPARSE = 40, 0.002  # a bin of the earlier readings is sparse with less than that share
NOVEL = 0.015  # of the new readings in sparse bins, which may be a new mode
SAME_PHASE = 0.1  # of a step


def is_search_due(count: int, fitted: int, window: int) -> bool:
    """Until its window is full, then when its readings double, and once in every four windows.

    Continuing a younger stream's models cost its alerts two points on NAB.
    """
    doubled = fitted.bit_length() < count.bit_length()
    return fitted < window or doubled or fitted // (4 * window) < count // (4 * window)


def carried_on(window: Window, current: Predictor, new_share: float) -> Predictor | None:
    """None if the stream has changed, or is of a kind whose refits always search."""
    feed, dynamics = window.feed, current.dynamics
    if feed.shared or feed.features or dynamics is None or current.gauge != window.gauge:
        return None
    training, emission = window.training, dynamics.emission
    assert isinstance(emission, Regression)
    calendar = calendar_of(training)
    shift = abs((calendar["phase"] - emission.phase + 0.5) % 1 - 0.5)
    is_alike = (calendar["interval"], calendar["periods"]) == (emission.interval, emission.periods)
    if not (is_alike and shift < SAME_PHASE and emission.counts == training.are_counts):
        return None
    if (current.dynamics_leads and current.direct is None) or _is_novel(
        training.values[:, 0], new_share
    ):
        return None
    regime = current.regime  # bands follow their stream by themselves
    if not regime.emission.remembers:
        regime = candidates.improved(feed, regime, training)
    dynamics = candidates.dynamics_continued(dynamics, training)
    direct = current.direct
    if direct is not None and feed.horizon > 1:  # otherwise only the dashboard asks for it
        direct = fit_direct(dynamics, training, feed.horizon)
    analogues = None if current.analogues is None else fit_analogues(regime, training)
    return replace(current, regime=regime, dynamics=dynamics, direct=direct, analogues=analogues)


def _is_novel(readings: Floats, new_share: float) -> bool:
    split = int(len(readings) * (1 - min(new_share, 1)))
    earlier, new = (part[np.isfinite(part)] for part in np.split(readings, [split]))
    if not (len(earlier) and len(new)):
        return True
    low, width = earlier.min(), np.ptp(earlier) * (1 + 1e-9) + 1e-100
    bins = [
        np.clip((part - low) / width * BINS + 1, 0, BINS + 1).astype(int) for part in (earlier, new)
    ]
    shares = np.bincount(bins[0], minlength=BINS + 2) / len(earlier)
    return bool((shares[bins[1]] < SPARSE).mean() > NOVEL)
