"""What then happened: the readings that stand after any revisions, matched to forecasts."""

from dataclasses import dataclass

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.ingest.observations import REVISION, Past
from streamhmm.engine.state.rows import NEVER, NONE, Rows
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.published.table import picked, places_of


@dataclass(frozen=True)
class Outcomes:
    """Each method gives places in `standing`, or NONE."""

    arrived: Past  # in order of arrival
    standing: Past  # in time order, each revised reading at its last value
    originals: Past  # each of those as it first came
    _places: Ints  # of each that arrived

    @classmethod
    def of(cls, arrived: Past) -> "Outcomes":
        order = np.argsort(arrived.ts, kind="stable")
        past = arrived[order]
        is_first = (past.flags & REVISION == 0) | (np.diff(past.ts, prepend=NO_TIME - 1) != 0)
        places = np.empty(len(past), np.int64)
        places[order] = np.cumsum(is_first) - 1
        return cls(arrived, past[np.roll(is_first, -1)], past[is_first], places)

    def of_readings(self, seq: Ints) -> Ints:
        return picked(self._places, places_of(seq, self.arrived.seq), NONE)

    def of_forecasts(self, rows: Rows, hold: bool) -> Ints:
        """The reading nearest each target, within half a step, or on a held feed the one in force.

        Where the interval is unknown, a step is a reading.
        """
        times, target, horizon = self.standing.ts, rows["target"], rows["horizon"]
        origin = self.of_readings(rows["seq"])
        counted = np.where(
            (origin != NONE) & (origin + horizon < len(times)), origin + horizon, NONE
        )
        after = np.searchsorted(times, target, side="right")
        if hold:
            timed = np.where(target <= times.max(initial=NO_TIME), after - 1, NONE)
        else:
            padded = np.r_[NO_TIME, times, NEVER].astype(np.float64)
            behind, ahead = target - padded[after], padded[after + 1] - target
            is_near = np.minimum(behind, ahead) < (target - rows["ts"]) / horizon / 2
            timed = np.where(is_near, after - (behind <= ahead), NONE)
        return np.where(target == NO_TIME, counted, timed)
