"""One connection to any of the servers, made again when it is next needed after a loss."""

import asyncio
import random
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Self

from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.errors import NoServersError
from nats.js import JetStreamContext
from nats.js.errors import APIError, BucketNotFoundError
from nats.js.kv import KeyValue

from streamhmm.service.config.cluster import NatsSettings
from streamhmm.transport.dial import explain
from streamhmm.transport.protocol import BrokerError, BrokerRefusal

REQUEST_SECONDS = 2  # short, since a request to a server that has died is never answered
_NO_SUCH_STREAM, _NO_ROOM = 10059, 10047


class NotSetUp(BrokerRefusal):
    def __init__(self) -> None:
        super().__init__("the servers lack this cluster's streams; run `streamhmm cluster init`")


class Servers:
    """The client's own reconnecting is off, as it would send what a lost lease had left behind."""

    def __init__(self, settings: NatsSettings, only: Sequence[str] = ()) -> None:
        self.settings, self._urls = settings, list(only or settings.servers)
        self._client, self._connecting = Client(), asyncio.Lock()
        self._buckets: dict[str, KeyValue] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await _close(self._client)

    async def client(self) -> Client:
        async with self._connecting:
            if not self._client.is_connected:
                self._client, self._buckets = await self._connect(), {}
        return self._client

    @asynccontextmanager
    async def jetstream(self, timeout: float = REQUEST_SECONDS) -> AsyncIterator[JetStreamContext]:
        """Whatever goes wrong inside is raised as a `BrokerError`."""
        client = await self.client()
        with explained():
            yield client.jetstream(timeout=timeout)

    @asynccontextmanager
    async def bucket(self, name: str) -> AsyncIterator[KeyValue]:
        async with self.jetstream() as jetstream:
            buckets = self._buckets
            if name not in buckets:
                buckets[name] = await jetstream.key_value(self.settings.named(name))
            yield buckets[name]

    async def _connect(self) -> Client:
        settings, failures, causes = self.settings, [], list[Exception]()

        async def note(error: Exception) -> None:
            causes[:] = [error]  # once connected, whoever is waiting reports a failure

        for url in random.sample(self._urls, len(self._urls)):
            client = Client()
            try:
                await client.connect(
                    url,
                    error_cb=note,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,  # these two govern the first attempt as well
                    reconnect_time_wait=0,
                    connect_timeout=REQUEST_SECONDS,
                    flush_timeout=5 * REQUEST_SECONDS,
                    ping_interval=1,
                    max_outstanding_pings=3,
                    user=settings.username,
                    password=settings.read_password(),
                    tls=settings.tls_context() if settings.uses_tls else None,
                    inbox_prefix=settings.subject("inbox"),
                    skip_subject_validation=True,  # they are escaped already
                )
                return client
            except (OSError, NatsError) as error:
                await _close(client)
                if "authorization violation" in str(error).lower():
                    cause = "not authorised; check cluster.username and its password"
                    raise BrokerRefusal(f"{url} refused the connection: {cause}") from None
                failures.append(
                    explain(causes[0] if isinstance(error, NoServersError) else error, url)
                )
        raise min(failures, key=lambda failure: (type(failure) is BrokerError, str(failure)))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise BrokerError("JetStream does not answer; it may be choosing a leader") from None
    except APIError as error:
        if isinstance(error, BucketNotFoundError) or error.err_code == _NO_SUCH_STREAM:
            raise NotSetUp from None
        if error.err_code == _NO_ROOM:
            raise BrokerRefusal("the servers lack the disk space; lower cluster.backlog") from None
        raise BrokerError(f"JetStream says: {error.description or 'not available'}") from None
    except (NatsError, ConnectionError) as error:
        raise BrokerError(f"NATS failed: {str(error).removeprefix('nats: ')}") from None


async def _close(client: Client) -> None:
    with suppress(Exception):  # it was half open, or is lost already
        await asyncio.wait_for(client.close(), REQUEST_SECONDS)
