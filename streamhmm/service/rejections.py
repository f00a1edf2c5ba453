"""Telling people about input that could not be used, without flooding them."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass

from streamhmm.formats.records import Record, encode, timestamp
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.transport.protocol import Delivery, Message

SHOWN = 200  # bytes of a payload
REMEMBERED_TOPICS = 10_000
GROUPS_PER_CODE = 500  # then the one that has been quiet longest goes
Problem = tuple[Delivery, str, str]  # with its code and reason


@dataclass(slots=True)
class Group:
    """One topic's rejections of one kind, with the last one's reason and payload."""

    topic: str
    code: str
    first: int
    last: int = 0
    count: int = 0
    reason: str = ""
    payload: bytes = b""

    def record(self) -> Record:
        return self.last_record() | {"first": timestamp(self.first), "count": self.count}

    def last_record(self) -> Record:
        return {
            "ts": timestamp(self.last),
            "topic": self.topic,
            "code": self.code,
            "reason": self.reason,
            "payload": self.payload.decode(errors="backslashreplace"),
        }


class Rejections:
    """Every one is counted. Each reason has its own allowance, so one flood hides no other."""

    def __init__(self, prefix: str, metrics: Metrics) -> None:
        self.count = 0
        self._groups = defaultdict[str, OrderedDict[str, Group]](OrderedDict)  # by code and topic
        self._topic, self._metrics = f"{prefix}/rejected", metrics
        self._throttles: dict[str, tuple[Throttle, Throttle]] = {}
        self._unreported = Counter[str]()
        self._lacking_the_field: set[int] = set()

    @property
    def groups(self) -> list[Group]:
        return [group for own in self._groups.values() for group in reversed(own.values())]

    def report(self, problems: list[Problem], now: int) -> list[Message]:
        for code, count in Counter(code for _, code, _ in problems).items():
            self._metrics.rejections.labels(code).inc(count)
        messages = []
        for delivery, code, reason in problems:
            group = self._note(delivery, code, reason, now)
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
            record = group.last_record() | {"unreported": self._unreported.pop(code, 0)}
            messages.append(Message(self._topic, encode(record), 1))
            if to_log.allows():
                log.warning("Rejected a message on %.200s: %s", delivery.topic, reason)
        return messages

    def _note(self, delivery: Delivery, code: str, reason: str, now: int) -> Group:
        groups, topic = self._groups[code], delivery.topic[:1000]
        group = groups[topic] = groups.get(topic) or Group(topic, code, now)
        groups.move_to_end(topic)
        if len(groups) > GROUPS_PER_CODE:
            groups.popitem(last=False)
        group.last, group.reason, group.payload = now, reason, delivery.payload[:SHOWN]
        group.count += 1
        self.count += 1
        return group
