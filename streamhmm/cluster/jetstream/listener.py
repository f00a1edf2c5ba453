"""The stream in which the servers' MQTT listener stores each QoS 1 message before acknowledging it.

The listener would make one that deletes what its subscribers have taken. On nats-server 2.9 a
restarted server's copy of that skips messages, so we make a plain log, which it accepts as well.
"""

from contextlib import suppress

from nats.js import JetStreamContext
from nats.js.api import ConsumerInfo, RetentionPolicy, StreamConfig
from nats.js.errors import NotFoundError

from streamhmm.transport.protocol import BrokerError

STREAM, PREFIX = "$MQTT_msgs", "$MQTT.msgs."


async def take_over(jetstream: JetStreamContext, config: StreamConfig) -> None:
    """Make it, or replace the listener's own and carry its subscribers across."""
    subscribers: list[ConsumerInfo] = []
    with suppress(NotFoundError):
        found = await jetstream.stream_info(STREAM)
        if found.config.retention == RetentionPolicy.LIMITS:
            return
        while page := await jetstream.consumers_info(STREAM, offset=len(subscribers)):
            subscribers += page
        if waiting := (await jetstream.stream_info(STREAM)).state.messages:
            raise BrokerError(
                f"{waiting} messages wait for MQTT subscribers; let those collect them, "
                f"or drop them with `nats stream rm '{STREAM}'`"
            )
        await jetstream.delete_stream(STREAM)
    await jetstream.add_stream(config, name=STREAM, subjects=[f"{PREFIX}>"])
    for subscriber in subscribers:
        await jetstream.add_consumer(STREAM, subscriber.config)
