"""Finding out what a broker will not take.

MQTT 3.1.1 has no way to refuse a message but to hang up, and to say nothing of why. So each topic
that was in flight at a hang-up gets a strike, until a ping behind it is answered. A topic with two
is published alone, and if the broker then keeps hanging up, it is the cause.
"""

import logging
from collections import Counter
from collections.abc import Iterable

from streamhmm.transport.protocol import Message

log = logging.getLogger("streamhmm")

STRIKES_TO_SUSPECT = 2  # one may be chance
FAILURES_TO_CONVICT = 2  # alone, for the same reason


class Refusals:
    """It outlives connections, but not the process: a restart tries every topic again."""

    def __init__(self, retain: bool = True) -> None:
        self.retain = retain
        self.topics: set[str] = set()  # that are set aside
        self.trials = 0  # hang-ups on a message that was alone
        self._strikes = Counter[str]()
        self._failures = Counter[str]()

    @property
    def any(self) -> bool:
        """Whether any message needs more than publishing."""
        return bool(self._strikes or self.topics or not self.retain)

    def drops(self, message: Message) -> bool:
        erases = message.retain and not message.payload
        return message.topic in self.topics or (erases and not self.retain)

    def suspects(self, message: Message) -> bool:
        return self._strikes[message.topic] >= STRIKES_TO_SUSPECT

    def retains(self, message: Message) -> bool:
        """A retained message's last trial is without the flag."""
        return (
            message.retain and self.retain and self._failures[message.topic] < FAILURES_TO_CONVICT
        )

    def answered(self, topics: Iterable[str]) -> None:
        for topic in topics if self._strikes else ():
            self._strikes.pop(topic, None)
            if self._failures.pop(topic, 0) >= FAILURES_TO_CONVICT:
                self.forbid_retaining()

    def hung_up(self, in_flight: Iterable[str], alone: Message | None) -> None:
        if alone is None:
            self._strikes.update(set(in_flight))
            return
        retained = self.retains(alone)
        self.trials += 1
        self._failures[alone.topic] += 1
        if self._failures[alone.topic] >= FAILURES_TO_CONVICT and not retained:
            del self._strikes[alone.topic], self._failures[alone.topic]
            self.topics.add(alone.topic)
            log.error(
                "The broker hangs up on messages to %r, so none will be sent there until the next "
                "start. Check its rules for topic names, access and message size",
                alone.topic,
            )

    def forbid_retaining(self) -> None:
        if self.retain:
            self.retain = False
            log.warning(
                "The broker hangs up on retained messages, so nothing will be retained. "
                "Allow them there, or set `output.retain: false`"
            )
