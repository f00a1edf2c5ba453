"""Prometheus gauges for each stream, worked out when scraped so that filtering pays nothing."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamhmm.engine.engine import Engine
from streamhmm.formats.records import Record, result_records

GAUGES = {
    "value": "The newest observation, if it is a number.",
    "symbol": "1 for the newest observation, if it is a symbol.",
    "belief": "The probability of each state.",
    "forecast_mean": "The mean of the next observation.",
    "forecast_quantile": "Quantiles of the next observation.",
    "forecast_probability": "The probability that each symbol comes next.",
    "anomaly_score": "Grows with how unusual the stream is now.",
    "open_alerts": "Alerts now firing.",
    "age_seconds": "Time since the last observation arrived.",
    "coverage_ratio": "The share of recent observations inside the 90% interval.",
    "skill": "The share of the last value's absolute error that the forecast's median avoids.",
}

Sample = tuple[str, dict[str, str], float | None]  # a gauge, its labels beside `stream`, its value


class StreamMetrics(Collector):
    """It runs the engine, so it must be scraped on the engine's thread."""

    def __init__(self, engine: Engine, cap: int, clock: Callable[[], int]) -> None:
        self._engine, self._cap, self._clock = engine, cap, clock

    def collect(self) -> Iterator[GaugeMetricFamily]:
        rows = self._engine.heard_among()
        # The first rows, so that a scrape has the same streams as the one before it.
        shown = rows[: self._cap]
        gauges = {
            name: GaugeMetricFamily(f"streamhmm_stream_{name}", meaning)
            for name, meaning in GAUGES.items()
        }
        for result in result_records(self._engine.latest(shown, look_ahead=False)):
            stream = result["stream"]
            for name, labels, value in (*_of_result(result), *self._of_stream(stream)):
                if value is not None and not math.isnan(value):
                    gauges[name].add_sample(gauges[name].name, {"stream": stream, **labels}, value)
        yield from gauges.values()
        yield GaugeMetricFamily(
            "streamhmm_streams_without_metrics",
            "Streams that the cap, output.stream_metrics, left out.",
            len(rows) - len(shown),
        )

    def _of_stream(self, name: str) -> Iterator[Sample]:
        stream = self._engine.stream(name)
        record = stream.track_record
        yield "open_alerts", {}, len(stream.open_alerts)
        yield "age_seconds", {}, max(self._clock() - stream.heard, 0) / 1e6
        yield "coverage_ratio", {}, record["coverage"]
        yield "skill", {}, record["skill"]


def _of_result(result: Record) -> Iterator[Sample]:
    forecast, is_vector = result["forecast"] or {}, isinstance(result["value"], dict)

    def by_feature(field: Any) -> list[tuple[dict[str, str], Any]]:
        return [({"feature": f}, part) for f, part in field.items()] if is_vector else [({}, field)]

    for labels, value in by_feature(result["value"]):
        yield (
            ("symbol", {"symbol": value}, 1) if isinstance(value, str) else ("value", labels, value)
        )
    yield "anomaly_score", {}, result["anomaly_score"]
    for state, probability in (result["belief"] or {}).items():
        yield "belief", {"state": state}, probability
    for symbol, probability in forecast.get("probabilities", {}).items():
        yield "forecast_probability", {"symbol": symbol}, probability
    for labels, mean in by_feature(forecast["mean"]) if "mean" in forecast else ():
        yield "forecast_mean", labels, mean
    for labels, quantiles in by_feature(forecast.get("quantiles", {})):
        for level, quantile in quantiles.items():  # Prometheus keeps `quantile` for summaries
            yield "forecast_quantile", {**labels, "level": level}, quantile
