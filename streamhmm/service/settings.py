"""What the worker publishes and logs."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from streamhmm.hmm.documents import Section
from streamhmm.transport.topics import check_topic


def _prefix(prefix: str) -> str:
    if len(prefix) > 500 or prefix.count("/") > 20 or prefix.startswith("$"):
        raise ValueError("the prefix must be a short, ordinary topic")
    return check_topic(prefix.rstrip("/"))


class OutputSettings(Section):
    prefix: Annotated[str, AfterValidator(_prefix)] = "streamhmm"
    qos: int = Field(default=0, ge=0, le=1)  # of results; alerts are always QoS 1
    results: Literal["each", "latest"] = "each"

    def owns(self, topic: str) -> bool:
        """Whether a topic is one of those that workers publish."""
        kinds = ("state", "alert", "rejected", "status")
        return topic.startswith(self.prefix) and f"{topic}/".startswith(
            tuple(f"{self.prefix}/{kind}/" for kind in kinds)
        )


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda x: str(x).lower())
    ] = "info"
