"""What lies between a stream's readings and its models, which know only levels.

counter   they see its rise in one step
bearing   an angle, on the turn of the circle that is nearest its usual direction
turning   an angle that has no usual direction: they see how far it turned
level     the reading itself, unless it is one of the stream's error codes
"""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from streamhmm.base.times import NO_TIME
from streamhmm.engine.ingest.observations import STAMPED, SYMBOL_FLOOR, Bytes
from streamhmm.hmm.kernels.compiling import Floats, Ints, inner, kernel, shared
from streamhmm.hmm.kernels.layout import View, as_floats, record
from streamhmm.hmm.kernels.views import records

FORMS = ("level", "counter", "bearing", "turning")
LEVEL, COUNTER, BEARING, TURNING = range(len(FORMS))
MOST_CODES = 4
CODES_TO_BELIEVE = 4  # in a row, by when it is no passing fault
# Of a step, within which a reading is on time: by its publisher's clock, and by its arrival.
JITTER, ARRIVAL_JITTER = 0.02, 0.1
TOO_SOON = 0.25  # of a step, over which a rate would be mostly rounding
BACKLOG = 0.05  # of a step between arrivals: they were queued, so their times say nothing
DRIFT = 30.0  # degrees in one step

# A predictor's part is copied into its stream's memory, so that kernels have one record to read.
GAUGE, GAUGE_SIZE = record(
    ("form", "i8"),
    ("step", "f8"),
    ("longest", "f8"),
    ("centre", "f8"),
    ("codes", "f8", (MOST_CODES,)),
    ("seen", "f8"),  # what the models were last given
    ("base", "f8"),  # the reading that the next is measured from
    ("base_ts", "i8"),
    ("behind", "f8"),  # steps since then
    ("fell_from", "f8"),  # a counter's last fall
    ("fell_to", "f8"),
    ("doubts", "i8"),  # readings for which that may yet prove to be a dropout
    ("codes_in_a_row", "i8"),
)


class Gauge(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    form: Literal["level", "counter", "bearing", "turning"] = "level"
    step: float = 0.0  # seconds that a counter's rate is per; 0 for each reading
    longest: float = 1.5  # steps, over more of which a mean rate says little of the present one
    centre: float = 0.0  # of a bearing
    codes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.codes) > MOST_CODES or self.step < 0:
            raise ValueError(f"a gauge has at most {MOST_CODES} codes, and no negative step")

    @property
    def kind(self) -> str:
        """As a feed's setting has it."""
        return "angle" if self.form in ("bearing", "turning") else self.form

    @property
    def units(self) -> tuple[str, float, float]:
        """A model carries over between gauges that agree in these."""
        return self.form, self.step, self.centre

    def first_memory(self) -> Floats:
        """Empty if readings pass unchanged."""
        if self == PLAIN:
            return np.empty(0)
        return as_floats(
            GAUGE,
            form=FORMS.index(self.form),
            step=self.step * 1e6,
            longest=self.longest,
            centre=self.centre,
            codes=[*self.codes, *[np.nan] * (MOST_CODES - len(self.codes))],
            **dict.fromkeys(("seen", "base", "fell_from"), np.nan),
        )


PLAIN = Gauge()


@inner
def convert(gauge: View, x: float, ts: int, flags: int) -> float:
    """Take a reading, and return what the models see of it: NaN if it tells them nothing."""
    if gauge.form == LEVEL:
        is_code = False
        for i in range(MOST_CODES):
            is_code |= x == gauge.codes[i]
        gauge.codes_in_a_row = gauge.codes_in_a_row + 1 if is_code else 0
        seen = math.nan if 0 < gauge.codes_in_a_row < CODES_TO_BELIEVE else x
    elif gauge.form == COUNTER:
        seen = _rate(gauge, x if x < SYMBOL_FLOOR else math.nan, ts, flags)
    else:
        seen = _angle(gauge, x) if x < SYMBOL_FLOOR else math.nan
    gauge.seen = seen
    return seen


@kernel
def convert_all(memory: Floats, values: Floats, ts: Ints, flags: Bytes) -> None:
    """The first column of a table, in place."""
    gauge = records(memory, GAUGE)[0]
    for t in range(len(values)):
        values[t, 0] = convert(gauge, values[t, 0], ts[t], int(flags[t]))


