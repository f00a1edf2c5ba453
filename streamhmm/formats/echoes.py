"""Gateways that send their whole cache whenever one field changes, each time with a new time."""

from datetime import timedelta

from streamhmm.base.times import MICROSECOND


class Echoes:
    """For a feed that reports changes, the same value a moment later is the same reading."""

    def __init__(self, interval: timedelta, most_streams: int) -> None:
        self._moment = min(timedelta(seconds=1), interval / 10) // MICROSECOND
        self._most = most_streams
        self._last: dict[str, tuple[int, list[float]]] = {}

    def time_of(self, stream: str, ts: int, values: list[float]) -> int:
        """An echo takes the time of its original, and so is counted as a repeat."""
        then, last = self._last.get(stream, (ts, None))
        if values == last and 0 <= ts - then < self._moment:
            return then
        if last is None and len(self._last) >= self._most:
            self._last.clear()
        self._last[stream] = ts, values
        return ts
