"""The alerts that were published lately, for looking back on."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping
from itertools import chain, islice

from streamhmm.engine.alerts.book import Alert, renamed

MOST_PER_STREAM = 100  # so that a noisy stream does not push out the others
MOST = 20_000
MOST_UNREAD = 1000


class AlertLog:
    """When it is full, the stream whose last alert is oldest is dropped."""

    def __init__(self) -> None:
        self.count = 0  # of all that were noted, as a place to read on from
        self._by_stream: OrderedDict[str, list[Alert]] = OrderedDict()
        self._newest: deque[Alert] = deque(maxlen=MOST_UNREAD)
        self._size = 0

    def note(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            own = [*self.of(alert.stream), alert][-MOST_PER_STREAM:]
            self.forget(alert.stream)
            self._by_stream[alert.stream] = own
            self._size += len(own)
            self._newest.append(alert)
            self.count += 1
            while self._size > MOST:
                self.forget(next(iter(self._by_stream)))

    def forget(self, stream: str) -> None:
        self._size -= len(self._by_stream.pop(stream, ()))

    def rename(self, names: Mapping[str, str]) -> None:
        """One with an empty new name keeps its alerts until another stream takes the old."""
        moved = [renamed(alert, names) for old in names if names[old] for alert in self.of(old)]
        for name in {*filter(names.get, names), *names.values()}:
            self.forget(name)
        self.note(moved)

    def of(self, stream: str) -> list[Alert]:
        return self._by_stream.get(stream, [])

    def all(self) -> list[Alert]:
        return list(chain.from_iterable(self._by_stream.values()))

    def since(self, count: int) -> list[Alert]:
        return list(islice(reversed(self._newest), self.count - count))[::-1]
