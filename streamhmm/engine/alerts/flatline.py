"""Noticing that a feature which normally varies has stopped."""

from streamhmm.hmm.kernels.compiling import inlined, inner
from streamhmm.hmm.kernels.layout import View, record

SHORTEST_RUN = 12  # identical readings; fewer happen by chance on a coarse sensor
RUN_MARGIN = 4  # times the longest run there has been
RESTING_RUN = 16  # a value that has been held this long is one that the stream rests at, like off
STILL = 0.3  # of readings
FEWEST_RUNS = 30  # before it is known whether the feature normally varies

RUNS, RUNS_SIZE = record(
    ("value", "f8"),  # of the current run
    ("length", "f8"),
    ("ended", "f8"),  # runs before it
    ("readings", "f8"),  # in those
    ("longest", "f8"),
    ("longest_value", "f8"),
    ("other_longest", "f8"),  # at any other value
    ("is_flat", "i8"),
    ("was_fault", "i8"),
    ("flatlines", "i8"),
    ("repeats", "f8"),  # readings that equalled the one before
)


@inner
def flatness(runs: View, x: float, is_fault: bool) -> float:
    """Take in a reading. Returns its run as a share of one that is too long; 0 if none is."""
    runs.repeats += x == runs.value and runs.length > 0 and not runs.is_flat
    if x != runs.value and runs.length:
        runs.flatlines += runs.is_flat and not runs.was_fault
        if runs.was_fault or (runs.is_flat and runs.flatlines == 1):  # once teaches nothing
            runs.length = 1
        runs.is_flat = 0
        runs.ended += 1
        runs.readings += min(runs.length, RESTING_RUN)
        if runs.value != runs.longest_value:
            runs.other_longest = max(runs.other_longest, min(runs.length, runs.longest))
        if runs.length > runs.longest:
            runs.longest, runs.longest_value = runs.length, runs.value
        runs.length = 0
    runs.value, runs.was_fault = x, is_fault
    runs.length += 1
    rests = runs.longest >= RESTING_RUN
    coarse = runs.ended < FEWEST_RUNS or runs.readings > 2 * runs.ended
    if coarse or (rests and x == runs.longest_value):
        return 0.0
    usual = runs.other_longest if rests else runs.longest
    share = float(runs.length / max(SHORTEST_RUN, RUN_MARGIN * usual))
    runs.is_flat = share >= 1
    return share


@inlined
def sits_still(runs: View) -> bool:
    """Whether it often repeats its reading, as an appliance's power does."""
    return bool(runs.repeats > STILL * (runs.repeats + runs.ended))