@inner
def unchanged(gauge: View) -> float:
    """What the models see of a reading that is held."""
    return 0.0 if gauge.form == COUNTER or gauge.form == TURNING else float(gauge.seen)


@shared
def range_seen(gauges: View, given: tuple[float, float]) -> tuple[float, float]:
    """That of what the models see, where `given` is the readings'."""
    if not len(gauges) or gauges[0]["form"] == LEVEL:
        return given
    return 0.0 if gauges[0]["form"] == COUNTER else -math.inf, math.inf


@inner
def restore(gauge: View, summary: Floats) -> None:
    """Put the next step's mean and quantiles into the readings' own units."""
    if gauge.form == COUNTER or gauge.form == TURNING:
        for i in range(len(summary)):
            summary[i] = gauge.base + summary[i] * (1 + gauge.behind)
    if gauge.form == BEARING or gauge.form == TURNING:
        turns = 360 * np.floor(summary[0] / 360)  # the same for all, so that they stay in order
        for i in range(len(summary)):
            summary[i] -= turns


@shared
def turn_of(degrees: float) -> float:
    """The shorter way round."""
    return (degrees + 180) % 360 - 180


@inner
def _rate(gauge: View, x: float, ts: int, flags: int) -> float:
    steps, rise = gauge.behind + 1, x - gauge.base
    if gauge.step and ts != NO_TIME and gauge.base_ts != NO_TIME:
        timed = (ts - gauge.base_ts) / gauge.step
        is_untimed = timed == 0 or (0 < timed < BACKLOG and not flags & STAMPED)
        if not (is_untimed and rise > 0):
            jitter = JITTER if flags & STAMPED else ARRIVAL_JITTER
            steps = 1.0 if abs(timed - 1) <= jitter else timed
    if math.isnan(x) or (0 <= steps < TOO_SOON and rise >= 0):  # it is left to the next
        gauge.behind = max(steps, 0.0) if not math.isnan(gauge.base) else 0.0
        return math.nan
    is_dropout = _follow_falls(gauge, x)
    gauge.base, gauge.base_ts, gauge.behind = x, ts, 0.0
    if is_dropout or not (rise >= 0 and 0 < steps <= gauge.longest):
        return math.nan
    return float(_tidy(rise, x) / steps)


@inner
def _follow_falls(gauge: View, x: float) -> bool:
    """Whether it may be saying 0 for a moment, or is back from that. Neither is a rate."""
    rise = x - gauge.base
    if rise < 0:
        gauge.doubts = CODES_TO_BELIEVE * math.isnan(gauge.fell_from)  # not if it resets routinely
        gauge.fell_from, gauge.fell_to = gauge.base, x
    elif gauge.base < gauge.fell_from <= x and 2 * rise > gauge.fell_from - gauge.fell_to:
        gauge.fell_from, gauge.doubts = math.nan, 0
        return True
    gauge.doubts = max(gauge.doubts - 1, 0) * (rise <= 0)
    return bool(gauge.doubts)


@inner
def is_unsuited(gauge: View, x: float) -> bool:
    """Whether a reading, yet to be converted, suggests that another gauge is needed."""
    if gauge.form == BEARING:  # it is drifting past the far side
        turn = turn_of(x - gauge.base)
        return bool(abs(turn) < DRIFT and abs(gauge.base + turn - gauge.centre) > 180)
    return bool(gauge.form == COUNTER and gauge.base / 2 < x < gauge.base)


@inner
def _angle(gauge: View, x: float) -> float:
    turn = turn_of(x - gauge.base)
    if gauge.form == TURNING:
        gauge.base = x
        return _tidy(turn, 360.0)
    near = gauge.base + turn  # one that drifts past the far side is followed for a quarter turn
    if not (abs(turn) < 90 and abs(near - gauge.centre) < 270):
        near = gauge.centre + turn_of(x - gauge.centre)
    gauge.base = _tidy(near, 360.0)
    return float(gauge.base)


@inner
def _tidy(difference: float, size: float) -> float:
    """Without the rounding error of numbers that size, which would pass for a fine resolution."""
    scale = 10.0 ** max(12 - np.floor(math.log10(max(abs(size), 1.0))), 0.0)
    return float(np.rint(difference * scale) / scale)
