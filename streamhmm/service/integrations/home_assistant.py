"""Keeping Home Assistant's devices, and their `problem` sensors, in step with the streams.

Everything is retained where the broker allows, and is sent again when Home Assistant starts.
"""

from collections.abc import Iterable

from streamhmm.engine.engine import Engine
from streamhmm.engine.results import Results
from streamhmm.formats.records import encode
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.integrations.discovery import (
    Shape,
    config_topic,
    device_config,
    problem_topic,
)
from streamhmm.transport.protocol import Delivery, Message


class HomeAssistant:
    def __init__(self, output: OutputSettings, engine: Engine, status_topic: str) -> None:
        self._output, self._engine, self._status_topic = output, engine, status_topic
        self.announced: dict[str, Shape] = {}  # on this connection

    def devices(self, results: Results) -> list[Message]:
        """For those of the results' streams that are new, or now forecast something else."""
        news: dict[str, Shape] = {}
        newest = {row[0]: row for row in results.rows[["stream", "feed", "model"]].tolist()}
        for row, feed, number in newest.values():
            model, stream = results.models.get(number), results.names[row]
            shape: Shape = tuple(results.feeds[feed].features) or (
                "number" if model and not model.symbols else "text"
            )
            if self.announced.get(stream) != shape:
                news[stream] = shape
        messages = self.problems(news) + [
            _retained(
                config_topic(self._output, stream),
                encode(device_config(self._output, stream, shape, self._status_topic)),
            )
            for stream, shape in news.items()
        ]
        self.announced |= news
        return messages

    def problems(self, streams: Iterable[str]) -> list[Message]:
        """All of each stream's open alerts, since one resolving says nothing of the others."""
        alerts: dict[str, dict[str, str]] = {s: {} for s in streams if s in self._engine.streams}
        for alert in self._engine.open_alerts if alerts else ():
            if alert.stream in alerts:
                alerts[alert.stream][alert.kind] = alert.message
        return [
            _retained(
                problem_topic(self._output, stream), encode({"stream": stream, "alerts": own})
            )
            for stream, own in alerts.items()
        ]


def is_birth(output: OutputSettings, delivery: Delivery) -> bool:
    return (delivery.topic, delivery.payload) == (
        output.birth_topic,
        b"online",
    ) and not delivery.retained


def removal(output: OutputSettings, stream: str) -> list[Message]:
    """The device first, so that no template is left to read an empty payload."""
    return [_retained(topic(output, stream), b"") for topic in (config_topic, problem_topic)]


def _retained(topic: str, payload: bytes) -> Message:
    return Message(topic, payload, 1, retain=True)
