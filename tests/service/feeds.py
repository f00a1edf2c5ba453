"""Feeds, and ways to read their results, that the service's tests share."""

import random

import pytest

from streamhmm import HMM
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.store import Store
from tests.brokers import Listener
from tests.workers import MODELS, records

WEATHER = {"topic": "weather/+", "model": MODELS / "umbrella.yaml", "refit": False}
WARDS = {"topic": "ward/+", "model": MODELS / "ward.yaml", "refit": False}


def retained(broker, count):
    """The retained result of each of `count` streams."""
    with Listener(broker.url, "streamhmm/state/#") as listener:

        def states(seen):  # the embedded broker may add other clients' retained messages
            return [message for message in seen if message.topic.startswith("streamhmm/state/")]

        seen = listener.wait_for(lambda seen: len(states(seen)) >= count)
        return {result["stream"]: result for result in records(states(seen))}


def two_levels(count, seed=0):
    """Readings that stay near 10 or near 30, twenty at a time."""
    noise = random.Random(seed)
    return [f"{noise.gauss(10 + 20 * (i // 20 % 2), 1):.2f}" for i in range(count)]


def assert_filtered(result, values, model=WARDS["model"]):
    """That a result is the one for the last of these values, each applied once."""
    assert result["seq"] == len(values)
    assert list(result["belief"].values()) == pytest.approx(HMM.load(model).filter(values)[-1])


def history(data_dir, stream):
    """The values that a data directory holds of a stream."""
    with Store(data_dir) as store:
        engine = DurableEngine(store, OutputSettings()).engine
        return engine.stream(stream).history().values[:, 0].tolist()
