"""What the kernel is given: the engine's arrays, and one observation's part of them."""

from typing import NamedTuple

from streamhmm.engine.state.rows import (
    Rows,
)
from streamhmm.engine.step.layout import Running, running_of
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View, Work


class Arrays(NamedTuple):
    """All that the engine remembers. A stream's row points into the last four."""

    streams: Rows
    latest: Rows  # each stream's newest result
    feeds: Rows
    constants: Floats  # that feeds' rows point into
    work: Work
    packed: Floats  # predictors
    memories: Floats
    last_values: Floats
    precedents: Rows


class Turn(NamedTuple):
    """One observation, and the rows that it changes."""

    stream: View
    feed: View
    result: View
    incident: View
    values: Floats
    last: Floats  # the stream's values before it
    precedents: Rows


@inner
def running_in(arrays: Arrays, stream: View) -> Running:
    return running_of(arrays.packed[stream.packed :], arrays.memories[stream.memory :], arrays.work)
