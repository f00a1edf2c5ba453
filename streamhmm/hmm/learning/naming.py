"""Putting fitted states in a fixed order and giving them names that a person can read."""

import numpy as np

from streamhmm.hmm.emissions.categorical import Categorical
from streamhmm.hmm.emissions.regression.emission import Regression
from streamhmm.hmm.model import HMM

_LEVELS = {
    1: ("normal",),
    2: ("low", "high"),
    3: ("low", "normal", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "normal", "high", "very high"),
}
_MOVEMENTS = {1: ("steady",), 2: ("calm", "volatile"), 3: ("calm", "steady", "volatile")}


def named(model: HMM) -> HMM:
    """The model with its states in rising order, so that fitting twice gives the same names."""
    model = model.reordered(np.argsort(model.emission.levels(), kind="stable"))
    emission, count = model.emission, len(model.states)
    names = _LEVELS.get(count)
    if isinstance(emission, Regression):
        names = _MOVEMENTS.get(count)
    elif isinstance(emission, Categorical) and count > 1:
        names = tuple(
            f"mostly {emission.symbols[s]}" for s in emission.probabilities.argmax(axis=1)
        )
        if len(set(names)) < count or emission.probabilities.max(axis=1).min() <= 0.5:
            names = None
    elif len(emission.feature_names) > 1 and count > 1:
        names = None  # one state can be high in one feature and low in another
    return model.changed(states=names or tuple(f"state {k + 1}" for k in range(count)))
