"""What the worker publishes and logs, and how it shares its work."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from streamhmm.base.documents import Section
from streamhmm.base.topics import check_topic, disjoint, escape
from streamhmm.engine.feeds import Feed, filters_of
from streamhmm.transport import subjects


def _prefix(prefix: str) -> str:
    if len(prefix) > 500 or prefix.count("/") > 20 or prefix.startswith("$"):
        raise ValueError("the prefix must be a short, ordinary topic")
    return check_topic(prefix.rstrip("/"))


@cache
def _own_topics(prefix: str, discovery_prefix: str) -> tuple[str, ...]:
    """Home Assistant's too while that is off, since its messages stay retained."""
    kinds = ("state", "change", "alert", "problem", "rejected", "status")
    return *(f"{prefix}/{kind}/" for kind in kinds), f"{discovery_prefix}/device/streamhmm/"


class OutputSettings(Section):
    prefix: Annotated[str, AfterValidator(_prefix)] = "streamhmm"
    qos: int = Field(default=0, ge=0, le=1)  # of results; alerts are always QoS 1
    results: Literal["each", "latest"] = "each"
    retain: bool = True
    changes: bool = False  # whether to publish each change of state
    stream_metrics: int = Field(default=0, ge=0)  # how many streams get Prometheus gauges
    home_assistant: bool = False
    discovery_prefix: Annotated[str, AfterValidator(_prefix)] = "homeassistant"

    @field_validator("stream_metrics", mode="before")
    @classmethod
    def _not_a_switch(cls, given: object) -> object:
        if given is True:  # it would be read as 1
            raise ValueError("give the most streams that may have gauges, such as 100")
        return given

    @property
    def birth_topic(self) -> str:
        """Where Home Assistant says that it has started."""
        return f"{self.discovery_prefix}/status"

    def topic(self, kind: str, name: str) -> str:
        """Where something is published about a stream or a worker."""
        return f"{self.prefix}/{kind}/{escape(name)}"

    def owns(self, topic: str) -> bool:
        """Whether a topic is one of those that workers publish."""
        prefixes = self.prefix, self.discovery_prefix
        return topic.startswith(prefixes) and f"{topic}/".startswith(_own_topics(*prefixes))


def subscriptions(feeds: Sequence[Feed], output: OutputSettings) -> list[str]:
    return disjoint([*filters_of(feeds), *[output.birth_topic] * output.home_assistant])


class NatsOutputSettings(OutputSettings):
    def topic(self, kind: str, name: str) -> str:
        return subjects.escape(super().topic(kind, name))


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda x: str(x).lower())
    ] = "info"
