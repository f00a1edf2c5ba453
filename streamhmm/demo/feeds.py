"""Simulated feeds: a ward, a machine and the umbrella world."""

import asyncio
import itertools

from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import FeedSettings
from streamhmm.formats.records import encode
from streamhmm.hmm.model import HMM
from streamhmm.transport.protocol import Link, Message

CYCLE = 100_000  # observations before a feed repeats itself
WARD, MACHINE, WEATHER = "simulated/ward/arrivals", "simulated/machine/power", "simulated/weather"
WORLDS = {
    WARD: {
        "states": ["quiet", "busy", "surge"],
        "transition": [[0.95, 0.05, 0], [0.04, 0.92, 0.04], [0, 0.1, 0.9]],
        "emission": {"family": "poisson", "rates": [4, 11, 24]},
    },
    MACHINE: {
        "states": ["idle", "running", "straining"],
        "transition": [[0.9, 0.1, 0], [0.06, 0.9, 0.04], [0.02, 0.13, 0.85]],
        "emission": {"family": "gaussian", "means": [0.4, 5.2, 8.9], "sds": [0.05, 0.3, 0.6]},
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
}


def demo_feeds() -> list[Feed]:
    """The machine's model is withheld, so that the worker is seen to learn one."""
    return [
        Feed(FeedSettings(topic=topic), None if topic == MACHINE else HMM.from_dict(world))
        for topic, world in WORLDS.items()
    ]


async def simulate(link: Link, per_second: float, seed: int = 0) -> None:
    """Publish each feed for ever."""
    series = [HMM.from_dict(world).sample(CYCLE, seed)[0].tolist() for world in WORLDS.values()]
    for values in itertools.cycle(zip(*series, strict=True)):
        payloads = [encode(round(x, 2) if isinstance(x, float) else x) for x in values]
        link.send(
            Message(topic, payload, 1) for topic, payload in zip(WORLDS, payloads, strict=True)
        )
        await link.drain()
        await asyncio.sleep(1 / per_second)
