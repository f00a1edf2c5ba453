"""Printing what a worker publishes: a line of text on a terminal, JSON when piped."""

import sys
from typing import Any

import msgspec

from streamhmm.service.logs import printable
from streamhmm.transport.protocol import Link


async def show_live(
    link: Link, prefix: str, streams: str = "#", count: int | None = None, as_json: bool = False
) -> None:
    await link.subscribe_to(
        [f"{prefix}/state/{streams}", f"{prefix}/alert/{streams}", f"{prefix}/rejected"]
    )
    while count != 0:
        received = await link.receive(1)
        link.acknowledge(received)
        deliveries = received.deliveries
        for delivery in [d for d in deliveries if d.payload][:count]:
            text = delivery.payload.decode(errors="replace")
            print(text if as_json else printable(_describe(text)))
            count = count and count - 1
        sys.stdout.flush()


def _describe(text: str) -> str:
    try:
        record = msgspec.json.decode(text)
        if "kind" in record:
            return "ALERT {status}: {stream} {kind}. {message}".format(**record)
        if "reason" in record:
            return f"REJECTED {record['topic']}: {record['reason']}"
        line = f"{record['stream']:26} {record['seq']:>6}  {_short(record['value']):>9}"
        if record["forecast"] is None:
            return f"{line}  {record['status']}"
        state = f"{record['state']} {record['belief'][record['state']]:.0%}"
        status = "" if record["status"] == "ok" else f"  ({record['status']})"
        return f"{line}  {state:15} next {_forecast(record['forecast'])}{status}"
    except (ValueError, KeyError, TypeError):  # someone else published there
        return text


def _forecast(forecast: dict[str, Any]) -> str:
    if "probabilities" in forecast:
        symbol = max(forecast["probabilities"], key=forecast["probabilities"].get)
        return f"{symbol} {forecast['probabilities'][symbol]:.0%}"
    mean, quantiles = forecast["mean"], forecast["quantiles"]
    if isinstance(mean, dict):
        return _short({name: quantiles[name].get("0.5", mean[name]) for name in mean})
    middle, ends = _short(quantiles.get("0.5", mean)), list(quantiles.values())
    return f"{middle} ({_short(ends[0])} to {_short(ends[-1])})" if len(ends) > 1 else middle


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_short(item)}" for name, item in value.items())
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
