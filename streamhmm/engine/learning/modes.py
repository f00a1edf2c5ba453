"""Finding the modes of a stream of numbers, such as off and running, if it has any.

The readings are first fitted with up to five levels. Neighbouring levels are then merged until
each group is one that a person would call a mode: it recurs, it lasts, and it stands apart.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamhmm.engine.learning import mode_names
from streamhmm.hmm.arrays import normalised
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.emissions.mixture import Mixed
from streamhmm.hmm.emissions.seasons import periods_of, sampling_interval
from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints, kernel
from streamhmm.hmm.learning.baum_welch import transition_counts
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.learning.stays import Runs
from streamhmm.hmm.model import HMM

FEWEST_VISITS = 3  # something must come back before it is a mode, and not an incident
SHORTEST_STAY = 1.8  # readings, on average; spikes and sentinels come one at a time
COMMON = 0.1  # a group with this share of the readings counts, however briefly it stays
MOST_MODES = 6
PATIENCE = 1000  # readings
# The least gap between two modes, as a share of the whole range. On a device that is often off,
# small loads differ too if one is a multiple of the other, but large ones must differ by more.
GAP, SMALL_LOAD_GAP, LARGE_LOAD_GAP, MULTIPLE = 0.12, 0.04, 0.3, 2.5
VALLEY = 0.15  # the most readings in the middle third of a gap, against the rarer mode's
COARSE = 4  # steps of the sensor, within which an empty valley means nothing
# The correlation of each reading's residual with the next. Below the first, levels explain all
# there is. Above the second, the stream wanders, and has outgrown any modes that run together.
WHITE, WANDERING = 0.2, 0.6
CLOCKWORK = 0.4  # the correlation of the level with that of a season before
SMOOTHERS = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 0.75, 1.0])


class Group(NamedTuple):
    level: float
    spread: float
    readings: int
    lasts: bool
    recurs: bool


class Levels:
    """A fit of plain levels, in rising order, and the path that the readings take through them."""

    def __init__(self, model: HMM, training: Training) -> None:
        self.model, self.training = model.named(), training
        seen = training.observed[:, 0]
        self.whole_path = self.model.decode(training.series)
        self.path, self.values = self.whole_path[seen], training.values[seen, 0]
        self._starts = np.diff(np.cumsum(training.series.starts)[seen], prepend=0) > 0
        self.levels = self.model.emission.levels()

    def groups(self, owners: Ints) -> list[Group]:
        path, found = owners[self.path], []
        visits = np.bincount(Runs.of(path, self._starts).states, minlength=owners[-1] + 1)
        for g, times in enumerate(visits.tolist()):
            values = self.values[path == g]
            low, level, high = np.quantile(
                values if times else self.levels[owners == g], [0.25, 0.5, 0.75]
            )
            lasts = len(values) >= min(SHORTEST_STAY * times, COMMON * len(path)) and times > 0
            found.append(
                Group(level, (high - low) / 1.35, len(values), lasts, times >= FEWEST_VISITS)
            )
        return found

    def has_valley(self, low: Group, high: Group) -> bool:
        third = (high.level - low.level) / 3
        between = (self.values > low.level + third) & (self.values < high.level - third)
        is_switch = low.level == 0 and not ((self.values > 0) & (self.values < high.level)).any()
        is_coarse = 3 * third < COARSE * self.training.resolution[0]
        is_clear = not is_coarse or (is_switch and self.values.max() == high.level)
        return bool(is_clear and between.sum() <= VALLEY * min(low.readings, high.readings))

    @cached_property
    def persistence(self) -> float:
        spreads = np.array(
            [self.model.emission.describe(k)["spread"] for k in range(len(self.levels))]
        )
        residuals = (self.values - self.levels[self.path]) / (spreads[self.path] + TINY)
        return _correlation(residuals.clip(-3, 3), 1)

    @cached_property
    def are_markov(self) -> bool:
        """Whether it jumps between the levels by chance, which makes even close ones modes."""
        series = self.training.series
        if len(self.levels) < 2 or self.persistence > WHITE:
            return False
        periods = periods_of(series, sampling_interval(series))
        if any(_correlation(self.levels[self.whole_path], round(p)) > CLOCKWORK for p in periods):
            return False
        expected = (
            self.model.filter(series)[self.training.observed[:, 0]]
            @ self.model.transition
            @ self.levels
        )
        errors = ((self.values[1:] - expected[:-1]) ** 2).sum()
        fitted = len(self.levels) * (len(self.levels) + 1) / len(self.values)
        return bool(errors * (1 + 2 * fitted) < _smoothing_error(self.values, SMOOTHERS))


def find_modes(levels: Levels, known: HMM | None) -> HMM | None:
    """A model with a state for each mode, among them all that are `known`; None if it has none."""
    owners = np.arange(len(levels.levels))
    homes = mode_names.nearest(levels.levels, known) if known else np.zeros_like(owners)
    room = MOST_MODES - (len(known.states) if known else 1)
    is_early = any(group.lasts and not group.recurs for group in levels.groups(owners))
    while True:
        groups = levels.groups(owners)
        # Two modes that are known stay apart.
        open_to_doubt = np.diff(homes)[np.diff(owners) > 0] == 0
        weak = open_to_doubt & ~_are_apart(levels, groups, known)
        if not weak.any() and open_to_doubt.sum() <= room:
            break
        owners = _merged(owners, groups, weak if weak.any() else open_to_doubt)
    has_valley = any(levels.has_valley(*pair) for pair in pairwise(groups))
    if known and levels.persistence > WANDERING and not has_valley:
        return None
    # A level that has yet to come back may be a mode, and a name is for good: wait and see.
    wait = is_early and levels.persistence <= WHITE and len(levels.values) < PATIENCE
    if not known and (len(groups) < 2 or wait):
        return None
    return _model(levels, owners, mode_names.names(groups, known), known)


def told_modes(levels: Levels, names: tuple[str, ...]) -> HMM:
    """One for each name. There must be at least that many levels."""
    owners = np.arange(len(levels.levels))
    while len(groups := levels.groups(owners)) > len(names):
        strays = np.array([not (low.lasts and high.lasts) for low, high in pairwise(groups)])
        owners = _merged(owners, groups, strays if strays.any() else ~strays)
    return _model(levels, owners, list(names), None)


def _are_apart(levels: Levels, groups: list[Group], known: HMM | None) -> Flags:
    """For each two neighbours."""
    real = [group for group in groups if group.lasts and group.recurs] or groups
    extent = [group.level for group in real] + (known.emission.levels().tolist() if known else [])
    whole = max(extent) - min(extent)
    is_often_off = mode_names.is_off(real[0].level, real[0].spread, max(extent))

    def apart(low: Group, high: Group) -> bool:
        if not (whole and low.lasts and low.recurs and high.lasts and high.recurs):
            return False
        gap = (high.level - low.level) / whole
        if gap >= GAP and levels.are_markov:
            return high.level - low.level > max(low.spread, high.spread)
        is_multiple = high.level >= MULTIPLE * low.level
        least = (SMALL_LOAD_GAP if is_multiple else LARGE_LOAD_GAP) if is_often_off else GAP
        return gap >= least and levels.has_valley(low, high)

    return np.array([apart(*pair) for pair in pairwise(groups)], dtype=np.bool_)


def _merged(owners: Ints, groups: list[Group], allowed: Flags) -> Ints:
    """With the nearest two neighbours, of those allowed, as one."""
    gaps = np.diff(mode_names.perceived(np.array([group.level for group in groups])))
    return np.asarray(owners - (owners > np.where(allowed, gaps, np.inf).argmin()))


def _model(levels: Levels, owners: Ints, names: list[str], known: HMM | None) -> HMM:
    """A known mode that the readings have not visited keeps its components."""
    model, training = levels.model, levels.training
    absent = [k for k, name in enumerate(known.states) if name not in names] if known else []
    if len(names) == len(owners) and not absent:
        return model.changed(states=tuple(names))
    parts = [
        Mixed.of(model.emission, owners, np.bincount(levels.path, minlength=len(owners)) + 1.0)
    ]
    if known and absent:
        parts.append(Mixed.over(known.emission).reordered(np.array(absent)))
        names += [known.states[k] for k in absent]
    path = np.eye(len(names))[owners[levels.whole_path]]
    moves = (path[:-1] * ~training.series.starts[1:, None]).T @ path[1:]
    moves += np.diag(training.series.leaps @ path)
    transition = normalised(transition_counts(moves, training.priors))
    model = HMM.model_construct(
        states=tuple(names), transition=transition, emission=Mixed.joined(parts)
    )
    order = np.argsort(model.emission.levels(), kind="stable")
    return model.reordered(order).changed(states=tuple(names[k] for k in order))


def _correlation(values: Floats, lag: int) -> float:
    centred = values - values.mean()
    pairs = len(values) - lag
    return (
        float(centred[lag:] @ centred[:pairs] / (centred[lag:] @ centred[lag:] + TINY))
        if pairs > lag
        else 0.0
    )


@kernel
def _smoothing_error(values: Floats, gains: Floats) -> float:
    """The least squared error of any exponentially weighted mean, as a forecast."""
    least = np.inf
    for gain in gains:
        mean, total = values[0], 0.0
        for t in range(1, len(values)):
            total += (values[t] - mean) ** 2
            mean += max(gain, 1 / (t + 1)) * (values[t] - mean)
        least = min(least, total)
    return least
