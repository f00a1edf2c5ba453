"""Forgetting streams that have been idle for `storage.expire_after`."""

import math
import time
from datetime import timedelta

from streamhmm.base.times import now
from streamhmm.engine.entries import Expired
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log
from streamhmm.storage.journal import Commit

LONGEST_BETWEEN_SWEEPS = 60  # seconds


class Expiry:
    """Time in which the worker is not listening does not make a stream idle."""

    def __init__(self, durable: DurableEngine, after: timedelta | None) -> None:
        self._durable = durable
        self._seconds = after.total_seconds() if after else math.inf
        self._swept = self._listening_since = time.monotonic()

    def look(self, listening: bool) -> None:
        moment, engine = time.monotonic(), self._durable.engine
        if not listening:
            self._listening_since = moment
        too_soon = moment - self._swept < min(self._seconds / 4, LONGEST_BETWEEN_SWEEPS)
        if too_soon or moment - self._listening_since < self._seconds:
            return
        self._swept = moment
        idle = engine.idle_since(now() - int(self._seconds * 1e6))
        # Not while history is on its way to disk, where it is known by its stream's row.
        if idle and len(engine.history.logs) == 1:
            self._durable.enter(Commit(now(), Expired(idle)))
            log.info("Forgot %d idle streams", len(idle))
