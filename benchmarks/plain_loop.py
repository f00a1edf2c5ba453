"""The baseline: an HMM worker as one would first write it, a message at a time.

    python -m benchmarks.plain_loop MODEL --port 1883 --topic 'sensors/#'

It does less than the worker: no journal, quantiles, p-values, alerts or metrics.
"""

import argparse
import asyncio
import json
import math
import socket
from datetime import UTC, datetime
from pathlib import Path

import aiomqtt
import numpy as np
import yaml
from pydantic import BaseModel, Field, ValidationError


class Observation(BaseModel):
    value: float
    ts: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Filter:
    """A belief per stream, under one Gaussian model."""

    def __init__(self, model_file: Path) -> None:
        model = yaml.safe_load(model_file.read_text())
        self.states = model["states"]
        self.prior = np.array(model["prior"])
        self.transition = np.array(model["transition"])
        self.means = np.array(model["emission"]["means"])
        self.sds = np.array(model["emission"]["sds"])
        self.peaks = 1 / (self.sds * math.sqrt(2 * math.pi))
        self.streams: dict[str, tuple[int, np.ndarray]] = {}

    def step(self, stream: str, observation: Observation) -> dict[str, object]:
        seq, belief = self.streams.get(stream, (0, self.prior))
        densities = self.peaks * np.exp(-0.5 * ((observation.value - self.means) / self.sds) ** 2)
        joint = (belief @ self.transition) * densities
        likelihood = joint.sum()
        belief = joint / likelihood
        self.streams[stream] = (seq + 1, belief)
        ahead = belief @ self.transition
        return {
            "stream": stream,
            "seq": seq + 1,
            "ts": observation.ts.isoformat(),
            "value": observation.value,
            "state": self.states[belief.argmax()],
            "belief": dict(zip(self.states, belief.tolist(), strict=True)),
            "log_likelihood": math.log(likelihood),
            "forecast": {
                "belief": dict(zip(self.states, ahead.tolist(), strict=True)),
                "mean": float(ahead @ self.means),
            },
        }


async def serve(model_file: Path, port: int, topic: str) -> None:
    hmm = Filter(model_file)
    async with aiomqtt.Client(
        "127.0.0.1",
        port,
        identifier="plain-loop",
        clean_session=False,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    ) as client:
        await client.subscribe(topic, qos=1)
        await client.publish("streamhmm/status/plain-loop", "online", retain=True)
        async for message in client.messages:
            try:
                observation = Observation.model_validate_json(message.payload)
            except ValidationError:
                continue
            stream = message.topic.value
            result = hmm.step(stream, observation)
            await client.publish(f"streamhmm/state/{stream}", json.dumps(result), retain=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The one-message-at-a-time baseline.")
    parser.add_argument("model", type=Path, help="a Gaussian model file with a prior")
    parser.add_argument("--port", type=int, default=1883, help="of a broker on this machine")
    parser.add_argument("--topic", required=True)
    arguments = parser.parse_args()
    asyncio.run(serve(arguments.model, arguments.port, arguments.topic))
