"""The flat arrays in which kernels find a model, a stream's memory under it, and room to work.

None of this is stored for good, so it can change freely. Read it through the functions here.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamhmm.hmm.kernels.compiling import Floats, shared
from streamhmm.hmm.kernels.views import records

Packed = Floats  # a model: header | initial | transition | `Mixing` | `Stays` | the emission's own
Memory = Floats  # of one stream under one model: see `FilterMemory`
Work = Floats  # a table with a row for each field of `Workspace`
Belief = Floats  # a probability for each state
View = Any  # a record laid over some floats, or a table's row; setting a field changes those


def record(*fields: tuple[Any, ...]) -> tuple[np.dtype[Any], int]:
    """A type with named fields of eight bytes each, and how many floats it lies over."""
    dtype = np.dtype((np.record, list(fields)))
    return dtype, dtype.itemsize // 8


def as_floats(dtype: np.dtype[Any], **fields: ArrayLike) -> Floats:
    """A record with these fields, and 0 in the rest."""
    packed = np.zeros(1, dtype)
    for name, value in fields.items():
        packed[name] = value
    return packed.view(np.float64)


HEADER, HEADER_SIZE = record(
    ("states", "i8"),
    ("components", "i8"),  # of all the states' distributions together; in most models, one each
    ("phases", "i8"),  # of each state's stay; 0 if all are memoryless
    ("family", "i8"),
    ("features", "i8"),  # numbers in an observation
    ("columns", "i8"),  # the same, with the emission's inputs
    ("row_size", "i8"),  # the same, with what the emission derives from the past
    ("past_size", "i8"),  # of what the emission remembers; 0 for most families
    ("symbols", "i8"),  # 0 for a numeric family
    ("distribution", "i8"),  # of one feature in one state
    ("df", "f8"),  # degrees of freedom, where the distribution has them
    ("step_seconds", "f8"),  # the sampling interval, if the emission has learned one
    # In an ordered model, how many states at each end own what is beyond them, and where those lie.
    ("outermost", "i8"),
    ("edges", "f8", 2),
    ("edge_spreads", "f8", 2),
)


class Parameters(NamedTuple):
    initial: Belief
    transition: Floats  # row by row
    emission: Floats


class Mixing(NamedTuple):
    """For each component. Both are empty unless some state has several."""

    owners: Floats  # its state
    weights: Floats  # within that


class Stays(NamedTuple):
    paces: Floats  # for each state, the chance of moving on a phase
    leaving: Floats  # by state and phase, like the next
    median_left: Floats


class FilterMemory(NamedTuple):
    at_start: Floats  # one number: 1 until the first step, which leads to the initial distribution
    belief: Belief
    past: Floats  # what the emission remembers
    phases: Floats  # for each state, the probability of each phase given that state


class Workspace(NamedTuple):
    """Room that spares kernels from allocating. Each is at least as long as it needs to be."""

    row: Floats  # the observation, its inputs, and what the emission derives from the past
    predicted: Belief  # before the observation
    log_likelihood: Floats  # by component, and then by state
    likelihood: Floats
    weights: Floats  # of the components
    locations: Floats  # of each feature's distribution in each component
    scales: Floats


class Filter(NamedTuple):
    """One model following one stream."""

    model: Packed
    memory: Memory
    work: Work


BELIEF_START = 1  # in a `Memory`
WORK_ROWS = len(Workspace._fields)


@shared
def header_of(model: Packed) -> View:
    return records(model, HEADER)[0]


@shared
def _sections(model: Packed) -> tuple[int, int, int]:
    """Where the mixing, the stays and the emission begin."""
    header = header_of(model)
    mixing = HEADER_SIZE + header.states * (1 + header.states)
    stays = mixing + 2 * header.components * (header.components > header.states)
    return mixing, stays, stays + header.states * (1 + 2 * header.phases) * (header.phases > 0)


@shared
def parameters_of(model: Packed) -> Parameters:
    middle = HEADER_SIZE + header_of(model).states
    end, _, emission = _sections(model)
    return Parameters(model[HEADER_SIZE:middle], model[middle:end], model[emission:])


@shared
def mixing_of(model: Packed) -> Mixing:
    start, end, _ = _sections(model)
    return Mixing(model[start : (start + end) // 2], model[(start + end) // 2 : end])


@shared
def stays_of(model: Packed) -> Stays:
    _, start, end = _sections(model)
    tables = start + header_of(model).states
    return Stays(
        model[start:tables], model[tables : (tables + end) // 2], model[(tables + end) // 2 : end]
    )


@shared
def filter_memory(model: Packed, memory: Memory) -> FilterMemory:
    header = header_of(model)
    past = BELIEF_START + header.states
    phases = past + header.past_size
    end = phases + header.states * header.phases
    return FilterMemory(
        memory[:1], memory[BELIEF_START:past], memory[past:phases], memory[phases:end]
    )


@shared
def workspace(work: Work) -> Workspace:
    return Workspace(work[0], work[1], work[2], work[3], work[4], work[5], work[6])


def new_memory(belief: Belief, rest: int = 0) -> Memory:
    return np.concatenate([[1.0], belief, np.zeros(rest)])


def work_size(model: Packed) -> int:
    """The row length that `Work` needs for this model."""
    header = header_of(model)
    return int(max(header.row_size, header.components * header.features))


def new_work(model: Packed) -> Work:
    return np.empty((WORK_ROWS, work_size(model)))


def transition_matrix(model: Packed) -> Floats:
    initial, transition, _ = parameters_of(model)
    return transition.reshape(len(initial), -1)
