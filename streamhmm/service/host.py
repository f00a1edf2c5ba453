"""What a process runs: one worker, or one for each partition that it holds."""

from collections.abc import Sequence
from typing import Protocol

from prometheus_client import CollectorRegistry

from streamhmm.engine.feeds import Feed
from streamhmm.service.config.config import Config
from streamhmm.service.worker import Worker
from streamhmm.storage.requests import Order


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

    async def carry_out(self, order: Order) -> str:
        """Wherever its stream is. Returns what was done, or raises ValueError."""

    async def check(self, config: Config) -> None:
        """Raise if it cannot be reloaded with this."""

    async def reload(self, config: Config, feeds: list[Feed], destinations: Sequence[str]) -> None:
        """If this raises, the process must end."""
