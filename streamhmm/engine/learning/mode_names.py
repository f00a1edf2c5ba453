"""Naming modes. A name goes with its mode through every refit, and is never given to another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from streamhmm.hmm.emissions.base import LEVEL_NAMES
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.model import HMM

if TYPE_CHECKING:
    from streamhmm.engine.learning.modes import Group

LADDER = ("off", "very low", "low", "normal", "on", "high", "very high")
FOR_A_NEW_MODE = ("normal", "high", "low", "very high", "very low")  # the first that fits its place
WHEN_OFF = {2: ("off", "on"), 3: ("off", "low", "high"), 4: ("off", "low", "normal", "high")}
OFF_LEVEL, OFF_SPREAD = 1 / 8, 1 / 20  # the most, as shares of the level that it is compared with


def is_off(level: float, spread: float, other: float) -> bool:
    return abs(level) <= OFF_LEVEL * other and spread <= OFF_SPREAD * other


def perceived(levels: Floats, among: Floats | None = None) -> Floats:
    """On a scale where loads that rise from nothing differ by their ratios too."""
    among = levels if among is None else among
    from_nothing = abs(among.min()) <= OFF_LEVEL * among.max()
    return np.sign(levels) * np.sqrt(np.abs(levels)) if from_nothing else levels


def nearest(levels: Floats, known: HMM) -> Ints:
    """The known mode that each level is in."""
    theirs = known.emission.levels()
    return np.asarray(np.abs(perceived(levels, theirs)[:, None] - perceived(theirs)).argmin(axis=1))


def names(groups: Sequence["Group"], known: HMM | None) -> list[str]:
    levels = np.array([group.level for group in groups])
    if known is None:
        off = is_off(groups[0].level, groups[0].spread, groups[1].level)
        return list((off and WHEN_OFF.get(len(groups))) or LEVEL_NAMES[len(groups)])
    given = [""] * len(groups)
    homes = nearest(levels, known)
    for k, (name, level) in enumerate(zip(known.states, known.emission.levels(), strict=True)):
        if len(parts := np.flatnonzero(homes == k)):
            given[parts[_heir(levels[parts], level, k, len(known.states))]] = name
    placed = [*zip(known.emission.levels().tolist(), known.states, strict=True)]
    placed = [(levels[given.index(name)] if name in given else at, name) for at, name in placed]
    for g in range(len(groups)):
        if not given[g]:
            given[g] = _new_name(levels[g], placed)
            placed.append((levels[g], given[g]))
    return given


def _heir(parts: Floats, level: float, mode: int, modes: int) -> int:
    """Which part of a mode that has split keeps its name.

    The one that it mostly was. If it lay between them, `low` stays lowest and `high` highest.
    """
    distances = np.abs(parts - level)
    if mode in (0, modes - 1) and distances.min() > np.ptp(parts) / 4:
        return 0 if mode == 0 else len(parts) - 1
    return int(distances.argmin())


def _new_name(level: float, placed: list[tuple[float, str]]) -> str:
    rungs = [(at, LADDER.index(name)) for at, name in placed if name in LADDER]
    for name in FOR_A_NEW_MODE:
        rung = LADDER.index(name)
        fits = all(other < rung if at < level else other > rung for at, other in rungs)
        if fits and not (name == "normal" and "on" in (taken for _, taken in placed)):
            return name
    spellings = (f"around {level:.{digits}g}" for digits in range(3, 18))
    return next(name for name in spellings if name not in (taken for _, taken in placed))
