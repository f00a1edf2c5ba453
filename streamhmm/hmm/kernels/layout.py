"""The flat arrays in which kernels find a model, a stream's memory under it, and room to work.

None of this is stored for good, so it can change freely. Read it through the functions here.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamhmm.hmm.kernels.compiling import Floats, shared
from streamhmm.hmm.kernels.views import records

Packed = Floats  # a model: its header, and then its `Parameters`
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
    ("family", "i8"),
    ("features", "i8"),  # numbers in an observation
    ("columns", "i8"),  # the same, with the emission's inputs
    ("row_size", "i8"),  # the same, with what the emission derives from the past
    ("past_size", "i8"),  # of what the emission remembers; 0 for most families
    ("symbols", "i8"),  # 0 for a numeric family
    ("distribution", "i8"),  # of one feature in one state
    ("df", "f8"),  # degrees of freedom, where the distribution has them
    ("step_seconds", "f8"),  # the sampling interval, if the emission has learned one
)


class Parameters(NamedTuple):
    initial: Belief
    transition: Floats  # row by row
    emission: Floats


class FilterMemory(NamedTuple):
    at_start: Floats  # one number: 1 until the first step, which leads to the initial distribution
    belief: Belief
    past: Floats  # what the emission remembers


class Workspace(NamedTuple):
    """Room that spares kernels from allocating. Each is at least as long as it needs to be."""

    row: Floats  # the observation, its inputs, and what the emission derives from the past
    predicted: Belief  # before the observation
    log_likelihood: Floats  # by state
    likelihood: Floats
    weights: Floats
    locations: Floats  # of each feature's distribution in each state
    scales: Floats


BELIEF_START = 1  # in a `Memory`
WORK_ROWS = len(Workspace._fields)


@shared
def header_of(model: Packed) -> View:
    return records(model, HEADER)[0]


@shared
def parameters_of(model: Packed) -> Parameters:
    states = header_of(model).states
    middle = HEADER_SIZE + states
    end = middle + states * states
    return Parameters(model[HEADER_SIZE:middle], model[middle:end], model[end:])


@shared
def filter_memory(model: Packed, memory: Memory) -> FilterMemory:
    header = header_of(model)
    end = BELIEF_START + header.states
    return FilterMemory(memory[:1], memory[BELIEF_START:end], memory[end : end + header.past_size])


@shared
def workspace(work: Work) -> Workspace:
    return Workspace(work[0], work[1], work[2], work[3], work[4], work[5], work[6])


def new_memory(belief: Belief, past: Floats) -> Memory:
    return np.concatenate([[1.0], belief, past])


def work_size(model: Packed) -> int:
    """The row length that `Work` needs for this model."""
    header = header_of(model)
    return int(max(header.row_size, header.states * header.features))


def new_work(model: Packed) -> Work:
    return np.empty((WORK_ROWS, work_size(model)))


def transition_matrix(model: Packed) -> Floats:
    initial, transition, _ = parameters_of(model)
    return transition.reshape(len(initial), -1)
