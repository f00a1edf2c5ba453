"""What counts as the like of an alert, as precedents; see `alerts/marks.py`."""

import math

import numpy as np

from streamhmm.engine.alerts.book import Alert, Sign
from streamhmm.engine.alerts.kinds import FLATLINE, OFF_SCHEDULE, OUTLIER, SILENCE, STUCK
from streamhmm.engine.alerts.marks import ANY, WAY_BACK, timetable_key
from streamhmm.engine.alerts.timetable import SLOT, SLOTS
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, Past
from streamhmm.engine.state.notes import Precedent
from streamhmm.hmm.kernels.compiling import Floats

LONGER = 2.0  # times as long is still alike
ALIKE = 0.25  # of a reading's distance from what was expected
SLOTS_AROUND = 2  # an hour on either side
SLOTS_TO_COME = 8  # that are allowed for one that is marked while it goes on


def precedents_of(alert: Alert, end: int, is_over: bool, past: Past) -> list[Precedent]:
    """`past` has the readings from its onset to `end`."""
    sign = alert.sign
    lasted = end - alert.onset
    match alert.kind:
        case "silence":
            return [(SILENCE, ANY, 0.0, LONGER * lasted)]
        case "stuck" if sign.is_cycling:
            return [(STUCK, ANY, 0.0, math.inf)]
        case "stuck":
            steps = sign.steps * lasted / max(alert.ts - alert.onset, 1)
            return [(STUCK, sign.state, 0.0, LONGER * max(steps, sign.steps))]
        case "off_schedule":
            first = sign.slot - SLOTS_AROUND
            slots = 2 * SLOTS_AROUND + (end - alert.ts) // SLOT + SLOTS_TO_COME * (not is_over)
            key = timetable_key(first, sign.is_active)
            return [(OFF_SCHEDULE, key, first % SLOTS, first % SLOTS + slots)]
        case "flatline":
            run = max(len(past), sign.steps)
            return [
                (FLATLINE, sign.feature, sign.value, sign.value),
                (FLATLINE, ANY, 0.0, LONGER * run),
            ]
    readings = past.values[:, min(sign.feature, past.values.shape[1] - 1)]
    return _like_readings(sign, np.r_[readings[readings < SYMBOL_FLOOR], sign.value])


def _like_readings(sign: Sign, readings: Floats) -> list[Precedent]:
    feature = sign.feature
    if not sign.expected:  # a symbol
        return [
            (OUTLIER, feature, sign.value, sign.value),
            (WAY_BACK, feature, -math.inf, math.inf),
        ]
    middle, width = sum(sign.expected) / 2, sign.expected[1] - sign.expected[0]
    first, offsets = sign.value - middle, readings - middle
    ranges = []
    for side in (1, -1):
        furthest = float((side * offsets).max())
        is_its_side = side * first >= 0
        if is_its_side or furthest > width:
            nearest = side * first if is_its_side else width
            ends = (1 - ALIKE) * nearest, (1 + ALIKE) * furthest
            ranges.append(sorted(middle + side * end for end in ends))
    low = min(middle - 2 * width, *(low for low, _ in ranges))
    high = max(middle + 2 * width, *(high for _, high in ranges))
    return [
        *((OUTLIER, feature, low, high) for low, high in ranges),
        (WAY_BACK, feature, low, high),
    ]
