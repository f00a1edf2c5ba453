"""Noticing that a feature which normally varies has stopped."""

from streamhmm.hmm.kernels.compiling import Floats, inner

SHORTEST = 12  # identical readings
MARGIN = 4  # times the longest run there has been
RESTING_RUN = 16  # a value that has been held this long is one that the stream rests at, like off

# The memory: the current run; runs and readings before it; the longest run and its value; and the
# longest at any other value.
VALUE, RUN, RUNS, READINGS, LONGEST, LONGEST_VALUE, OTHER_LONGEST, FLATLINE_SIZE = range(8)


@inner
def flatness(memory: Floats, x: float) -> float:
    """Take in a reading. Returns its run as a share of one that is too long; 0 if none is."""
    if x != memory[VALUE] and memory[RUN]:
        run, value = memory[RUN], memory[VALUE]
        memory[RUNS] += 1
        memory[READINGS] += min(run, RESTING_RUN)
        if value != memory[LONGEST_VALUE]:
            memory[OTHER_LONGEST] = max(memory[OTHER_LONGEST], min(run, memory[LONGEST]))
        if run > memory[LONGEST]:
            memory[LONGEST], memory[LONGEST_VALUE] = run, value
        memory[RUN] = 0
    memory[VALUE] = x
    memory[RUN] += 1
    rests = memory[LONGEST] >= RESTING_RUN
    coarse = memory[RUNS] < 30 or memory[READINGS] > 2 * memory[RUNS]
    if coarse or (rests and x == memory[LONGEST_VALUE]):
        return 0.0
    return float(memory[RUN] / max(SHORTEST, MARGIN * memory[OTHER_LONGEST if rests else LONGEST]))
