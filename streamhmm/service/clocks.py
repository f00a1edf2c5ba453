"""Noticing a feed whose times are local, and are being read in the wrong zone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Readings
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.logs import log

MINUTE = 60_000_000
LEAST, MOST = 25 * MINUTE, 26 * 60 * MINUTE  # that two zones differ by, with a little to spare
# A time that is behind may only be delayed, so it must be behind by whole half hours, by more than
# a period that is stamped with its start, and time after time.
HALF_HOUR, SLACK, LEAST_BEHIND, MOST_BEHIND = 30 * MINUTE, 2 * MINUTE, 170 * MINUTE, 725 * MINUTE
TIMES_BEHIND = 3


@dataclass
class _Suspect:
    stream: str
    half_hours: int  # ahead
    times: int = 0


class Clocks:
    """It says so once for each feed, and has a note for as long as that lasts."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = feeds
        self._suspects: dict[int, _Suspect] = {}  # by feed, like the next two
        self._notes: dict[int, str] = {}
        self._logged: set[int] = set()

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())

    def check(self, readings: Readings, arrival: int | Ints) -> None:
        stamped = np.flatnonzero(readings.ts != NO_TIME)
        if not len(stamped):
            return
        lead = readings.ts[stamped] - (
            arrival[stamped] if isinstance(arrival, np.ndarray) else arrival
        )
        if not self._suspects and np.abs(lead).max() < LEAST:
            return
        is_whole = (lead + SLACK) % HALF_HOUR < 2 * SLACK
        is_off = ((lead > LEAST) & (lead < MOST)) | (
            is_whole & (-lead > LEAST_BEHIND) & (-lead < MOST_BEHIND)
        )
        sources = readings.source[stamped]
        if self._suspects:
            sound = {readings.names[source] for source in sources[~is_off].tolist()}
            for feed in [feed for feed, one in self._suspects.items() if one.stream in sound]:
                del self._suspects[feed]
                self._notes.pop(feed, None)
        pairs = zip(sources[is_off].tolist(), lead[is_off].tolist(), strict=True)
        for source, ahead in pairs:
            if (feed := readings.feeds[source]) not in self._notes:
                self._suspect(feed, readings.names[source], round(ahead / HALF_HOUR))

    def _suspect(self, feed: int, stream: str, half_hours: int) -> None:
        suspect = self._suspects.get(feed)
        if not suspect or suspect.half_hours != half_hours:
            suspect = self._suspects[feed] = _Suspect(stream, half_hours)
        suspect.times += 1
        if half_hours < 0 and suspect.times < TIMES_BEHIND:
            return
        side = "ahead of" if half_hours > 0 else "behind"
        self._notes[feed] = (
            f"The times of {stream} are about {abs(half_hours) / 2:g} h {side} their arrival. If "
            f"they are local times with no zone, set the feed's `timezone`, which is now "
            f"{self._feeds[feed].settings.timezone}."
        )
        if feed not in self._logged:
            self._logged.add(feed)
            log.warning("%s", self._notes[feed])
