"""Fitting the models that a refit may put live."""

from dataclasses import replace

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.learning import vector_names
from streamhmm.engine.learning.modes import Levels, find_modes, told_modes
from streamhmm.hmm.arrays import normalised
from streamhmm.hmm.emissions.categorical import Categorical
from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.emissions.regression.emission import Regression
from streamhmm.hmm.learning.baum_welch import Fit, baum_welch
from streamhmm.hmm.learning.data import Priors, Training
from streamhmm.hmm.learning.search import MOST_CHOSEN_STATES, Search
from streamhmm.hmm.learning.stays import with_stays
from streamhmm.hmm.model import HMM

# In observations' worth. States are taken to last, those of bands and dynamics more so, as they
# would otherwise chase single readings. A state that the data seldom visit keeps its meaning.
REGIME_PRIORS = Priors(transitions=0.2, stay=1.0, emissions=0.2)
GIVEN_PRIORS = Priors(anchor=5.0)
LASTING_PRIORS = Priors(transitions=1.0, stay=20.0)
FINISHING_ANCHOR = 1.0
# Looser than `fit`, since the next refit carries on from this one.
ITERATIONS, FEW_ITERATIONS, TOLERANCE = 40, 15, 1e-4
CHANGE_OF_SHAPE = 10.0  # the gain in BIC that is worth another number of a vector's states
MOST_SYMBOL_STATES = 16
OWN_SYMBOL = 0.9  # its first probability, in the state that is named after it


def regime_candidate(feed: Feed, training: Training, current: HMM | None) -> HMM:
    """The model whose states are shown. Each name that `current` has keeps its meaning."""
    if feed.model and current:
        return improved(feed, current, training)
    learn = feed.settings.learn
    if training.symbols and not learn.states:
        return _completed(_by_symbol(training), training)
    steady = training.without_glitches(strict=True)
    if (
        training.features
        or training.symbols
        or isinstance(learn.states, int)
        or learn.family in ("regression", "bands")
    ):
        return _completed(_plain(feed, steady, current), training)
    known = current if current and current.ordered else None
    search = _search(steady)
    family = learn.family or (known.emission.kind.family if known else search.best_family(3))
    fit = search.best(None if family == "mixture" else family, None)
    if isinstance(learn.states, tuple):
        enough = (
            fit
            if len(fit.model.states) >= len(learn.states)
            else search.best(fit.model.emission.family, len(learn.states))
        )
        return _completed(told_modes(Levels(enough.model, steady), learn.states), training)
    modes = find_modes(Levels(fit.model, steady), known)
    return _completed(modes or _lasting("bands", training), training)


def improved(feed: Feed, model: HMM, training: Training) -> HMM:
    """EM from a model, whose states keep their names."""
    if feed.model:
        return _given(model, training)
    if model.emission.remembers:
        return _lasting(model.emission.family, training, len(model.states)).changed(
            states=model.states
        )
    training = replace(training, priors=replace(training.priors, anchor=FINISHING_ANCHOR))
    plain = model.changed(stays=None, ordered=None)
    fit = _continued(plain, training.without_glitches(strict=True), FEW_ITERATIONS)
    if not (training.features or training.symbols):
        fit = replace(fit, model=fit.model.named().changed(states=model.states))
    return _completed(fit.model, training)


def dynamics_model(training: Training) -> HMM:
    """States that differ in how the series moves."""
    return _lasting("regression", training)


def dynamics_continued(model: HMM, training: Training) -> HMM:
    """One more round of EM, since a running model is already near the best for its window."""
    assert isinstance(model.emission, Regression)
    training = replace(training, priors=LASTING_PRIORS)
    start = model.changed(emission=model.emission.repooled(training))
    return _from_stationary(baum_welch(start, training, 1, TOLERANCE).model)


def _lasting(family: str, training: Training, states: int | None = None) -> HMM:
    search = Search(replace(training, priors=LASTING_PRIORS), 0, 1, FEW_ITERATIONS, TOLERANCE)
    return _from_stationary(search.best(family, states).model).named()


def _search(training: Training) -> Search:
    return Search(training, 0, 2, ITERATIONS, TOLERANCE)


