"""Real worker processes, and the commands that run beside them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.brokers import PATIENCE, free_port

STREAMHMM = [sys.executable, "-m", "streamhmm"]
MODELS = Path(__file__).parent.parent / "config" / "models"


def wait_until(condition, explain=lambda: "", timeout=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(explain())
        time.sleep(0.04)
    return value


def command(*arguments):
    """What a `streamhmm` command, which must succeed, prints."""
    done = subprocess.run([*STREAMHMM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def records(messages):
    return [json.loads(message.payload) for message in messages]


class WorkerProcess:
    """`streamhmm run` that keeps its directory, log and port across restarts.

    `config` is a file, or a dict that is written out at each start and so may be edited between
    them. Entering it starts it and waits until it is ready.
    """

    def __init__(self, config, *flags, env=None, parent=None):
        self._temporary = tempfile.TemporaryDirectory(prefix="streamhmm-worker-", dir=parent)
        self.directory = Path(self._temporary.name).resolve()
        self.data_dir = self.directory / "data"
        self.config, self.flags, self.env = config, flags, env or {}
        self.program, self.port = STREAMHMM, free_port()
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.kill()
        self._temporary.cleanup()

    def write_config(self):
        if not isinstance(self.config, dict):
            return self.config
        file = self.directory / "streamhmm.yaml"
        file.write_text(yaml.safe_dump(json.loads(json.dumps(self.config, default=str))))
        return file

    def reload(self):
        before = self.log.count("Reloaded")
        self.write_config()
        self.process.send_signal(signal.SIGHUP)
        self.wait_until(lambda: self.log.count("Reloaded") > before)

    def launch(self):
        """Start it without waiting."""
        file = self.write_config()
        flags = ["--http", str(self.port), "--data-dir", self.data_dir, *self.flags]
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.program, "run", file, *flags],
                stdout=log,
                stderr=log,
                env=os.environ | self.env,
            )
        return self

    def start(self):
        self.launch().wait_until(lambda: self.ready)
        return self

    def refusal(self):
        """Start it, and return the one line with which it must give up."""
        assert self.launch().process.wait(PATIENCE) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    def stop(self):
        """SIGTERM, after which it must end in good order."""
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log

    def kill(self):
        """SIGKILL, to the refit process too, as when a container is killed."""
        if self.process and self.process.poll() is None:
            children = self.children
            self.process.kill()
            self.process.wait(PATIENCE)
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.send_signal(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @property
    def peak_memory(self):
        """In bytes, on Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    @property
    def children(self):
        return psutil.Process(self.process.pid).children()

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    @property
    def ready(self):
        return self.get("/readyz")[0] == 200

    def get(self, path):
        """An HTTP status and body; None and nothing if it is not listening."""
        return self._request("GET", path)

    def post(self, path, order, **headers):
        body = order if isinstance(order, str) else json.dumps(order)
        return self._request("POST", f"/api/{path}", body, headers)

    def _request(self, *request):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(*request)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (ConnectionError, HTTPException):
            return None, ""
        finally:
            connection.close()

    def metric(self, name, **labels):
        """The sum of the samples of `streamhmm_<name>` that have these labels."""
        lines = self.get("/metrics")[1].splitlines()
        own = "\n".join(line for line in lines if line.startswith(f"streamhmm_{name}"))
        return sum(
            sample.value
            for family in text_string_to_metric_families(own)
            for sample in family.samples
            if sample.name == f"streamhmm_{name}" and labels.items() <= sample.labels.items()
        )

    def wait_until(self, condition, timeout=PATIENCE):
        """Fails at once, with the log, if the worker ends meanwhile."""

        def reached():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(reached, lambda: self.log, timeout)

    def wait_for_metric(self, name, least=1, **labels):
        self.wait_until(lambda: self.metric(name, **labels) >= least)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.log)


def api(worker, path):
    status, body = worker.get(f"/api/{path}")
    return json.loads(body) if status == 200 else None


def newest(*workers):
    """Each stream's newest result, from whichever worker holds it."""
    pages = [api(worker, "streams?limit=200") or {"streams": []} for worker in workers]
    return {result["stream"]: result for page in pages for result in page["streams"]}


def wait_for_seq(worker, stream, seq):
    worker.wait_until(lambda: newest(worker).get(stream, {}).get("seq") == seq)
    return newest(worker)[stream]
