"""Driving the engine with payloads, as the worker does but with no broker or disk."""

import json

import numpy as np

from streamhmm.base.documents import parse
from streamhmm.base.topics import matches
from streamhmm.engine.configuring import new_engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.offline import run_through
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.formats.decoder import Decoder
from streamhmm.formats.records import alert_record, encode, result_records
from streamhmm.transport.protocol import Delivery

ARRIVAL = 1_790_000_000_000_000


class Bench:
    """Each feed is its settings, in which `model` may be an HMM, which is pinned by default."""

    def __init__(self, *feeds, **limits):
        self.feeds = [self._feed(dict(settings)) for settings in feeds or [{}]]
        self.engine = new_engine(self.feeds)
        self.decoder = Decoder(self.feeds, Limits(**limits), matches)
        self.intake = Intake(self.engine, Limits(**limits))
        self.raised = []  # the alerts as the engine has them
        self.alerts, self.problems, self.repeats = [], [], 0

    @staticmethod
    def _feed(settings):
        model = settings.pop("model", None)
        defaults = ({} if "join" in settings else {"topic": "#"}) | (
            {"refit": False} if model else {}
        )
        return Feed(parse(FeedSettings, defaults | settings), model)

    def send(self, payloads, topic="s", now=ARRIVAL):
        """Bytes go as they are, and anything else as JSON. Returns the results' records."""
        return self.deliver([(topic, payload) for payload in payloads], now)

    def deliver(self, messages, now=ARRIVAL):
        decoded = self.decoder.decode([Delivery(t, _payload(p)) for t, p in messages], now)
        admission = self.intake.admit(self.intake.join(decoded.readings, now), now)
        self.problems += [(problem.code, str(problem)) for _, problem in decoded.problems]
        self.problems += [(refusal.code, refusal.reason) for refusal in admission.refusals]
        self.repeats += admission.repeats
        records = []
        for results in run_through(
            self.engine, self.engine.introduce(admission.entry), arrival=now
        ):
            records += json.loads(encode(result_records(results)))
            self.raised += results.alerts
            self.alerts += json.loads(encode([alert_record(alert) for alert in results.alerts]))
        return records

    @property
    def predictor(self):
        """The first stream's."""
        return self.engine.stream(self.engine.names[0]).detached(1).predictor


def run(x, model=None, **settings):
    """The records for one stream's values."""
    return Bench({"model": model, **settings}).send(x)


def stamped(values, step, start=1_700_006_400):
    """Payloads `step` seconds apart, from a midnight."""
    return [{"ts": start + i * step, "value": value} for i, value in enumerate(values)]


def _payload(payload):
    if isinstance(payload, bytes):
        return payload
    return json.dumps(payload, default=lambda item: np.asarray(item).tolist()).encode()
