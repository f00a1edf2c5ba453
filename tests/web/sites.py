"""A worker to browse, with streams of every kind."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

from streamhmm import HMM
from tests.brokers import PATIENCE, publish
from tests.models import UMBRELLA, gaussian
from tests.workers import WorkerProcess

MARKUP = "<img src=x onerror=alert(1)>"
TANK = gaussian([10, 20], [1, 1], [[0.9, 0.1], [0.2, 0.8]])
LEVELS = TANK.sample(300, seed=0)[0].tolist()
PAIR = HMM.from_dict(
    TANK.to_dict()
    | {
        "emission": {
            "family": "gaussian",
            "features": ["a", "b"],
            "means": [[0, 5], [3, 1]],
            "sds": [[1, 1], [1, 1]],
        }
    }
)
CROWD = 60
TOKEN = "sesame"
PINNED = {"refit": False, "alerts": {"silence": "off"}}
TANKS = {"topic": "tank/+", "model": "tank.yaml", **PINNED}
EVERY_FEED = (
    TANKS | {"forecast": {"steps": 2}},
    {"topic": "pair", "model": "pair.yaml", **PINNED},
    {"topic": "weather/+", "model": UMBRELLA, **PINNED},
    {"topic": "new/+", "alerts": {"silence": "off"}},
)


class Site(WorkerProcess):
    def __init__(self, broker, feeds=(TANKS,), **settings):
        super().__init__({"broker": {"url": broker.url}, **settings})
        self.broker, self.url = broker, f"http://127.0.0.1:{self.port}/"
        self.token = settings.get("http_token")
        TANK.save(self.directory / "tank.yaml")
        PAIR.save(self.directory / "pair.yaml")
        self.config["feeds"] = feeds

    def fill(self):
        timed = [{"ts": 1_700_000_000 + 60 * i, "value": x} for i, x in enumerate(LEVELS)]
        self.send("tank/steady", timed)
        self.send("tank/burst", 10, 11, 500)
        self.send("pair", {"a": 0.1, "b": 5}, {"a": 3, "b": None})
        self.send("weather/office", "umbrella", "none", None, "umbrella")
        self.send(f"new/{MARKUP}", MARKUP, "plain")
        publish(self.broker.url, [(f"tank/crowd-{n:02}", "10") for n in range(CROWD)])
        self.wait_until(lambda: self.api("streams", search="crowd")["total"] == CROWD)

    def send(self, topic, *payloads):
        """Returns once the worker has taken them."""
        before = self.api("worker")["observations"]
        count = sum(len(payload) if isinstance(payload, list) else 1 for payload in payloads)
        publish(self.broker.url, [(topic, json.dumps(payload)) for payload in payloads])
        self.wait_until(lambda: self.api("worker")["observations"] >= before + count)

    @contextmanager
    def request(self, path, method="GET", **headers):
        if self.token:
            headers.setdefault("Authorization", f"Bearer {self.token}")
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, headers=headers)
            yield connection.getresponse()

    def status(self, path, method="GET", **headers):
        with self.request(path, method, **headers) as response:
            return response.status

    def api(self, name, **parameters):
        with self.request(f"/api/{name}?{urlencode(parameters)}") as response:
            assert response.status == 200, response.read()
            return json.load(response)
