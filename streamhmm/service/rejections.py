"""Telling people about input that could not be used, without flooding them."""

from collections import Counter, deque

from streamhmm.formats.records import Record, encode, timestamp
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.transport.protocol import Delivery, Message

SHOWN = 200  # bytes of a payload
REMEMBERED_TOPICS = 10_000
Problem = tuple[Delivery, str, str]  # with its code and reason


class Rejections:
    """Every one is counted. Each reason has its own allowance, so one flood hides no other."""

    def __init__(self, prefix: str, metrics: Metrics) -> None:
        self.recent: deque[Record] = deque(maxlen=20)
        self._topic, self._metrics = f"{prefix}/rejected", metrics
        self._throttles: dict[str, tuple[Throttle, Throttle]] = {}
        self._unreported = Counter[str]()
        self._lacking_the_field: set[int] = set()

    def report(self, problems: list[Problem], now: int) -> list[Message]:
        for code, count in Counter(code for _, code, _ in problems).items():
            self._metrics.rejections.labels(code).inc(count)
        messages = []
        for delivery, code, reason in problems:
            if code == "no_field" and hash(delivery.topic) in self._lacking_the_field:
                continue  # many devices send other messages on the same topics
            if code not in self._throttles:
                self._throttles[code] = Throttle(100, 5), Throttle(5, 0.1)
            to_broker, to_log = self._throttles[code]
            if not to_broker.allows():
                self._unreported[code] += 1
                continue
            if code == "no_field" and len(self._lacking_the_field) < REMEMBERED_TOPICS:
                self._lacking_the_field.add(hash(delivery.topic))
            record = {
                "ts": timestamp(now),
                "topic": delivery.topic[:1000],
                "code": code,
                "reason": reason,
                "payload": delivery.payload[:SHOWN].decode(errors="backslashreplace"),
                "unreported": self._unreported.pop(code, 0),
            }
            self.recent.append(record)
            messages.append(Message(self._topic, encode(record), 1))
            if to_log.allows():
                log.warning("Rejected a message on %.200s: %s", delivery.topic, reason)
        return messages