def _plain(feed: Feed, training: Training, current: HMM | None) -> HMM:
    """States by BIC alone, near the current number of them, or as many as the feed asks for."""
    learn = feed.settings.learn
    search = _search(training)
    current = current and current.changed(stays=None, ordered=None)
    told = len(learn.states) if isinstance(learn.states, tuple) else learn.states
    family = learn.family or (search.best_family(len(current.states)) if current else None)
    by_levels = family is not None and not family_named(family).remembers
    if current is None or not by_levels or told:
        fits = [search.best(family, told)]
    else:
        count = len(current.states)
        counts = range(max(count - 1, 1), min(count + 1, MOST_CHOSEN_STATES) + 1)
        fits = [search.best(family, states) for states in counts]
    if current is not None and by_levels and current.emission.family == family:
        fits.append(_continued(current, training))

    def cost(fit: Fit) -> float:
        reshaped = current is not None and len(fit.model.states) != len(current.states)
        return search.bic(fit) + CHANGE_OF_SHAPE * reshaped

    model = min(fits, key=cost).model.named()
    if isinstance(learn.states, tuple):
        return model.changed(states=learn.states)
    if training.features and not model.emission.remembers:
        return vector_names.with_lasting_names(model, current, training)
    return model


def _by_symbol(training: Training) -> HMM:
    """A state for each symbol, named after it. The rarest of many share one."""
    symbols = training.symbols
    seen = training.values[training.values >= 0].astype(np.intp)
    counts = np.bincount(seen, minlength=len(symbols))
    room = MOST_SYMBOL_STATES - (len(symbols) > MOST_SYMBOL_STATES)
    own = np.sort(np.argsort(-counts, kind="stable")[:room])
    names, table = [symbols[s] for s in own], np.eye(len(symbols))[own]
    if len(own) < len(symbols):
        names.append("something else" if "other" in map(str.casefold, names) else "other")
        table = np.vstack([table, normalised(1 - table.sum(axis=0))])
    probabilities = OWN_SYMBOL * table + (1 - OWN_SYMBOL) * normalised(counts.astype(float) + 1)
    start = HMM.model_construct(
        states=tuple(names),
        transition=0.9 * np.eye(len(names)) + 0.1 / len(names),
        emission=Categorical.model_construct(symbols=symbols, probabilities=probabilities),
    )
    anchored = replace(training, priors=replace(training.priors, anchor=GIVEN_PRIORS.anchor))
    fitted = _continued(start, anchored).model
    true_to_name = [fitted.emission.describe(k)["level"] == names[k] for k in range(len(own))]
    return fitted.changed(
        emission=fitted.emission.blended(
            start.emission, 1.0 - np.resize([*true_to_name, True], len(names))
        )
    )


def _given(model: HMM, training: Training) -> HMM:
    """Where some states can never be returned to, the author knows best where a stream starts."""
    if not model.emission.autoregressive:
        training = training.without_glitches(strict=True)
    if model.stationary.min() > 1e-9:
        return _from_stationary(_continued(model, training).model)
    anywhere = model.changed(prior=None, initial=np.full(len(model.states), 1 / len(model.states)))
    fitted = baum_welch(_widened(anywhere, training), training, ITERATIONS, TOLERANCE).model
    return fitted.changed(prior=model.prior, initial=model.initial)


def _completed(model: HMM, training: Training) -> HMM:
    """With its stays and, if its states are levels, the rule for readings beyond them."""
    model = _from_stationary(model)
    if model.emission.remembers:
        return model
    by_level = not (training.features or training.symbols) and len(model.states) > 1
    return with_stays(model.changed(ordered=by_level or None), training.series)


def _continued(model: HMM, training: Training, iterations: int = ITERATIONS) -> Fit:
    return baum_welch(_from_stationary(_widened(model, training)), training, iterations, TOLERANCE)


def _widened(model: HMM, training: Training) -> HMM:
    if isinstance(model.emission, Categorical):
        return model.changed(emission=model.emission.with_symbols(training.symbols))
    return model


def _from_stationary(model: HMM) -> HMM:
    """A window of history begins at no particular moment."""
    return model.changed(prior=None, initial=None)
