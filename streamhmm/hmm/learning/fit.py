"""`fit`: learning a model from data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamhmm.hmm.emissions.base import MAX_FEATURES
from streamhmm.hmm.emissions.categorical import MAX_SYMBOLS, Categorical, encode_symbols
from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.inference.forward import forward
from streamhmm.hmm.learning.baum_welch import Fit, baum_welch
from streamhmm.hmm.learning.data import NO_PRIORS, Priors, Training
from streamhmm.hmm.learning.initial import by_counting
from streamhmm.hmm.learning.search import Search
from streamhmm.hmm.learning.stays import with_stays
from streamhmm.hmm.model import HMM, MAX_STATES
from streamhmm.hmm.series import Series, as_numbers, column_names

__all__ = ["Fit", "fit"]
WEAK_PRIORS = Priors()


def fit(
    x: Any,
    lengths: ArrayLike | None = None,
    *,
    family: str | None = None,
    states: int | None = None,
    start: HMM | None = None,
    labels: Any = None,
    stays: bool = False,
    priors: Priors | None = WEAK_PRIORS,
    seed: int = 0,
    restarts: int = 8,
    max_iter: int = 500,
    tol: float = 1e-9,
    features: Sequence[str] = (),
    diagonal: bool = False,
    inputs: Sequence[str] = (),
    times: ArrayLike | None = None,
    periods: Sequence[float] | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Fit:
    """Learn a model with EM, or by counting if the states are known.

    Args:
        x: The observations: a list, an array or a data frame.
        lengths: Cuts `x` into several sequences.
        family: The emission family; chosen from the data if not given.
        states: How many; chosen by BIC, up to five, if not given.
        start: A model to improve. Its family, states and their names are kept.
        labels: The known state at each step, which also names the states. None where unknown.
        stays: Also learn how long each state lasts, where that is plainly not memoryless.
        priors: The default keeps every probability and variance above 0 and ignores lone, wildly
            distant readings. None is plain maximum likelihood.
        seed: Of the restarts. The same seed gives the same model.
        restarts: First guesses to try. Raise it if different seeds give different fits.
        max_iter: The most EM iterations; `converged` is False if they run out.
        tol: The change in log-likelihood per observation that counts as converged.
        features: Names for a vector's columns, if `x` is not a data frame.
        diagonal: Whether a Gaussian vector's features are independent within a state.
        inputs: For the regression family, names of `x`'s last columns, which explain the others.
        times: For the regression family, each step's wall-clock time, which sets its seasons.
        periods: For the regression family, the seasons' lengths in steps, overriding `times`.
        progress: Called after every iteration.
    """
    _check(family, states, start, labels, restarts, max_iter, seed)
    kind = family_named(family) if family else start and start.emission
    if inputs and not (kind and kind.autoregressive):
        raise ValueError("only the regression family takes inputs")
    symbols: tuple[str, ...] = ()
    if start is not None:
        emission = start.emission
        features, inputs = emission.feature_names, emission.input_names
        if isinstance(emission, Categorical):
            unknown = emission.encode(x)[:, 0] < 0
            new = (
                encode_symbols(np.asarray(x, dtype=object).ravel()[unknown])[1]
                if unknown.any()
                else ()
            )
            start = start.changed(emission=emission.with_symbols(emission.symbols + new))
        values, symbols = start.emission.encode(x), start.emission.symbol_names
    elif family == "categorical" or (family is None and _is_text(x)):
        values, symbols = encode_symbols(x)
        if len(symbols) > MAX_SYMBOLS:
            raise ValueError(f"there are more than {MAX_SYMBOLS} different symbols")
    else:
        values, features = _numeric(x, features, inputs)
    given = Training(
        Series.of(values, lengths, times),
        priors or NO_PRIORS,
        tuple(features),
        tuple(inputs),
        symbols,
        None if periods is None else tuple(map(float, periods)),
        diagonal,
    )
    given.check()
    training = given.without_glitches() if priors else given
    search = Search(training, seed, restarts, max_iter, tol, progress)

    if start is not None:
        result = baum_welch(start, training, max_iter, tol, progress)
    elif labels is not None:
        result = _counted(search, family, labels)
    else:
        result = search.best(family, states)
        result = replace(result, model=result.model.named())
    if stays:
        model = with_stays(result.model.changed(stays=None), training.series)
        result = replace(result, model=model, log_likelihood=model.log_likelihood(training.series))
    if result.model.ordered and (np.diff(result.model.emission.levels()) < 0).any():
        result = replace(result, model=result.model.changed(ordered=None))
    ignored = int(given.observed.sum() - training.observed.sum())
    return replace(result, model=HMM.from_dict(result.model.to_dict()), ignored=ignored)


def _check(
    family: str | None,
    states: int | None,
    start: HMM | None,
    labels: Any,
    restarts: int,
    max_iter: int,
    seed: int,
) -> None:
    if family is not None:
        family_named(family)
    if states is not None and not 1 <= states <= MAX_STATES:
        raise ValueError(f"states must be between 1 and {MAX_STATES}, not {states}")
    if restarts < 1 or max_iter < 0 or seed < 0:
        raise ValueError("restarts must be at least 1, and max_iter and seed at least 0")
    if labels is not None and (states is not None or start is not None):
        raise ValueError("labels decide the states, so give neither `states` nor `start` with them")
    if start is not None and family not in (None, start.emission.family):
        raise ValueError(f"the start model's family is {start.emission.family}, not {family}")
    if start is not None and states not in (None, len(start.states)):
        raise ValueError(f"the start model has {len(start.states)} states, not {states}")


def _is_text(x: Any) -> bool:
    array = np.asarray(x)
    if array.dtype == object:
        return any(isinstance(item, str | bool) for item in array.ravel())
    return array.dtype.kind in "USb"


def _numeric(x: Any, features: Sequence[str], inputs: Sequence[str]) -> tuple[Any, Sequence[str]]:
    features = features or [name for name in column_names(x) if name not in inputs]
    values = as_numbers(x, [*features, *inputs] if features else ())
    width = values.shape[1] - len(inputs)
    if not 1 <= width <= MAX_FEATURES or len(features) not in (0, width):
        raise ValueError(f"x has {width} features; name them all, and give at most {MAX_FEATURES}")
    return values, (features or [f"x{d + 1}" for d in range(width)]) if width > 1 else ()


def _counted(search: Search, family: str | None, labels: Any) -> Fit:
    training = search.training
    positions, names = encode_symbols(labels)
    if len(positions) != len(training.series) or not 1 <= len(names) <= MAX_STATES:
        raise ValueError(f"labels must name one of at most {MAX_STATES} states for each step")
    known = np.nan_to_num(positions[:, 0], nan=-1).astype(np.int64)
    fits = []
    for name in [family] if family else search.families():
        model = by_counting(training, family_named(name), names, known)
        rows = model.emission.prepare(training.series)
        total = forward(model.packed, rows, training.series.links).log
        fits.append(Fit(model, total, (total,), "counted"))
    return min(fits, key=search.bic)
