"""Simulated feeds: a ward, a machine, the umbrella world, a pump and a cold room."""

import asyncio
import itertools
import time
from typing import Any

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import FeedSettings
from streamhmm.formats.records import encode
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM
from streamhmm.transport.protocol import Link, Message

CYCLE = 100_000  # observations before a feed repeats itself
WARD, MACHINE, WEATHER = "simulated/ward/arrivals", "simulated/machine/power", "simulated/weather"
PUMP, COLD_ROOM = "simulated/pump/bearing", "simulated/cold-room/temperature"
PUMP_FEATURES = ("vibration", "temperature")
WORLDS = {
    WARD: {
        "states": ["quiet", "busy", "surge"],
        "transition": [[0.95, 0.05, 0], [0.04, 0.92, 0.04], [0, 0.1, 0.9]],
        "emission": {"family": "poisson", "rates": [4, 11, 24]},
    },
    MACHINE: {
        "states": ["idle", "running", "straining"],
        "transition": [[0.96, 0.04, 0], [0.02, 0.96, 0.02], [0, 0.05, 0.95]],
        "emission": {"family": "gaussian", "means": [0.4, 5.2, 8.9], "sds": [0.2, 0.5, 0.7]},
    },
    WEATHER: {
        "states": ["rain", "sun"],
        "prior": [0.5, 0.5],
        "transition": [[0.7, 0.3], [0.1, 0.9]],
        "emission": {
            "family": "categorical",
            "symbols": ["umbrella", "none"],
            "probabilities": [[0.9, 0.1], [0.2, 0.8]],
        },
    },
    PUMP: {
        "states": ["resting", "pumping"],
        "transition": [[0.96, 0.04], [0.02, 0.98]],
        "emission": {
            "family": "gaussian",
            "features": PUMP_FEATURES,
            "means": [[0.8, 41], [3.1, 55]],
            "sds": [[0.15, 1.5], [0.35, 2]],
        },
    },
}
# For each feed that has one: the second at which it first starts, and what it adds to readings.
INCIDENTS = {PUMP: (15, [5, 22]), MACHINE: (45, [13])}
INCIDENT_SECONDS, SECONDS_BETWEEN_INCIDENTS = 12, 180


def demo_feeds() -> list[Feed]:
    """The machine and the cold room have no model, so that the worker is seen to learn one.

    The pump's is pinned, so that its incident never becomes usual, as the machine's does.
    """
    pinned: dict[str, Any] = {"refit": None}
    given = [
        Feed(
            FeedSettings(topic=topic, **(pinned if topic == PUMP else {})),
            HMM.from_dict(WORLDS[topic]),
        )
        for topic in (WARD, WEATHER, PUMP)
    ]
    return given + [Feed(FeedSettings(topic=topic)) for topic in (MACHINE, COLD_ROOM)]


async def simulate(link: Link, per_second: float, history: int = 0, seed: int = 0) -> None:
    """Publish `history` observations of each feed's past, and then go on for ever."""
    series = {
        topic: HMM.from_dict(world).sample(CYCLE, own_seed)[0]
        for own_seed, (topic, world) in enumerate(WORLDS.items(), seed)
    }
    series[COLD_ROOM] = _cold_room(seed)

    def observation(topic: str, step: int) -> dict[str, Any]:
        value = series[topic][(history + step) % CYCLE]
        if value.dtype.kind == "f":
            value = np.round(value + _disturbance(topic, step / per_second), 2)
        names = PUMP_FEATURES if topic == PUMP else ("value",)
        return dict(zip(names, np.ravel(value).tolist(), strict=True))

    if history:
        now, steps = time.time(), range(-history, 0)
        for topic in series:
            past = [observation(topic, step) | {"ts": now + step / per_second} for step in steps]
            link.send([Message(topic, encode(past), 1)])
    for step in itertools.count():
        link.send(Message(topic, encode(observation(topic, step)), 1) for topic in series)
        await link.drain()
        await asyncio.sleep(1 / per_second)


def _cold_room(seed: int) -> Floats:
    """A compressor's cycle, which calls for a model that follows recent readings."""
    cycle = np.sin(2 * np.pi * np.arange(CYCLE) / 50)
    return 4 + 1.2 * cycle + np.random.default_rng(seed).normal(0, 0.15, CYCLE)


def _disturbance(topic: str, second: float) -> Floats:
    start, size = INCIDENTS.get(topic, (np.inf, [0]))
    during = second >= start and (second - start) % SECONDS_BETWEEN_INCIDENTS < INCIDENT_SECONDS
    return np.array(size, dtype=np.float64) * during
