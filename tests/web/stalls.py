"""A network between the browser and a worker, which can stall."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class StallingProxy(ThreadingTCPServer):
    """What is sent during a stall is never delivered, and nobody hangs up."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.stalled, self.swallowed = port, False, b""
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, dead = self.server, False
        with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.target)) as worker:
            others = {self.request: worker, worker: self.request}
            while data := (end := select.select(list(others), [], [])[0][0]).recv(65536):
                if dead := dead or proxy.stalled:
                    proxy.swallowed += data
                else:
                    others[end].sendall(data)
