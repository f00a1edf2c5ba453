"""Naming a vector's states after what sets them apart, and keeping the names through refits."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.model import HMM

ORDINARY = 0.5  # standard deviations from the overall mean, within which a feature sets none apart
SAME_STATE = 0.5  # the share of its readings that a state must have in common with an old one


def with_lasting_names(model: HMM, current: HMM | None, training: Training) -> HMM:
    model = model.named()
    kept = _inherited(model, current, training) if current else {}
    names: list[str] = []
    for k in range(len(model.states)):
        options = [kept[k]] if k in kept else _descriptions(_scores(model, k, training))
        names.append(next(n for n in options if k in kept or n not in (*names, *kept.values())))
    return model.changed(states=tuple(names))


def _inherited(model: HMM, current: HMM, training: Training) -> dict[int, str]:
    old, new = (np.eye(len(m.states))[m.decode(training.series)] for m in (current, model))
    common = old.T @ new
    same = common > SAME_STATE * np.maximum(old.sum(axis=0)[:, None], new.sum(axis=0))
    pairs = ((int(k), current.states[j]) for j, k in np.argwhere(same))
    return {k: name for k, name in pairs if _is_true(name, _scores(model, k, training))}


def _scores(model: HMM, state: int, training: Training) -> dict[str, float]:
    """For each claim, such as `high current`, the standard deviations by which it holds."""
    levels = np.array(list(model.emission.describe(state)["level"].values()))
    centre, spread = np.nanmean(training.values, axis=0), np.nanstd(training.values, axis=0)
    scores = np.nan_to_num((levels - centre) / (spread + TINY))
    return {
        f"{'high' if scores[d] > 0 else 'low'} {training.features[d]}": abs(float(scores[d]))
        for d in np.argsort(-np.abs(scores), kind="stable")
    }


def _is_true(name: str, scores: dict[str, float]) -> bool:
    """With some slack, so that a name does not come and go."""
    if name == "normal":
        return max(scores.values()) < 2 * ORDINARY
    return any(name.startswith(claim) and by > ORDINARY / 2 for claim, by in scores.items())


def _descriptions(scores: dict[str, float]) -> Iterator[str]:
    """The shortest first."""
    words = list(scores)[:3]
    if scores[words[0]] < ORDINARY:
        yield "normal"
    for length in range(1, len(words) + 1):
        yield ", ".join(words[:length])
    yield from (f"{words[0]} ({n})" for n in count(2))
