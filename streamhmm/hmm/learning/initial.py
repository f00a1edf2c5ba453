"""First guesses for EM, and fitting by counting where the states are known."""

from contextlib import suppress

import numpy as np

from streamhmm.hmm.arrays import normalised
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.learning.baum_welch import transition_counts
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.model import HMM

CLUSTER_SAMPLE = 2000


def first_guess(
    training: Training, family: type[Emission], states: int, attempt: int, rng: np.random.Generator
) -> HMM:
    """A model from clustering the observations; each attempt clusters them differently."""
    if training.symbols:
        posteriors = _by_symbol(training, states, attempt, rng)
    else:
        points = _standardised(training.values)
        even = attempt == 1 and points.shape[1] == 1
        labels = _even_split(points[:, 0], states) if even else _k_means(points, states, rng)
        posteriors = np.eye(states)[labels]
    posteriors += 1e-12  # an empty cluster gets the whole data's parameters
    leaving = 0.1 / (1 + training.series.leaps.mean())  # so that a state lasts about ten rows
    return HMM.model_construct(
        states=tuple(f"state {k + 1}" for k in range(states)),
        initial=np.full(states, 1 / states),
        transition=(1 - leaving) * np.eye(states) + leaving / states,
        emission=family.estimate(training, posteriors),
    )


def by_counting(
    training: Training, family: type[Emission], names: tuple[str, ...], labels: Ints
) -> HMM:
    """The model that known states imply. A row labelled -1 is unknown, and counts for nothing."""
    known = np.eye(len(names) + 1)[labels, :-1]
    starts = training.series.starts
    moves = (known[:-1] * ~starts[1:, None]).T @ known[1:]
    posteriors = known + 1e-200
    emission = family.estimate(training, posteriors)
    rows = emission.prepare(training.series)
    for _ in range(10):  # heavy-tailed families have no closed form
        emission = emission.maximise(training, rows, posteriors)
    return HMM.model_construct(
        states=names,
        initial=normalised(posteriors[starts].sum(axis=0) + training.priors.transitions),
        transition=normalised(transition_counts(moves, training.priors) + 1e-200),
        emission=emission.settled(),
    )


def _by_symbol(training: Training, states: int, attempt: int, rng: np.random.Generator) -> Floats:
    symbols = np.nan_to_num(training.values[:, 0]).astype(np.intp)
    leanings = rng.dirichlet(np.full(states, 0.7), len(training.symbols))
    if attempt == 0:  # deal the symbols out to the states, commonest first
        order = np.argsort(-np.bincount(symbols.clip(0), minlength=len(leanings)), kind="stable")
        leanings[order, np.arange(len(order)) % states] += 3
    return normalised(leanings)[symbols]


def _standardised(values: Floats) -> Floats:
    centred = np.nan_to_num(values - np.nanmedian(values, axis=0))
    return np.asarray(centred / (centred.std(axis=0) + 1e-300))


def _even_split(values: Floats, states: int) -> Ints:
    return np.searchsorted(np.quantile(values, np.arange(1, states) / states), values)


def _k_means(points: Floats, states: int, rng: np.random.Generator) -> Ints:
    """On a sample. scipy's seeding takes each centre that it draws; this, the best of four."""
    from scipy.cluster.vq import ClusterError, kmeans2, vq  # slow to import
    from scipy.spatial.distance import cdist

    sample = points[rng.permutation(len(points))[:CLUSTER_SAMPLE]]
    centres = sample[:1]
    nearest = cdist(sample, centres, "sqeuclidean")[:, 0]
    for _ in range(states - 1):
        options = sample[rng.choice(len(sample), 4, p=normalised(nearest + 1e-300))]
        outcomes = np.minimum(cdist(sample, options, "sqeuclidean"), nearest[:, None])
        best = outcomes.sum(axis=0).argmin()
        centres, nearest = np.vstack([centres, options[best]]), outcomes[:, best]
    with suppress(ClusterError):  # a cluster is empty, so the seeds will have to do
        centres, _ = kmeans2(sample, centres, iter=5, minit="matrix", missing="raise")
    return np.asarray(vq(points, centres)[0])
