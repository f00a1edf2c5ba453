"""MQTT 3.1.1 as a `Link`: batches in and out, and nothing acknowledged until the caller says so.

aiomqtt alone acknowledges a message as it enters a memory queue, which a crash loses, and costs
more per message than the rest of the worker. This subclass keeps its requests and paho's packet
encoding, and takes over the socket. That needs private parts of both, so their versions are
pinned and tests/transport holds the contract.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import aiomqtt
from msgspec import structs
from paho.mqtt import _packet
from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from streamhmm.transport.buffers import CHUNK_BYTES, BufferedSocket
from streamhmm.transport.dial import Socket, dial, explain
from streamhmm.transport.inbox import Inbox
from streamhmm.transport.outgoing import Outgoing
from streamhmm.transport.protocol import (
    BrokerError,
    BrokerRefusal,
    Delivery,
    HungUp,
    Link,
    Message,
    Received,
)
from streamhmm.transport.refusals import Refusals
from streamhmm.transport.settings import BrokerSettings

CONNECT_SECONDS = 10  # or the keepalive, if that is shorter
GOODBYE_SECONDS = 3
REQUEST_SECONDS = 60
MAX_UNSENT_BYTES = 4 << 20
FILTERS_PER_REQUEST = 8  # the most that AWS IoT Core takes
REQUESTS_AT_ONCE = 8
MAX_SILENT_PINGS = 2

# A delivery that was handed out comes again unless the broker has read its acknowledgement, and a
# receiver can recognise only so many repeats, because packet ids wrap. The broker's in-flight limit
# should bound them, but with Mosquitto 2.0.11 they reached 70,000. So we send a ping behind the
# acknowledgements: its answer shows that the broker has read them.
ACKS_PER_PING = 4_000
MAX_UNREAD_ACKS = 16_000
MAX_RECEIVED_AFTER_LOSS = 10_000

log = logging.getLogger("streamhmm")
SUCCESS = MQTTErrorCode.MQTT_ERR_SUCCESS
T = TypeVar("T")


@asynccontextmanager
async def connect(
    settings: BrokerSettings,
    client_id: str | None = None,
    will: Message | None = None,
    spool_directory: Path | None = None,
    refusals: Refusals | None = None,
) -> AsyncIterator[Link]:
    """One connection: to the persistent session of `client_id`, or else to a clean one.

    The broker publishes `will` unless the block ends normally. Give the same `refusals` to each
    connection, and what the broker will not take stops being sent.
    """
    refusals, inbox = refusals or Refusals(), Inbox(spool_directory)
    opened = partial(_opened, settings, client_id, inbox, refusals)
    plain_will = will and structs.replace(will, retain=False)
    try:
        link = await opened(will if refusals.retain else plain_will)
    except HungUp:
        if not (will and will.retain and refusals.retain):
            raise
        # Is the broker on its way up, or is it the retained will? First see that it is up.
        async with connect(settings):
            pass
        try:
            link = await opened(will)
        except HungUp:
            link = await opened(plain_will)
            refusals.forbid_retaining()
    try:
        yield link
        await link.say_goodbye()
    finally:
        link.close(BrokerError("the connection has been closed"))
        inbox.clear()  # the link is in a reference cycle, and may not be collected for long


async def _opened(
    settings: BrokerSettings,
    client_id: str | None,
    inbox: Inbox,
    refusals: Refusals,
    will: Message | None,
) -> "MqttLink":
    timeout = min(CONNECT_SECONDS, settings.keepalive)
    password = settings.read_password()
    link = MqttLink(
        await dial(settings, timeout), settings, password, client_id, will, inbox, refusals
    )
    try:
        await link.greet(timeout)
    except BaseException:
        link.close(BrokerError("the connection has been closed"))
        raise
    return link


class MqttLink(aiomqtt.Client):
    """See `Link` for what the public methods promise."""

    def __init__(
        self,
        sock: Socket,
        settings: BrokerSettings,
        password: str | None,
        client_id: str | None,
        will: Message | None,
        inbox: Inbox,
        refusals: Refusals,
    ) -> None:
        super().__init__(
            settings.host,
            settings.port,
            username=settings.username,
            password=password,
            identifier=client_id,
            clean_session=client_id is None,
            will=aiomqtt.Will(will.topic, will.payload, will.qos, will.retain) if will else None,
            keepalive=settings.keepalive,
            timeout=REQUEST_SECONDS,
        )
        self.session_present = False
        self._settings = settings
        self._socket = BufferedSocket(sock)
        self._inbox = inbox
        self._outgoing = Outgoing(refusals, self._client, self._ping)
        self._requests = 0  # that await an answer
        self._persistent = client_id is not None
        self._pings = self._acks_sent = 0
        self._acks_read = 0  # by the broker
        self._acks_before_ping: deque[int] = deque()  # for each ping not yet answered
        self._failure: BrokerError | None = None
        self._changed = asyncio.Event()
        self._awaiting_broker = 0  # callers that need a reply, so that reading must go on
        self._leaving = self._reading = False
        self._writing = False
        self._silent_pings = 0
        self._ping_timer = self._loop.call_later(self._keepalive / 2, self._keep_alive)
        self._take_over(self._client)

    def _take_over(self, client: Any) -> None:
        client.manual_ack_set(True)
        client.disable_logger()
        client.on_socket_open = client.on_socket_close = None
        client._create_socket = lambda: self._socket.raw
        # paho would make three system calls for each packet in, and one for each packet out.
        client._sock_recv = self._socket.read
        client._packet_queue = self._queue_packet
        # It would also build a lock and a condition variable for each message, either way.
        client._handle_publish = self._handle_publish
        client._handle_pubackcomp = self._handle_puback
        client._handle_pingresp = self._handle_pingresp

    # The Link protocol

    @property
    def confirmed(self) -> int:
        return self._outgoing.confirmed

    @property
    def shed(self) -> int:
        return self._inbox.shed

    async def subscribe_to(self, filters: Sequence[str]) -> None:
        def subscribe(some: Sequence[str]) -> Coroutine[Any, Any, Any]:
            return self.subscribe([(filter, 1) for filter in some])

        broker = f"the broker at {self._settings.address}"
        answers = chain.from_iterable(await self._in_requests(subscribe, filters))
        for filter, answer in zip(filters, answers, strict=False):
            if answer.is_failure:
                raise BrokerRefusal(
                    f"{broker} refused the subscription to {filter!r}; check its access rules"
                )
            if answer.value == 0 and self._persistent:
                log.warning(
                    "Only QoS 0 is granted for %s by %s, so messages can be lost while the worker "
                    "is away or overloaded",
                    filter,
                    broker,
                )

    async def unsubscribe_from(self, filters: Sequence[str]) -> None:
        await self._in_requests(lambda some: self.unsubscribe(list(some)), filters)

    async def receive(self, timeout: float) -> Received:
        await asyncio.sleep(0)  # under a backlog, this is the only turn that other tasks get
        if not self._inbox:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._until(lambda: len(self._inbox) > 0)
        batch = self._inbox.take_batch()
        self._regulate_reading()
        return Received(batch)

    def acknowledge(self, received: Received) -> None:
        if self._failure:
            return
        for delivery in received.deliveries:
            if delivery.packet_id:
                self._client.ack(delivery.packet_id, 1)
                self._acks_sent += 1
                if self._acks_sent % ACKS_PER_PING == 0:
                    self._ping()
        self._write()

    def send(self, messages: Iterable[Message]) -> None:
        if not self._failure:
            self._outgoing.held.extend(messages)
            self._write()

    async def keep_up(self) -> None:
        await self._until_broker(lambda: not self._outgoing.held)
        if self._persistent:
            await self._until_broker(lambda: self._acks_sent - self._acks_read <= MAX_UNREAD_ACKS)
        await self._until(lambda: len(self._socket.unsent) <= MAX_UNSENT_BYTES)

    async def sync(self) -> None:
        self._ping()
        pings = self._pings
        await self._until_broker(lambda: pings <= self._pings - len(self._acks_before_ping))

    async def drain(self) -> None:
        await self._until_broker(lambda: self._outgoing.all_confirmed)
        await self._until(lambda: not self._socket.unsent)

    # The life of the connection

    async def greet(self, timeout: float) -> None:
        self._client_connect()
        try:
            async with asyncio.timeout(timeout):
                await self._until_broker(self._connected.done)
        except TimeoutError as error:
            raise explain(error, self._settings.address) from None

    def _on_connect(
        self,
        client: paho.Client,
        userdata: Any,
        flags: paho.ConnectFlags,
        reason_code: ReasonCode,
        properties: Properties | None = None,
    ) -> None:
        refused = f"the broker at {self._settings.address} refused the connection"
        if reason_code in ("Not authorized", "Bad user name or password"):
            raise BrokerRefusal(f"{refused}: not authorised; check the username and password")
        if reason_code.is_failure:
            kind = BrokerError if reason_code == "Server unavailable" else BrokerRefusal
            raise kind(f"{refused}: {str(reason_code).lower()}")
        self.session_present = flags.session_present
        self._connected.set_result(None)

    async def say_goodbye(self) -> None:
        with suppress(BrokerError, TimeoutError):
            async with asyncio.timeout(GOODBYE_SECONDS):
                await self._until_broker(lambda: not self._outgoing.held)
                self._ping_timer.cancel()
                self._leaving = True
                self._client.disconnect()
                # The broker hangs up first. Closing with anything unread would reset the
                # connection, and the broker might never see our last packets.
                await self._until_broker(lambda: False)

    def close(self, cause: Exception) -> None:
        if self._failure:
            return
        self._failure = explain(cause, self._settings.address)
        if isinstance(self._failure, HungUp) and not self._leaving:
            self._outgoing.hung_up()
        self._ping_timer.cancel()
        self._loop.remove_reader(self._socket.raw.fileno())
        self._loop.remove_writer(self._socket.raw.fileno())
        self._socket.raw.close()
        if self._persistent:
            self._inbox.limit_qos_1(MAX_RECEIVED_AFTER_LOSS)
        self._changed.set()

    def _keep_alive(self) -> None:
        """Any traffic counts as an answer: the real one may be queued behind a long backlog."""
        if self._silent_pings >= MAX_SILENT_PINGS:
            self.close(TimeoutError())
            return
        expecting = self._reading or self._writing
        self._silent_pings = self._silent_pings + 1 if expecting else 0
        self._ping()
        self._ping_timer = self._loop.call_later(self._keepalive / 2, self._keep_alive)

    def _ping(self) -> None:
        self._pings += 1
        self._acks_before_ping.append(self._acks_sent)
        self._outgoing.pinged()
        self._client._send_pingreq()

    # Waiting

    async def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            self._raise_if_lost()
            self._changed.clear()
            await self._changed.wait()

    async def _until_broker(self, done: Callable[[], bool]) -> None:
        """Wait while reading on, since the broker's reply comes behind its deliveries."""
        self._raise_if_lost()
        if done():
            return
        self._awaiting_broker += 1
        try:
            self._regulate_reading()
            await self._until(done)
        finally:
            self._awaiting_broker -= 1
            self._regulate_reading()

    async def _in_requests(
        self, ask: Callable[[Sequence[str]], Coroutine[Any, Any, T]], filters: Sequence[str]
    ) -> list[T]:
        parts = [
            filters[i : i + FILTERS_PER_REQUEST]
            for i in range(0, len(filters), FILTERS_PER_REQUEST)
        ]
        answers: list[T] = []

        async def together(some: list[Sequence[str]]) -> list[T]:
            return await asyncio.gather(*map(ask, some))

        for first in range(0, len(parts), REQUESTS_AT_ONCE):
            # Or a hang-up on the request could be blamed on a message.
            await self._until_broker(lambda: not self._outgoing.alone)
            answers += await self._request(together(parts[first : first + REQUESTS_AT_ONCE]))
        return answers

    async def _request(self, request: Coroutine[Any, Any, T]) -> T:
        """Run one of aiomqtt's requests, which by itself would not notice a lost connection."""
        task = self._loop.create_task(request)
        self._requests += 1
        task.add_done_callback(lambda _: self._changed.set())
        try:
            await self._until_broker(task.done)
            return task.result()
        except aiomqtt.MqttError as error:
            raise explain(error, self._settings.address) from None
        finally:
            task.cancel()
            self._requests -= 1
            self._write()

    def _raise_if_lost(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    # Reading

    def _regulate_reading(self) -> None:
        """Leave the socket unread while a full batch waits: TCP then holds the broker back."""
        wanted = self._awaiting_broker > 0 or not self._inbox.holds_batch
        if self._failure or wanted == self._reading:
            return
        self._reading = wanted
        if wanted:
            self._loop.add_reader(self._socket.raw.fileno(), self._read)
        else:
            self._loop.remove_reader(self._socket.raw.fileno())

    def _read(self) -> None:
        """Decode about one chunk, so that a flood cannot keep the event loop here."""
        try:
            size = 0
            while (size < CHUNK_BYTES or self._socket.has_decrypted) and (n := self._socket.fill()):
                size += n
                self._silent_pings = 0
                while (outcome := self._client._packet_read()) is SUCCESS:
                    pass
                if outcome is not MQTTErrorCode.MQTT_ERR_AGAIN:
                    raise ConnectionError("its reply is not MQTT 3.1.1; check the scheme and port")
        except Exception as error:
            self.close(error)
        self._regulate_reading()
        self._changed.set()
        if self._outgoing.held:
            self._loop.call_soon(self._write)  # confirmations have freed packet ids

    def _handle_publish(self) -> MQTTErrorCode:
        packet = self._client._in_packet
        publish = _packet.decode_publish(packet["command"], packet["packet"], paho.MQTTv311)
        topic = publish.topic.decode("utf-8", "backslashreplace")
        payload = bytes(publish.payload)
        self._inbox.add(Delivery(topic, payload, publish.mid, publish.dup, publish.retain))
        return SUCCESS

    def _handle_puback(self, _: str) -> MQTTErrorCode:
        packet = self._client._in_packet
        puback = _packet.decode_puback(packet["command"], packet["packet"], paho.MQTTv311)
        self._outgoing.confirm(puback.mid)
        return SUCCESS

    def _handle_pingresp(self) -> MQTTErrorCode:
        if self._acks_before_ping:
            self._acks_read = self._acks_before_ping.popleft()
            self._outgoing.answered()
        return SUCCESS

    # Writing

    def _queue_packet(
        self, command: int, packet: bytes, mid: int, qos: int, info: object = None
    ) -> MQTTErrorCode:
        if not self._socket.unsent:
            self._loop.call_soon(self._write)
        self._socket.unsent += packet
        return SUCCESS

    def _write(self) -> None:
        if self._failure:
            return
        try:
            self._outgoing.encode(may_try_alone=not self._requests)
            self._socket.flush()
        except Exception as error:
            self._read()  # the broker's last words may say why
            self.close(error)
            return
        if self._writing != bool(self._socket.unsent):
            self._writing = not self._writing
            if self._writing:
                self._loop.add_writer(self._socket.raw.fileno(), self._resume_writing)
            else:
                self._loop.remove_writer(self._socket.raw.fileno())
        self._changed.set()

    def _resume_writing(self) -> None:
        self._silent_pings = 0  # room in a full socket shows that the broker is reading
        self._write()
