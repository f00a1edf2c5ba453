"""Noticing that a feature which normally varies has stopped."""

from streamhmm.hmm.kernels.compiling import inner
from streamhmm.hmm.kernels.layout import View, record

SHORTEST_RUN = 12  # identical readings; fewer happen by chance on a coarse sensor
RUN_MARGIN = 4  # times the longest run there has been
RESTING_RUN = 16  # a value that has been held this long is one that the stream rests at, like off
FEWEST_RUNS = 30  # before it is known whether the feature normally varies

RUNS, RUNS_SIZE = record(
    ("value", "f8"),  # of the current run
    ("length", "f8"),
    ("ended", "f8"),  # runs before it
    ("readings", "f8"),  # in those
    ("longest", "f8"),
    ("longest_value", "f8"),
    ("other_longest", "f8"),  # at any other value
)


@inner
def flatness(runs: View, x: float) -> float:
    """Take in a reading. Returns its run as a share of one that is too long; 0 if none is."""
    if x != runs.value and runs.length:
        runs.ended += 1
        runs.readings += min(runs.length, RESTING_RUN)
        if runs.value != runs.longest_value:
            runs.other_longest = max(runs.other_longest, min(runs.length, runs.longest))
        if runs.length > runs.longest:
            runs.longest, runs.longest_value = runs.length, runs.value
        runs.length = 0
    runs.value = x
    runs.length += 1
    rests = runs.longest >= RESTING_RUN
    coarse = runs.ended < FEWEST_RUNS or runs.readings > 2 * runs.ended
    if coarse or (rests and x == runs.longest_value):
        return 0.0
    usual = runs.other_longest if rests else runs.longest
    return float(runs.length / max(SHORTEST_RUN, RUN_MARGIN * usual))
