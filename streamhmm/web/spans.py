"""Which of a stream's readings a query is about."""

from dataclasses import dataclass

import numpy as np

from streamhmm.hmm.kernels.compiling import Ints


@dataclass(frozen=True)
class Span:
    """By default the newest. Both ends are included."""

    start: int | None = None
    end: int | None = None
    at: int | None = None
    last: int | None = None  # how far back from the newest, in place of `start`
    thin: bool = False  # all of it, however many readings that is

    def among(self, times: Ints, limit: int) -> slice:
        """At most `limit` of some ascending times: around `at`, from `start`, or up to `end`."""
        low = 0 if self.start is None else int(np.searchsorted(times, self.start))
        high = len(times) if self.end is None else int(np.searchsorted(times, self.end, "right"))
        if self.last is not None and high:
            low = int(np.searchsorted(times, max(int(times[high - 1]) - self.last, int(times[0]))))
        if self.thin:
            return slice(low, max(low, high))
        if self.at is not None:
            first = min(int(np.searchsorted(times, self.at)) - limit // 2, high - limit)
        else:
            first = high - limit if self.start is None else low
        first = max(first, low)
        return slice(first, max(min(first + limit, high), first))


NEWEST = Span()
