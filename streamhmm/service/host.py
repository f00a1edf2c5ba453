"""What HTTP reads from a process: one worker, or one for each partition that it holds."""

from collections.abc import Sequence
from typing import Protocol

from prometheus_client import CollectorRegistry

from streamhmm.service.config.config import Config
from streamhmm.service.worker import Worker


class Host(Protocol):
    config: Config
    registry: CollectorRegistry
    started: bool

    @property
    def unready(self) -> str | None:
        """Why it is not taking observations."""

    @property
    def workers(self) -> Sequence[Worker]:
        """Those that have started."""

    @property
    def partitions(self) -> Sequence[int] | None:
        """Those that it holds; None outside a cluster."""
