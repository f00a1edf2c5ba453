"""A model as one flat array, the form that kernels read.

    header | initial distribution | transition matrix | the emission's parameters

A stream's state under a model is another flat array:

    1 until its first transition | belief | the emission's memory of the past
"""

from streamhmm.hmm.kernels.compiling import Floats, inner

# The header.
STATES = 0
FAMILY = 1
FEATURES = 2  # numbers in an observation
COLUMNS = 3  # the same, with the emission's inputs
ROW_SIZE = 4  # the same, with what the emission derives from the past
MEMORY_SIZE = 5
SYMBOLS = 6  # 0 for a numeric family
DISTRIBUTION = 7  # of one feature in one state
DEGREES = 8  # of freedom, where the distribution has them
HEADER = 9

# Rows of `work`, the scratch table that spares kernels from allocating.
ROW = 0
LOG_LIKELIHOOD = 1
LIKELIHOOD = 2
WEIGHTS = 3
LOCATIONS = 4  # feature by state
SCALES = 5
WORK_ROWS = 6


@inner
def model_parts(model: Floats) -> tuple[Floats, Floats, Floats]:
    """The initial distribution, the transition matrix row by row, and the emission."""
    k = int(model[STATES])
    end = HEADER + k + k * k
    return model[HEADER : HEADER + k], model[HEADER + k : end], model[end:]


@inner
def state_parts(model: Floats, state: Floats) -> tuple[Floats, Floats]:
    """The belief and the memory."""
    end = 1 + int(model[STATES])
    return state[1:end], state[end : end + int(model[MEMORY_SIZE])]


def work_size(model: Floats) -> int:
    """The row length that `work` needs for this model."""
    return int(max(model[ROW_SIZE], model[STATES] * model[FEATURES]))


def transition_matrix(model: Floats) -> Floats:
    k = int(model[STATES])
    return model[HEADER + k : HEADER + k + k * k].reshape(k, k)
