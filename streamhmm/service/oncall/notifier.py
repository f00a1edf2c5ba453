"""A process's couriers. In a cluster they serve all its partitions, so that those group too."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamhmm.base.times import now
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.formats.records import Record
from streamhmm.service.config.config import Config
from streamhmm.service.config.notify import Destination, names_of
from streamhmm.service.oncall.courier import LOOK_SECONDS, Courier, Stores
from streamhmm.service.oncall.senders import Sender, sender_for
from streamhmm.storage.database import StoreError
from streamhmm.storage.duties import Released
from streamhmm.storage.journal import Commit
from streamhmm.transport.tasks import end

PARTING_SECONDS = 3  # for a message that is on its way, which would otherwise be sent again
Routes = dict[str, tuple[Destination, Sender]]


def load_routes(config: Config) -> Routes:
    """By name, with their URLs read and checked."""
    kinds = [*KINDS, *(rule.name for feed in config.feeds for rule in feed.alerts.rules)]
    senders = []
    for position, destination in enumerate(config.notify):
        try:
            senders.append(sender_for(destination))
            for kind in set(destination.kinds).difference(kinds):
                raise ValueError(f"no alert is of the kind {kind!r}; there are {', '.join(kinds)}")
        except ValueError as error:
            raise ValueError(f"notify[{position}]: {error}") from None
    return dict(zip(names_of(config.notify), zip(config.notify, senders, strict=True), strict=True))


class Notifier(Collector):
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._couriers: dict[str, Courier] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def route(self, routes: Routes, dashboard: str | None) -> None:
        for name in self._couriers.keys() - routes.keys():
            del self._couriers[name]
            self._tasks.pop(name).cancel()
        for name, route in routes.items():
            if name not in self._couriers:
                self._couriers[name] = Courier(name, *route, self._stores)
                self._tasks[name] = asyncio.create_task(self._couriers[name].run())
            courier = self._couriers[name]
            courier.destination, courier.sender = route
            courier.dashboard = dashboard

    async def run(self) -> None:
        """Until it is cancelled, or a courier raises."""
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                self._release()
                for task in filter(asyncio.Task.done, self._tasks.values()):
                    task.result()
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(PARTING_SECONDS):
                    for courier in self._couriers.values():
                        await courier.sending.acquire()
            await end(*self._tasks.values())

    def records(self) -> list[Record]:
        fields = ("name", "sent", "failures", "dropped", "waiting", "trouble")
        return [{key: getattr(one, key) for key in fields} for one in self._couriers.values()]

    def collect(self) -> Iterator[Metric]:
        records = self.records()
        for kind, name, field, meaning in (
            (CounterMetricFamily, "notifications", "sent", "Messages that were delivered."),
            (CounterMetricFamily, "notification_failures", "failures", "Attempts that failed."),
            (CounterMetricFamily, "notices_dropped", "dropped", "Alerts that waited too long."),
            (GaugeMetricFamily, "notices_waiting", "waiting", "Alerts that are yet to be sent."),
        ):
            family = kind(f"streamhmm_{name}", meaning, labels=["destination"])
            for record in records:
                family.add_metric([record["name"]], record[field])
            yield family

    def _release(self) -> None:
        for store in self._stores():
            if not store.busy and (ids := store.desk.outlasting(now())):
                with suppress(StoreError):  # the data path reports the disk
                    store.enter(Commit(now(), duty=Released(ids)))
