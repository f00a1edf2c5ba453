"""A broker inside the process, for the demo and for tests where Mosquitto is not installed.

It is no use in production: it discards whatever stays unacknowledged for five seconds.
"""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

SHUTDOWN_SECONDS = 3


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[None]:
    """Serve MQTT on 127.0.0.1:`port` while the block runs."""
    try:
        from amqtt.broker import Broker
        from amqtt.errors import BrokerError
    except ImportError:
        raise ValueError('the embedded broker needs amqtt: pip install ".[demo]"') from None

    # They log every change of state, and a traceback for every client that leaves abruptly.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)

    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            # This one admits everyone; amqtt's anonymous plugin would queue nothing for a session.
            "plugins": {"amqtt.plugins.base.BaseAuthPlugin": {}},
        }
    )
    try:
        await broker.start()
    except BrokerError as error:
        cause = error.__cause__ or error
        raise ValueError(f"the embedded broker cannot use port {port}: {cause}") from None
    try:
        yield
    finally:
        with suppress(TimeoutError):
            await asyncio.wait_for(broker.shutdown(), SHUTDOWN_SECONDS)


async def _serve_until_signalled(port: int) -> None:
    stop = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
    async with embedded_broker(port):
        await stop.wait()


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit("usage: python -m streamhmm.demo.broker PORT")
    try:
        asyncio.run(_serve_until_signalled(int(sys.argv[1])))
    except ValueError as error:
        sys.exit(str(error))
