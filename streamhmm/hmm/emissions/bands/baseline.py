"""What is usual for a stream at this time: its recent level and spread, and its seasons.

parameters:  CALENDAR | periods | BANDS | each state's mean
row:         the value | USUAL
past:        position | RECENT_MONTHS | for each period: a VISIT, and a USUAL_SLOT for each slot
"""

import math

from streamhmm.hmm.emissions.seasons import (
    own_parameters,
    periods_in,
    position_of,
    slot_count,
    slot_of,
)
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import Packed, View, record
from streamhmm.hmm.kernels.views import records

CODE = 7
MEAN_TO_SD = math.sqrt(math.pi / 2)  # of a normal's absolute deviation
CLIPPING = 3.0  # spreads; a sentinel or a surge moves the baseline no more than this would
UNCLIPPED = 20  # first readings, before the spread is known well enough to clip by
# How many turns of a season its slots remember: enough to average out a holiday.
FEWEST_TURNS, MOST_TURNS = 8, 30
MOST_RELATIVE_SPREAD = 4.0  # of one time of day, against the whole day's

BANDS, BANDS_SIZE = record(("sd", "f8"), ("memory", "f8"), ("start", "f8"), ("floor", "f8"))
USUAL, USUAL_SIZE = record(("centre", "f8"), ("spread", "f8"))
RECENT_MONTHS, RECENT_MONTHS_SIZE = record(("count", "f8"), ("level", "f8"), ("deviation", "f8"))
# A slot learns only once the stream has moved on, or it would learn away the present.
VISIT, VISIT_SIZE = record(("slot", "i8"), ("count", "f8"), ("total", "f8"), ("size", "f8"))
USUAL_SLOT, USUAL_SLOT_SIZE = record(("visits", "f8"), ("offset", "f8"), ("extra_spread", "f8"))


def past_size(periods: tuple[float, ...]) -> int:
    return 1 + RECENT_MONTHS_SIZE + sum(map(_season_size, periods))


@shared
def _season_size(period: float) -> int:
    return VISIT_SIZE + USUAL_SLOT_SIZE * slot_count(period)


@inner
def describe(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    bands, recent = records(own_parameters(model), BANDS)[0], records(past[1:], RECENT_MONTHS)[0]
    usual = records(row[1:], USUAL)[0]
    position, periods = position_of(model, past, clock), periods_in(model)
    usual.centre = recent.level if recent.count else bands.start
    usual.spread = MEAN_TO_SD * recent.deviation
    seasons = past[1 + RECENT_MONTHS_SIZE :]
    for p in range(len(periods)):
        slot = records(seasons[VISIT_SIZE:], USUAL_SLOT)[slot_of(position, periods[p])]
        usual.centre += slot.offset
        if p == 0:
            usual.spread *= max(1 + slot.extra_spread, 1 / MOST_RELATIVE_SPREAD)
        seasons = seasons[_season_size(periods[p]) :]
    usual.spread = max(usual.spread, bands.floor)


@inner
def absorb(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    bands, recent = records(own_parameters(model), BANDS)[0], records(past[1:], RECENT_MONTHS)[0]
    usual = records(row[1:], USUAL)[0]
    position = past[0] = position_of(model, past, clock)
    if math.isnan(row[0]):
        return
    gap = row[0] - usual.centre
    reach = CLIPPING * usual.spread * (1 if recent.count >= UNCLIPPED else UNCLIPPED)
    gap = min(max(gap, -reach), reach)
    if not recent.count:
        recent.level = bands.start
    recent.count += 1
    recent.level += max(1 / (recent.count + 1), 1 / bands.memory) * gap
    # It forgets its first readings sooner, since those knew no seasons.
    recent.deviation += max(2 / (recent.count + 1), 1 / bands.memory) * (
        abs(gap) - recent.deviation
    )
    size = min(abs(gap) / max(recent.deviation, bands.floor), MOST_RELATIVE_SPREAD)
    seasons, periods = past[1 + RECENT_MONTHS_SIZE :], periods_in(model)
    for p in range(len(periods)):
        visit, slot = records(seasons, VISIT)[0], slot_of(position, periods[p])
        if visit.slot != slot and visit.count:
            turns = min(max(bands.memory / periods[p], FEWEST_TURNS), MOST_TURNS)
            _end(visit, records(seasons[VISIT_SIZE:], USUAL_SLOT)[visit.slot], p == 0, turns)
        if p == 0 or recent.count > 2 * periods[p - 1]:  # a week learns what the day leaves
            visit.slot = slot
            visit.count += 1
            visit.total += gap
            visit.size += size
        seasons = seasons[_season_size(periods[p]) :]


@inlined
def _end(visit: View, slot: View, is_first_season: bool, turns: float) -> None:
    gain = max((1 + is_first_season) / (slot.visits + 2), 1 / turns)
    slot.offset += gain * visit.total / visit.count
    if slot.visits:  # the first visit's gaps were the season itself
        extra = visit.size / visit.count - 1
        slot.extra_spread += max(1 / (slot.visits + 5), 1 / turns) * (extra - slot.extra_spread)
    slot.visits += 1
    visit.count = visit.total = visit.size = 0.0
