"""Feeds, and ways to read their results, that the service's tests share."""

import random

from tests.brokers import Listener
from tests.workers import MODELS, records

WEATHER = {"topic": "weather/+", "model": MODELS / "umbrella.yaml", "refit": False}
WARDS = {"topic": "ward/+", "model": MODELS / "ward.yaml", "refit": False}


def retained(broker, count):
    """The retained result of each of `count` streams."""
    with Listener(broker.url, "streamhmm/state/#") as listener:
        return {result["stream"]: result for result in records(listener.wait_for(count))}


def two_levels(count, seed=0):
    """Readings that stay near 10 or near 30, twenty at a time."""
    noise = random.Random(seed)
    return [f"{noise.gauss(10 + 20 * (i // 20 % 2), 1):.2f}" for i in range(count)]
