"""What the regression emission knows of the past: recent levels, seasons and the current noise.

Everything here is causal. `describe` reads a stream's memory into the row for an observation,
and `absorb` then adds that observation to the memory. Each feature has its own regressors.

    row:     features | inputs | for each feature: last value, scale, regressors
    memory:  position | for each input: last, mean | for each feature: recent past, seasons
"""

import math

import numpy as np

from streamhmm.hmm.emissions.distributions import ROOT_STUDENT, root
from streamhmm.hmm.kernels.compiling import Flags, Floats, copy, inner, kernel
from streamhmm.hmm.kernels.layout import (
    COLUMNS,
    DISTRIBUTION,
    FEATURES,
    HEADER,
    MEMORY_SIZE,
    ROW_SIZE,
    STATES,
    model_parts,
)

LEVEL_GAINS = np.array([0.3, 0.1, 0.02])
SEASON_GAINS = np.array([0.1, 0.02])
MAX_SLOTS = 168  # finer data share slots
GLITCH = 8.0  # scales; about four half-widths of a 90% interval

# The emission's parameters begin with these, then the periods, then a block for each feature.
INTERVAL, PHASE, PERIODS, SETTINGS = range(4)
# A feature's block: these, its pooled coefficients, then each state's scale and coefficients.
NOISE, FLOOR, SPREAD, POOLED = range(4)
# A feature's part of a row.
BASE, SCALE, REGRESSORS = range(3)
# A feature's memory: these, then for each period its mean, last offsets and tables.
COUNT, LAST, SKIPPED, CLIPPED, FAST_ERROR, SLOW_ERROR, LEVELS = range(7)
SEASONS = LEVELS + len(LEVEL_GAINS)
TABLES = 1 + len(SEASON_GAINS)


def regressor_count(periods: int, inputs: int) -> int:
    return 1 + len(LEVEL_GAINS) + 3 * len(SEASON_GAINS) * periods + 2 * inputs


def memory_size(periods: tuple[float, ...], features: int, inputs: int) -> int:
    seasons = sum(
        TABLES + 2 * len(SEASON_GAINS) * int(p / math.ceil(p / MAX_SLOTS)) for p in periods
    )
    return 1 + 2 * inputs + features * (SEASONS + seasons)


def step_seconds(model: Floats) -> float:
    """The sampling interval that a packed model has learned; 0 if it has none."""
    states = int(model[STATES])
    return float(model[HEADER + states + states**2 + INTERVAL]) if model[MEMORY_SIZE] else 0.0


@inner
def feature_parts(
    model: Floats, parameters: Floats, row: Floats, feature: int
) -> tuple[Floats, Floats]:
    """A feature's block of the parameters, and its part of the row."""
    width = int((model[ROW_SIZE] - model[COLUMNS]) / model[FEATURES])
    block = POOLED + (width - REGRESSORS) + int(model[STATES]) * (width - REGRESSORS + 1)
    start = int(model[COLUMNS]) + feature * width
    own = SETTINGS + int(parameters[PERIODS]) + feature * block
    return parameters[own : own + block], row[start : start + width]


@inner
def expected(coefficients: Floats, past: Floats) -> float:
    """The value that some coefficients predict from a feature's part of a row."""
    change = 0.0
    for i in range(len(past) - REGRESSORS):
        change += coefficients[i] * past[REGRESSORS + i]
    return float(past[BASE] + change)


@inner
def _feature_memory(model: Floats, memory: Floats, feature: int) -> tuple[Floats, int]:
    """The memory from a feature's part onwards, and the number of inputs."""
    inputs = int(model[COLUMNS] - model[FEATURES])
    size = int((model[MEMORY_SIZE] - 1 - 2 * inputs) / model[FEATURES])
    return memory[1 + 2 * inputs + feature * size :], inputs


@inner
def _position(parameters: Floats, memory: Floats, clock: float) -> float:
    """Where in the seasons an observation falls, in steps: by its time, or else the next step."""
    if math.isnan(clock) or parameters[INTERVAL] == 0:
        return float(memory[0] + 1)
    return float(clock / parameters[INTERVAL] - parameters[PHASE])


@inner
def _slot(position: float, period: float) -> tuple[int, int]:
    slots = int(period / math.ceil(period / MAX_SLOTS))  # so that each has as many steps
    turns = (position + 0.5) / period
    return min(int((turns - np.floor(turns)) * slots), slots - 1), slots


