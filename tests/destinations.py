"""Real ends for notifications, on loopback."""

import email
import email.policy
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

from aiosmtpd.controller import Controller

from tests.brokers import BrokerProcess, free_port
from tests.programs import lacking
from tests.workers import wait_until


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, once `open` is set, and keeps what it has accepted."""

    def __init__(self):
        self.messages, self.attempts, self.status, self.open = [], 0, 200, threading.Event()
        self.open.set()
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://ada:hunter2@{self.address}/hunter2"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def wait_for(self, count):
        wait_until(lambda: len(self.messages) >= count, lambda: self.messages)
        return self.messages[count - 1]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = hook.status
        hook.attempts += 1
        hook.open.wait()
        if status == 200:
            hook.messages.append(json.loads(body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        self.mails, self._server = [], Controller(self, "127.0.0.1", free_port())
        self.url = f"mailto://127.0.0.1:{self._server.port}?from=hmm@example.org&to=ada@example.org"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


class Alertmanager(BrokerProcess):
    def __init__(self):
        self.program = shutil.which("prometheus-alertmanager") or lacking("Alertmanager")
        super().__init__()
        self.url = f"alertmanager://127.0.0.1:{self.port}"
        (self.directory / "am.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]")

    def command(self):
        listen = f"--web.listen-address=127.0.0.1:{self.port}"
        return [
            self.program,
            "--config.file=am.yml",
            "--storage.path=.",
            "--cluster.listen-address=",
            listen,
        ]

    def alerts(self):
        with urlopen(f"http://127.0.0.1:{self.port}/api/v2/alerts") as answer:
            return json.load(answer)
