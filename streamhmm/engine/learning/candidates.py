"""Fitting the models that a refit may put live."""

from dataclasses import replace

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.hmm.emissions.categorical import Categorical
from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.inference.backward import forward_backward
from streamhmm.hmm.learning.baum_welch import Fit, baum_welch
from streamhmm.hmm.learning.data import Priors, Training
from streamhmm.hmm.learning.search import MOST_CHOSEN_STATES, Search
from streamhmm.hmm.model import HMM

# In observations' worth. States are taken to last, the dynamics model's more so, as its states
# would otherwise chase single errors. A given model's rare states keep their author's meaning.
REGIME_PRIORS = Priors(transitions=0.2, stay=1.0, emissions=0.2)
GIVEN_PRIORS = Priors(anchor=5.0)
DYNAMICS_PRIORS = Priors(transitions=1.0, stay=20.0)
# Looser than `fit`, since the next refit carries on from this one.
ITERATIONS, DYNAMICS_ITERATIONS, TOLERANCE = 40, 15, 1e-4
CHANGE_OF_SHAPE = 10.0  # the gain in BIC that is worth new state names


def improved(model: HMM, training: Training) -> HMM:
    """EM from a model, whose states keep their names."""
    if not model.emission.autoregressive:
        training = training.without_glitches(strict=True)
    return _from_stationary(_continued(model, training).model)


def regime_candidate(feed: Feed, training: Training, current: HMM | None) -> HMM:
    """The best model whose states differ in level, near the current one's shape if it has one."""
    training = training.without_glitches(strict=True)
    learn, search = feed.settings.learn, Search(training, 0, 2, ITERATIONS, TOLERANCE)
    family = learn.family or (search.best_family(len(current.states)) if current else None)
    by_levels = family is not None and not family_named(family).autoregressive
    if current is None or not by_levels or learn.states:
        fits = [search.best(family, learn.states)]
    else:
        count = len(current.states)
        counts = range(max(count - 1, 1), min(count + 1, MOST_CHOSEN_STATES) + 1)
        fits = [search.best(family, states) for states in counts]
    if current is not None and by_levels and current.emission.family == family:
        fits.append(_continued(current, training))

    def cost(fit: Fit) -> float:
        reshaped = current is not None and len(fit.model.states) != len(current.states)
        return search.bic(fit) + CHANGE_OF_SHAPE * reshaped

    return _from_stationary(min(fits, key=cost).model)


def same_shape(model: HMM, training: Training) -> HMM:
    """One of the same family and number of states that knows nothing but `training`."""
    search = Search(training.without_glitches(strict=True), 0, 2, ITERATIONS, TOLERANCE)
    return _from_stationary(search.best(model.emission.family, len(model.states)).model)


def dynamics_model(training: Training) -> HMM:
    """States that differ in how the series moves."""
    search = Search(replace(training, priors=DYNAMICS_PRIORS), 0, 1, DYNAMICS_ITERATIONS, TOLERANCE)
    return _from_stationary(search.best("regression", None).model).named()


def with_lasting_names(model: HMM, current: HMM | None, training: Training, given: bool) -> HMM:
    """Name a model's states so that each name keeps its meaning.

    A learned scalar's names follow its levels. Otherwise each goes to the state that takes over
    most of the old one's observations.
    """
    by_level = not given and not training.symbols and not training.features
    if current is None or by_level or len(current.states) != len(model.states):
        return model.named()
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    old, new = (_posteriors(m, training) for m in (_widened(current, training), model))
    # A state that no observation visits keeps its place.
    order = linear_sum_assignment(old.T @ new + np.eye(len(model.states)), maximize=True)[1]
    return model.reordered(order).changed(states=current.states)


def _continued(model: HMM, training: Training) -> Fit:
    return baum_welch(_from_stationary(_widened(model, training)), training, ITERATIONS, TOLERANCE)


def _widened(model: HMM, training: Training) -> HMM:
    if isinstance(model.emission, Categorical):
        return model.changed(emission=model.emission.with_symbols(training.symbols))
    return model


def _from_stationary(model: HMM) -> HMM:
    """A window of history begins at no particular moment."""
    return model.changed(prior=None, initial=None)


def _posteriors(model: HMM, training: Training) -> np.ndarray:
    rows = model.emission.prepare(training.series)
    return forward_backward(model.packed, rows, training.series.links).smoothed
