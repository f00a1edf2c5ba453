"""What the worker publishes, and what it must publish again until the broker has confirmed it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.results import Results
from streamhmm.formats.records import alert_record, change_records, encode, result_records
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.integrations.home_assistant import HomeAssistant, removal
from streamhmm.service.logs import Throttle, log
from streamhmm.transport.protocol import Link, Message


class Outbox:
    """QoS 1 outputs are owed, by their journal position, until a link has confirmed them."""

    def __init__(self, settings: OutputSettings) -> None:
        self.settings = settings
        self.owed: deque[tuple[int, list[Message]]] = deque()  # QoS 1 messages by journal position
        self.home_assistant: HomeAssistant | None = None  # set once the state is recovered
        self.unsent_bytes = 0  # of what has been delivered with no link to send it on
        self._link: Link | None = None
        self._sent = 0  # QoS 1 messages on this link
        self._marks: deque[int] = deque()  # `_sent` after each of the owed
        self._topics: dict[str, str] = {}
        self._fault_log = Throttle(5, 0.1)

    @property
    def is_attached(self) -> bool:
        return self._link is not None

    @property
    def takes_results(self) -> bool:
        """At QoS 0, with no link, they would only be thrown away."""
        return self.is_attached or self.settings.qos > 0

    def attach(self, link: Link | None) -> None:
        """Change links, sending all that is still owed on the new one."""
        self._settle()
        self._link, self._sent = link, 0
        self._marks.clear()
        for _, messages in self.owed if link else ():
            self.send(messages)
            self._marks.append(self._sent)

    def send(self, messages: list[Message]) -> None:
        """Publish now or never."""
        if self._link and messages:
            self._sent += sum([message.qos for message in messages])
            self._link.send(messages)

    def deliver(self, position: int, messages: list[Message]) -> None:
        """Publish a journal entry's outputs; those with QoS 1 at least once."""
        self.send(messages)
        if promised := [message for message in messages if message.qos]:
            self.owed.append((position, promised))
            if self._link:
                self._marks.append(self._sent)
                self._settle()
            else:
                self.unsent_bytes += sum(len(message.payload) for message in promised)

    def published(self, position: int) -> int:
        """The position, up to the given one, through which nothing is owed."""
        self._settle()
        return self.owed[0][0] - 1 if self.owed else position

    def result_messages(self, results: Results) -> list[Message]:
        """Any that cannot be written is left out: it is journalled, and would stop every start."""
        try:
            return self._encoded(results)
        except Exception:
            if len(results) > 1:
                each = (_one(results, i) for i in range(len(results)))
                return [message for one in each for message in self.result_messages(one)]
            if self._fault_log.allows():
                log.exception("Cannot publish a result; please report this")
            return []

    def change_messages(self, results: Results) -> list[Message]:
        changes = change_records(results) if self.settings.changes else []
        return [Message(self.settings.topic("change", c["stream"]), encode(c), 1) for c in changes]

    def alert_messages(self, alerts: list[Alert]) -> list[Message]:
        topic = self.settings.topic
        messages = [Message(topic("alert", a.stream), encode(alert_record(a)), 1) for a in alerts]
        if self.home_assistant:
            messages += self.home_assistant.problems(alert.stream for alert in alerts)
        return messages

    def erasures(self, streams: Iterable[str]) -> list[Message]:
        """Clear the retained state of streams that are gone."""
        messages = []
        for stream in streams:
            if self.settings.home_assistant:  # during recovery too
                messages += removal(self.settings, stream)
            if self.home_assistant:
                self.home_assistant.announced.pop(stream, None)
            messages.append(Message(self.state_topic(stream), b"", 1, retain=True))
        self._topics.clear()
        return messages

    def state_topic(self, stream: str) -> str:
        topic = self._topics[stream] = self.settings.topic("state", stream)
        return topic

    def _encoded(self, results: Results) -> list[Message]:
        topics, qos = self._topics, self.settings.qos
        messages = [
            Message(
                topics.get(record["stream"]) or self.state_topic(record["stream"]),
                encode(record),
                qos,
                not late,
            )
            for record, late in zip(
                result_records(results), results.rows["late"].tolist(), strict=True
            )
        ]
        if self.home_assistant:
            messages += self.home_assistant.devices(results)
        return messages

    def _settle(self) -> None:
        while self._link and self._marks and self._marks[0] <= self._link.confirmed:
            self._marks.popleft()
            self.owed.popleft()


def _one(results: Results, i: int) -> Results:
    row = slice(i, i + 1)
    rows, values, numbers = results.rows[row], results.values[row], results.numbers[row]
    ahead = {0: results.ahead[i]} if i in results.ahead else {}
    return replace(results, rows=rows, values=values, numbers=numbers, ahead=ahead)
