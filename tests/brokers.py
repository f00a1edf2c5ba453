"""Real brokers on free loopback ports, and plain paho clients to talk to them."""

import getpass
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from paho.mqtt import client as paho

SHIPPED_CONFIGURATION = Path(__file__).parent.parent / "config" / "mosquitto.conf"
MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")
PATIENCE = int(os.environ.get("TEST_PATIENCE", 60))  # seconds; only a failing test waits this long


def _bound(port):
    """A socket that holds the port, or None if something else does."""
    holder = socket.socket()
    try:
        holder.bind(("127.0.0.1", port))
    except OSError:
        holder.close()
        return None
    return holder


def _own_ports():
    """A block that this process claims by holding its first port.

    It lies below those that the system hands out, which could be taken while a server starts.
    """
    with next(filter(None, map(_bound, range(20_000, 32_000, 200)))) as claim:
        first = claim.getsockname()[1]
        for port in itertools.cycle(range(first + 1, first + 200)):
            if probe := _bound(port):
                probe.close()
                yield port


free_port = _own_ports().__next__


class BrokerProcess:
    """A broker that keeps its port and directory across restarts. Entering it starts it."""

    def __init__(self):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._temporary = tempfile.TemporaryDirectory(prefix="streamhmm-broker-")
        self.directory = Path(self._temporary.name)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._temporary.cleanup()

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def command(self):
        raise NotImplementedError

    def start(self):
        """Return once it accepts connections."""
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), cwd=self.directory, stdout=log, stderr=log
            )
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.01)
        self.kill()
        raise RuntimeError(f"the broker did not start:\n{self.log}")

    def stop(self):
        """Shut down in good order, which is when Mosquitto saves its sessions."""
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self, keep_sessions=True):
        self.stop()
        if not keep_sessions:
            self.forget_sessions()
        self.start()

    def forget_sessions(self):
        """Delete a stopped broker's saved sessions and retained messages."""
        (self.directory / "mosquitto.db").unlink(missing_ok=True)

    def pause(self):
        """Go silent without closing any socket."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def _end(self, signal_number):
        if self.process:
            self.process.send_signal(signal_number)
            self.resume()
            self.process.wait(PATIENCE)


class Mosquitto(BrokerProcess):
    """Mosquitto with the shipped configuration, in which `lines` replace or add options.

    Options that belong to a listener, such as `certfile`, apply to the one on `port`.
    """

    def __init__(self, *lines):
        super().__init__()
        self.lines = list(lines)

    def command(self):
        if not MOSQUITTO:
            raise RuntimeError("Mosquitto is not installed")
        lines = [f"listener {self.port} 127.0.0.1", *self.lines]
        if os.geteuid() == 0:
            lines.append(
                f"user {getpass.getuser()}"
            )  # or it becomes one that cannot read our files
        replaced = {line.partition(" ")[0] for line in lines}
        shipped = SHIPPED_CONFIGURATION.read_text().splitlines()
        kept = [line for line in shipped if line.partition(" ")[0] not in replaced]
        configuration = self.directory / "mosquitto.conf"
        configuration.write_text("\n".join([*kept, *lines, ""]))
        return [MOSQUITTO, "-c", configuration]


def tls_lines(pem):
    return [f"cafile {pem}/ca", f"certfile {pem}/server.crt", f"keyfile {pem}/server.key"]


class Embedded(BrokerProcess):
    """The demo's broker. It keeps nothing across a restart."""

    def command(self):
        return [sys.executable, "-m", "streamhmm.demo.broker", str(self.port)]


class Received(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool
    time: float  # of arrival, by time.monotonic()


class Listener:
    """Collects in `messages` whatever matches a filter. It is subscribed once constructed.

    It does not reconnect, unless it has a `client_id` and so a session to return to.
    """

    def __init__(self, url, filter, qos=1, client_id=None):
        self.messages = []
        self._arrival = threading.Condition()
        subscribed = threading.Event()
        self._client = _client(client_id)
        self._client.on_connect = lambda client, *_: client.subscribe(filter, qos)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = self._collect
        _connect(self._client, url)
        self._client.loop_start()
        if not subscribed.wait(PATIENCE):
            self.close()
            raise TimeoutError(f"could not subscribe to {filter}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def wait_for(self, goal, timeout=PATIENCE):
        """The messages so far, once there are `goal` of them or `goal(messages)` is true."""
        reached = goal if callable(goal) else lambda messages: len(messages) >= goal
        with self._arrival:
            if not self._arrival.wait_for(lambda: reached(self.messages), timeout):
                raise TimeoutError(f"{len(self.messages)} messages, ending {self.messages[-3:]}")
            return list(self.messages)

    def _collect(self, client, userdata, message):
        now = time.monotonic()
        with self._arrival:
            self.messages.append(
                Received(message.topic, message.payload, message.qos, message.retain, now)
            )
            self._arrival.notify_all()


def publish(url, messages, qos=1, retain=False):
    """Publish (topic, payload) pairs in order, and return once the broker has them all."""
    client = _client()
    client.max_inflight_messages_set(0)  # paho scans its whole window at every confirmation
    # With this callback set, paho leaves the writing to `loop`.
    client.on_socket_register_write = lambda *_: None
    _connect(client, url)

    def run_until(done):
        deadline = time.monotonic() + PATIENCE
        while not done():
            if client.loop(0.1) != paho.MQTT_ERR_SUCCESS or time.monotonic() > deadline:
                raise ConnectionError(f"could not publish to {url}")

    try:
        run_until(client.is_connected)
        for count, (topic, payload) in enumerate(messages, 1):
            sent = client.publish(topic, payload, qos, retain)
            if count % 2000 == 0:  # packet ids would run out
                run_until(sent.is_published)
        # Brokers answer in order, so this also vouches for messages at QoS 0.
        answered = threading.Event()
        client.on_unsubscribe = lambda *_: answered.set()
        client.unsubscribe("nothing")
        run_until(lambda: answered.is_set() and not client._out_messages)
    finally:
        client.disconnect()
        client.loop_write()


class Device:
    """Sends each reading once, at QoS 1, over a lasting connection to any of the brokers."""

    def __init__(self, brokers):
        self._urls, self._client = [broker.url for broker in brokers], None

    def send(self, topic, payload):
        """Whether it was acknowledged. If not, it may have arrived all the same."""
        deadline = time.monotonic() + 6

        def reaches(done):
            while not done() and time.monotonic() < deadline:
                if self._client.loop(0.1) != paho.MQTT_ERR_SUCCESS:
                    break
            return done()

        with suppress(OSError, RuntimeError):
            if not self._client:
                self._client = _client()
                _connect(self._client, random.choice(self._urls))
            if reaches(self._client.is_connected):
                sent = self._client.publish(topic, payload, qos=1)
                if reaches(sent.is_published):
                    return True
        self._client = None
        return False


def _client(client_id=None):
    client = paho.Client(
        paho.CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=client_id is None,
        reconnect_on_failure=client_id is not None,
    )
    client.reconnect_delay_set(0.1, 0.5)
    return client


def _connect(client, url):
    parts = urlsplit(url)
    client.connect(parts.hostname, parts.port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
