"""Opening a socket to the broker: TCP, then TLS and WebSockets where the URL asks for them."""

import asyncio
import socket
import ssl
import threading
from concurrent.futures import Future

from paho.mqtt.client import WebsocketConnectionError, _WebsocketWrapper

from streamhmm.transport.protocol import BrokerError, BrokerRefusal, HungUp
from streamhmm.transport.settings import BrokerSettings

Socket = socket.socket | _WebsocketWrapper


async def dial(settings: BrokerSettings, timeout: float) -> Socket:
    """A connected socket. Each step of the way may take `timeout` seconds."""
    opening: Future[Socket] = Future()
    opening.set_running_or_notify_cancel()

    def open_socket() -> None:
        try:
            opening.set_result(_open(settings, timeout))
        except Exception as error:
            opening.set_exception(explain(error, settings.address))

    def discard(_: Future[Socket]) -> None:
        if not opening.exception():
            opening.result().close()

    # Not asyncio's executor: a process that is told to stop would wait for it.
    threading.Thread(target=open_socket, name="dial", daemon=True).start()
    try:
        return await asyncio.wrap_future(opening)
    except asyncio.CancelledError:
        opening.add_done_callback(discard)
        raise


def explain(error: Exception, address: str) -> BrokerError:
    """A failure of the connection, in words that someone can act on."""
    broker = f"the broker at {address}"
    match error:
        case BrokerError():
            return error
        case ssl.SSLCertVerificationError():
            return BrokerRefusal(
                f"the certificate of {broker} failed verification: "
                f"{error.verify_message.rstrip('.')}; check the host name and ca_file"
            )
        case ssl.SSLError() if "CERTIFICATE" in str(error) or "UNKNOWN_CA" in str(error):
            return BrokerRefusal(
                f"{broker} wants a client certificate that it trusts; check cert_file and key_file"
            )
        case TimeoutError():
            return BrokerError(f"{broker} does not answer")
        case EOFError() | ConnectionResetError() | BrokenPipeError() | ssl.SSLEOFError():
            return HungUp(f"{broker} closed the connection")
        case WebsocketConnectionError():
            return BrokerError(f"{broker} did not accept a WebSocket; check the port and path")
    cause = getattr(error, "strerror", None) or error
    return BrokerError(f"the connection to {broker} failed: {cause}")


def _open(settings: BrokerSettings, timeout: float) -> Socket:
    tls = settings.tls_context() if settings.uses_tls else None
    sock = socket.create_connection((settings.host, settings.port), timeout)
    try:
        # We write whole batches; holding back the end of one only adds latency.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            sock = tls.wrap_socket(sock, server_hostname=settings.host)
        if path := settings.websocket_path:
            return _WebsocketWrapper(sock, settings.host, settings.port, bool(tls), path, None)
    except Exception:
        sock.close()
        raise
    return sock
