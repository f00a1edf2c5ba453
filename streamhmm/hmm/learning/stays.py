"""Learning how long each state lasts, from the stays on the most likely path."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints
from streamhmm.hmm.model import HMM
from streamhmm.hmm.series import STAY, Series
from streamhmm.hmm.stays import MOST_PHASES, Stay

PHASES, PHASES_IN_ALL = 128, 640  # the most for one state, and for all
FEWEST_STAYS = 5
NEWEST_STAYS = 300
MEMORYLESS_SHARE = 0.05  # of stays are taken to be of any length, so that none is ruled out
NARROWEST = 0.04  # the least that a length is blurred, as a share of it
# Stays must be this much likelier than if they were memoryless, in nats: in all, and for each.
# A path smooths away the shortest stays, which alone would pass a lower bar.
GAIN, GAIN_PER_STAY = 3.0, 0.1


class Runs(NamedTuple):
    """The stays on a path."""

    states: Ints
    starts: Ints
    lengths: Ints
    whole: Flags  # neither end is cut off by its sequence's

    @classmethod
    def of(cls, path: Ints, sequence_starts: Flags) -> "Runs":
        starts = np.flatnonzero(sequence_starts | (np.diff(path, prepend=-1) != 0))
        cut = np.r_[sequence_starts[starts], True]
        return cls(path[starts], starts, np.diff(starts, append=len(path)), ~(cut[:-1] | cut[1:]))


def with_stays(model: HMM, series: Series) -> HMM:
    """The model, with a stay for each state that is plainly not memoryless."""
    count = len(model.states)
    if count < 2 or series.leaps.any():
        return model
    runs = Runs.of(model.decode(series), series.starts)
    steps = np.add.reduceat(series.links != STAY, runs.starts, dtype=np.int64).clip(1)
    phases = max(min(PHASES, PHASES_IN_ALL // count), 2)
    stays = [_stay(steps[runs.whole & (runs.states == k)], phases) for k in range(count)]
    if count * phases > MOST_PHASES or (np.diag(model.transition) >= 1).any():
        return model
    return model.changed(stays=stays if any(stays) else None)


def _stay(lengths: Ints, phases: int) -> Stay | None:
    """A kernel estimate on the logarithms, if it beats a geometric when each stay is left out."""
    lengths = lengths[-NEWEST_STAYS:]
    if len(lengths) < FEWEST_STAYS or lengths.max() == 1:
        return None
    logs, staying = np.log(lengths), 1 - 1 / lengths.mean()
    low, high = np.quantile(logs, [0.25, 0.75])
    width = max(
        0.9 * min(logs.std(), (high - low) / 1.34) * len(logs) ** -0.2, NARROWEST
    )  # Silverman

    def outlasting(steps: Ints | Floats) -> Floats:
        """For each stay's kernel, the chance of lasting more than each number of steps."""
        blurred = ndtr((logs[:, None] - np.log(steps + 0.5)) / width)
        return np.where(
            steps > 0, (1 - MEMORYLESS_SHARE) * blurred + MEMORYLESS_SHARE * staying**steps, 1
        )

    chances = outlasting(lengths - 1) - outlasting(lengths)
    left_out = (chances.sum(axis=0) - np.diag(chances)) / (len(lengths) - 1)
    memoryless = np.log1p(-staying) + (lengths - 1) * np.log(staying)
    if (np.log(left_out + TINY) - memoryless).sum() < GAIN + GAIN_PER_STAY * len(lengths):
        return None
    span = np.quantile(lengths, 0.95) * np.exp(2 * width)
    stride = max(float(span) / (phases - 1), 1.0)
    surviving = (
        outlasting(stride * np.arange(np.ceil(span / stride - 1e-9) + 1)).mean(axis=0) + TINY
    )
    leaving = 1 - (surviving[1:] / surviving[:-1]) ** (1 / stride)
    # One that has outlasted nearly all is as likely to go on as to end soon.
    leaving = np.r_[leaving, 1 - staying].clip(1e-6, 1 - 1e-6)
    return Stay.model_construct(
        leaving=np.array([float(f"{p:.3g}") for p in leaving]).clip(max=0.999),
        stride=round(stride, 3),
    )
