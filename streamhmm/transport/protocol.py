"""What the worker needs from a broker."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

# A place in a second log, from which part of the first is relayed: its mark, and a sequence.
Origin = tuple[str, int]


class Delivery(Struct, gc=False):
    """A message from the broker."""

    topic: str
    payload: bytes
    packet_id: int = 0  # 0 when the broker expects no acknowledgement
    duplicate: bool = False  # the broker may have sent it before
    retained: bool = False  # replayed because of a subscription, not newly published
    # From a broker that keeps a log: its place there, and when it came, in microseconds.
    sequence: int = 0
    logged_at: int = 0


class Cursor(Struct, frozen=True):
    """How far a broker's log has been read."""

    sequence: int
    origin: Origin


class Received(Struct):
    """Whatever has arrived, in order. A cursor can move on with no delivery."""

    deliveries: list[Delivery]
    cursor: Cursor | None = None  # from a broker that keeps a log

    def __bool__(self) -> bool:
        return bool(self.deliveries or self.cursor)


class Message(Struct, gc=False, array_like=True):
    """A message for the broker."""

    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False


class BrokerError(OSError):
    """The connection failed or was lost; trying again may help."""


class HungUp(BrokerError):
    """The broker closed the connection, which is also how it refuses what it is sent."""


class BrokerRefusal(BrokerError):
    """The broker refused the credentials or a subscription, or failed verification."""


class Link(Protocol):
    """One connection. Once it is lost, the awaitable methods raise `BrokerError`."""

    @property
    def session_present(self) -> bool:
        """Whether the broker still held this client's session."""

    @property
    def confirmed(self) -> int:
        """How many of this link's QoS 1 messages, counted from the first, the broker has taken."""

    @property
    def shed(self) -> int:
        """How many QoS 0 deliveries were dropped because too many were waiting."""

    async def subscribe_to(self, filters: Sequence[str]) -> None:
        """Subscribe at QoS 1 and wait for the broker's consent."""

    async def unsubscribe_from(self, filters: Sequence[str]) -> None:
        """Remove subscriptions from the session."""

    async def receive(self, timeout: float) -> Received:
        """Nothing, if `timeout` seconds pass first.

        Deliveries read before the connection was lost are returned before this raises.
        """

    def acknowledge(self, received: Received) -> None:
        """What this link handed out, in the same order. Never raises."""

    def send(self, messages: Iterable[Message]) -> None:
        """Publish, in one write. Never raises.

        Topics must pass `topics.check_topic`: a bad one costs the connection.
        """

    async def keep_up(self) -> None:
        """Return at once, unless so much is unsent or unconfirmed that the caller should wait.

        Call it after each batch: then fewer than 30,000 of the deliveries that this link handed
        out can come again after a crash or a lost connection.
        """

    async def sync(self) -> None:
        """Wait until the broker has read all that was sent, acknowledgements too."""

    async def drain(self) -> None:
        """Wait until everything is written and every QoS 1 message is confirmed."""


# Opens a link, given the message that announces its loss.
Connect = Callable[[Message], AbstractAsyncContextManager[Link]]
