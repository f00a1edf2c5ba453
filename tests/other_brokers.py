"""RabbitMQ, nats-server, and a scripted broker for what neither of them does."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from tests.brokers import PATIENCE, BrokerProcess, free_port, publish
from tests.programs import lacking
from tests.workers import wait_until

FETCHED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "streamhmm-brokers")


def fetched(path):
    """A program from `.ci/brokers`."""
    if not (FETCHED / path).exists():
        lacking(f"{Path(path).name} (see .ci/brokers)")
    return FETCHED / path


class Nats(BrokerProcess):
    """A current nats-server, as a plain MQTT broker."""

    def __init__(self, ack_wait="30s", program=None):
        self.program = program or fetched("nats/usr/sbin/nats-server")
        super().__init__()
        (self.directory / "nats.conf").write_text(
            f"""server_name: broker
            listen: "127.0.0.1:{free_port()}"
            jetstream {{store_dir: "{self.directory}"}}
            mqtt {{listen: "127.0.0.1:{self.port}", ack_wait: "{ack_wait}"}}"""
        )

    def command(self):
        return [self.program, "-c", "nats.conf"]


class RabbitMQ(BrokerProcess):
    def __init__(self):
        self.program = fetched("rabbitmq/bin/rabbitmq-server")
        super().__init__()
        self.epmd_port = free_port()
        (self.directory / "plugins").write_text("[rabbitmq_mqtt].")
        (self.directory / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\nlog.console = true\n"
        )

    def command(self):
        environment = {
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": self.directory,
            "ERL_EPMD_PORT": self.epmd_port,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": self.directory / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.directory / "plugins",
            "RABBITMQ_MNESIA_BASE": self.directory / "data",
            "RABBITMQ_LOG_BASE": self.directory / "logs",
            "RABBITMQ_ALLOW_INPUT": "1",  # the script then becomes the server, which signals reach
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput",
        }
        return ["env", *(f"{name}={value}" for name, value in environment.items()), self.program]

    def start(self):
        super().start()

        def accepts():
            with suppress(OSError):
                publish(self.url, [])
                return True

        wait_until(accepts, lambda: self.log)
        return self

    def __exit__(self, *_):
        super().__exit__()
        epmd = shutil.which("epmd", path=self.program.parent)
        wait_until(
            lambda: (
                b"Killed"
                in subprocess.run(
                    [epmd, "-port", str(self.epmd_port), "-kill"], capture_output=True
                ).stdout
            )
        )


class Scripted:
    """It keeps a session, answers requests and pings, and sends only what it is told to."""

    def __init__(self, granted=1, most_filters=100):
        self.filters, self.acknowledged = [], []
        self.session_present = False
        self._granted, self._most_filters = granted, most_filters
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def send(self, packet_id, topic, payload, duplicate=False):
        body = len(topic).to_bytes(2) + topic.encode() + packet_id.to_bytes(2) + payload.encode()
        self._client.sendall(bytes([0x32 | duplicate << 3, len(body)]) + body)

    def deliver(self, *message, **flags):
        """Send it, and wait for its acknowledgement."""
        before = len(self.acknowledged)
        self.send(*message, **flags)
        wait_until(lambda: len(self.acknowledged) > before, timeout=PATIENCE)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._client, _ = self._server.accept()
                with (
                    self._client,
                    self._client.makefile("rb") as stream,
                    suppress(OSError, IndexError),
                ):
                    while self._answer(*_packet(stream)):
                        pass

    def _answer(self, first, body):
        kind, reply = first >> 4, b""
        if kind == 1:
            reply, self.session_present = bytes([0x20, 2, self.session_present, 0]), True
        elif kind == 3 and first & 2:
            reply = b"\x40\2" + body[2 + int.from_bytes(body[:2]) :][:2]
        elif kind == 4:
            self.acknowledged.append(int.from_bytes(body))
        elif kind == 8:
            filters = list(_filters(body[2:]))
            if len(filters) > self._most_filters:
                return False
            self.filters += filters
            reply = (
                bytes([0x90, 2 + len(filters)]) + body[:2] + bytes([self._granted] * len(filters))
            )
        elif kind == 12:
            reply = b"\xd0\0"
        self._client.sendall(reply)
        return kind != 14


def _packet(stream):
    first, size, shift = stream.read(1)[0], 0, 0
    while (byte := stream.read(1)[0]) & 0x80:
        size, shift = size | (byte & 0x7F) << shift, shift + 7
    return first, stream.read(size | byte << shift)


def _filters(body):
    while body:
        end = 2 + int.from_bytes(body[:2])
        yield body[2:end].decode()
        body = body[end + 1 :]
