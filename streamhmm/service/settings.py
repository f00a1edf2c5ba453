"""What the worker publishes and logs, and how it shares its work."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, field_validator

from streamhmm.engine.settings import Duration
from streamhmm.hmm.documents import Section
from streamhmm.transport.jetstream import subjects
from streamhmm.transport.jetstream.settings import NatsSettings
from streamhmm.transport.topics import check_topic, escape


def _prefix(prefix: str) -> str:
    if len(prefix) > 500 or prefix.count("/") > 20 or prefix.startswith("$"):
        raise ValueError("the prefix must be a short, ordinary topic")
    return check_topic(prefix.rstrip("/"))


@cache
def _own_topics(prefix: str, discovery_prefix: str) -> tuple[str, ...]:
    """Home Assistant's too while that is off, since its messages stay retained."""
    kinds = ("state", "alert", "problem", "rejected", "status")
    return *(f"{prefix}/{kind}/" for kind in kinds), f"{discovery_prefix}/device/streamhmm/"


class OutputSettings(Section):
    prefix: Annotated[str, AfterValidator(_prefix)] = "streamhmm"
    qos: int = Field(default=0, ge=0, le=1)  # of results; alerts are always QoS 1
    results: Literal["each", "latest"] = "each"
    stream_metrics: int = Field(default=0, ge=0)  # how many streams get Prometheus gauges
    home_assistant: bool = False
    discovery_prefix: Annotated[str, AfterValidator(_prefix)] = "homeassistant"

    @field_validator("stream_metrics", mode="before")
    @classmethod
    def _not_a_switch(cls, given: object) -> object:
        if given is True:  # it would be read as 1
            raise ValueError("give the most streams that may have gauges, such as 100")
        return given

    def topic(self, kind: str, name: str) -> str:
        """Where something is published about a stream or a worker."""
        return f"{self.prefix}/{kind}/{escape(name)}"

    def owns(self, topic: str) -> bool:
        """Whether a topic is one of those that workers publish."""
        prefixes = self.prefix, self.discovery_prefix
        return topic.startswith(prefixes) and f"{topic}/".startswith(_own_topics(*prefixes))


class NatsOutputSettings(OutputSettings):
    def topic(self, kind: str, name: str) -> str:
        return subjects.escape(super().topic(kind, name))


class ClusterSettings(NatsSettings):
    partitions: int = Field(default=8, ge=1, le=1024)
    replicas: int | None = Field(default=None, ge=1, le=5)  # by default 3, or 1 with fewer servers
    backlog: ByteSize = Field(default=ByteSize(500_000_000), ge=10_000)  # of each partition
    lease: Duration = Field(default=timedelta(seconds=6), ge=timedelta(seconds=1))
    upload_every: Duration = timedelta(seconds=10)  # at most; less often as a store grows
    publish_via: Literal["nats", "mqtt"] = "nats"

    @property
    def lease_seconds(self) -> float:
        return self.lease.total_seconds()

    @property
    def beat_seconds(self) -> float:
        """Between a worker's renewals, of which several can fail before a lease runs out."""
        return self.lease_seconds / 6


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda x: str(x).lower())
    ] = "info"
