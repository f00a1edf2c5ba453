"""Noticing a stay in one mode that is far longer than usual, or many that are far shorter.

Its memory is a PRESENT, and a MODE for each state.
"""

import math

from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import View, record
from streamhmm.hmm.kernels.views import records

MOST_MODES = 16
KEPT, FEWEST_STAYS = 16, 10
SHORTEST = 12  # steps, or stays in a row, before either is too many
MARGIN = 1.5  # times the second most there have been, so that one fault does not become usual
# In spreads of the logarithm of a stay, which spares a device with no rhythm, such as a television.
FAR_LONGER, FAR_SHORTER = 6.0, 3.0
FLICKER = 2  # steps; a state that usually lasts no longer has no rhythm
SHORT = 1 / 3  # of the usual stay, at most
SETTLED = 0.7  # of the usual stay, which ends short cycling

RECORDS, _ = record(("most", "f8"), ("second", "f8"))
PRESENT, PRESENT_SIZE = record(
    ("state", "i8"),
    ("steps", "f8"),
    ("short_stays", "f8"),  # in a row
    ("short_runs", RECORDS),
    ("was_fault", "i8"),
)
MODE, MODE_SIZE = record(
    ("stays", "i8"),
    ("usual", "f8"),
    ("too_long", "f8"),  # 0 until it is known, like the next
    ("too_short", "f8"),
    ("longest", RECORDS),
    ("lengths", "f4", (KEPT,)),
)


def stays_size(modes: int) -> int:
    return PRESENT_SIZE + modes * MODE_SIZE if modes else 0


@inner
def follow_stay(memory: Floats, state: int, held: int, is_fault: bool, incident: View) -> float:
    """Take in a step, after `held` more in the last state. Returns a ratio that is 1 if stuck."""
    present, modes = records(memory, PRESENT)[0], records(memory[PRESENT_SIZE:], MODE)
    present.steps += held
    if state != present.state:
        if present.steps:
            _end_stay(present, modes[present.state])
        present.state, present.steps = state, 0.0
    present.steps += 1
    present.was_fault = is_fault
    mode = modes[state]
    too_long = present.steps / mode.too_long if mode.too_long else 0.0
    too_many = present.short_stays / max(SHORTEST, MARGIN * present.short_runs.second)
    incident.steps = present.steps
    incident.usual_steps = mode.usual
    incident.stuck_steps = mode.too_long
    incident.short_stays = present.short_stays if too_many > too_long else 0.0
    return float(max(too_long, too_many))


@inner
def _end_stay(present: View, mode: View) -> None:
    # Once cycling has begun, a mode whose stays are brief anyway does not end it.
    if present.steps < mode.too_short or (
        present.short_stays and present.steps < SETTLED * mode.usual
    ):
        present.short_stays += 1
        return
    short_stays, present.short_stays = present.short_stays, 0.0
    if present.was_fault:
        return
    _note(present.short_runs, short_stays)
    _note(mode.longest, present.steps)
    mode.lengths[mode.stays % KEPT] = present.steps
    mode.stays += 1
    if mode.stays >= FEWEST_STAYS:
        count = min(mode.stays, KEPT)
        mode.usual = _ranked(mode, count, count // 2)
        # A normal's 15th and 85th percentiles are 2.08 spreads apart.
        spread = math.log(_ranked(mode, count, count - 3) / _ranked(mode, count, 2)) / 2.08
        irregular = mode.usual * math.exp(FAR_LONGER * spread)
        mode.too_long = max(SHORTEST, MARGIN * mode.longest.second, irregular)
        mode.too_long *= mode.usual > FLICKER
        mode.too_short = mode.usual * min(SHORT, math.exp(-FAR_SHORTER * spread))


@inner
def _ranked(mode: View, count: int, rank: int) -> float:
    """The length that would be at this position if they were sorted."""
    found = 0.0
    for i in range(count):
        shorter = 0
        for j in range(count):
            shorter += mode.lengths[j] < mode.lengths[i]
        if shorter <= rank:
            found = max(found, mode.lengths[i])
    return found


@inlined
def _note(so_far: View, size: float) -> None:
    so_far.second = max(so_far.second, min(so_far.most, size))
    so_far.most = max(so_far.most, size)