@inner
def describe(model: Floats, parameters: Floats, memory: Floats, clock: float, row: Floats) -> None:
    """Fill in the rest of a row whose features and inputs are set."""
    features, position = int(model[FEATURES]), _position(parameters, memory, clock)
    for d in range(features):
        own, past = feature_parts(model, parameters, row, d)
        held, inputs = _feature_memory(model, memory, d)
        last = held[LAST]
        floor = own[FLOOR]
        if model[DISTRIBUTION] == ROOT_STUDENT:
            floor = 0.3 / (math.sqrt(last * last + 1) + last)  # a third of one count
        error = (held[FAST_ERROR] + held[SLOW_ERROR]) / 2
        past[BASE] = last if held[COUNT] else math.nan
        past[SCALE] = math.sqrt((error * error + floor * floor) * (1 + held[SKIPPED]))
        past[REGRESSORS] = 1.0
        n = REGRESSORS + 1
        for i in range(len(LEVEL_GAINS)):
            past[n] = held[LEVELS + i] - last
            n += 1
        season = held[SEASONS:]
        for p in range(int(parameters[PERIODS])):
            slot, slots = _slot(position, parameters[SETTINGS + p])
            for g in range(len(SEASON_GAINS)):
                cell = TABLES + 2 * (g * slots + slot)
                past[n], past[n + 1], past[n + 2] = season[cell], season[cell + 1], season[1 + g]
                n += 3
            season = season[TABLES + 2 * len(SEASON_GAINS) * slots :]
        for i in range(inputs):
            given = row[features + i]
            past[n] = memory[2 + 2 * i] if math.isnan(given) else given
            past[n + 1] = memory[1 + 2 * i]
            n += 2


@inner
def absorb(model: Floats, parameters: Floats, memory: Floats, clock: float, row: Floats) -> None:
    """Add a described row to the memory."""
    features = int(model[FEATURES])
    position = memory[0] = _position(parameters, memory, clock)
    for d in range(features):
        own, past = feature_parts(model, parameters, row, d)
        held, inputs = _feature_memory(model, memory, d)
        counts = model[DISTRIBUTION] == ROOT_STUDENT
        if math.isnan(row[d]) or (counts and row[d] < 0):
            held[SKIPPED] += held[COUNT] > 0
        else:
            _remember(parameters, own, past, held, position, root(row[d]) if counts else row[d])
    for i in range(inputs):
        if not math.isnan(row[features + i]):
            gain = max(0.01, 1 / max(held[COUNT], 1.0))
            memory[2 + 2 * i] += gain * (row[features + i] - memory[2 + 2 * i])
        memory[1 + 2 * i] = past[len(past) - 2 * (inputs - i)]


@inner
def _remember(
    parameters: Floats, own: Floats, past: Floats, held: Floats, position: float, z: float
) -> None:
    count = held[COUNT] + 1
    if count == 1:
        held[FAST_ERROR] = held[SLOW_ERROR] = own[NOISE]
        held[LAST] = z
    else:
        # One wild reading is remembered as a milder one; a second in a row is believed.
        centre, reach = expected(own[POOLED:], past), GLITCH * own[SPREAD] * past[SCALE]
        wild = abs(z - centre) > reach
        if wild and not held[CLIPPED]:
            z = min(max(z, centre - reach), centre + reach)
        held[CLIPPED] = wild
        error = abs(z - centre) / math.sqrt(1 + held[SKIPPED])
        held[FAST_ERROR] += max(0.1, 1 / count) * (error - held[FAST_ERROR])
        held[SLOW_ERROR] += max(0.01, 1 / count) * (error - held[SLOW_ERROR])
    for i in range(len(LEVEL_GAINS)):
        held[LEVELS + i] += max(LEVEL_GAINS[i], 1 / count) * (z - held[LEVELS + i])
    season = held[SEASONS:]
    for p in range(int(parameters[PERIODS])):
        period = parameters[SETTINGS + p]
        slot, slots = _slot(position, period)
        season[0] += max(1 / period, 1 / count) * (z - season[0])
        for g in range(len(SEASON_GAINS)):
            gain = max(SEASON_GAINS[g], 1 / (np.floor(held[COUNT] / period) + 2)) * slots / period
            cell = TABLES + 2 * (g * slots + slot)
            season[1 + g] = season[cell + 1]
            if not held[SKIPPED]:
                season[cell] += gain * (z - held[LAST] - season[cell])
            season[cell + 1] += gain * (z - season[0] - season[cell + 1])
        season = season[TABLES + 2 * len(SEASON_GAINS) * slots :]
    held[COUNT], held[LAST], held[SKIPPED] = count, z, 0.0


@inner
def skip(model: Floats, memory: Floats, steps: int) -> None:
    """Let steps pass with no observation."""
    memory[0] += steps
    for d in range(int(model[FEATURES])):
        held, _ = _feature_memory(model, memory, d)
        if held[COUNT]:
            held[SKIPPED] += steps


@kernel
def describe_all(
    model: Floats, values: Floats, starts: Flags, clock: Floats, memory: Floats, rows: Floats
) -> None:
    parameters = model_parts(model)[2]
    for t in range(len(values)):
        if starts[t]:
            for i in range(len(memory)):
                memory[i] = 0.0
        copy(values[t], rows[t])
        describe(model, parameters, memory, clock[t], rows[t])
        absorb(model, parameters, memory, clock[t], rows[t])
