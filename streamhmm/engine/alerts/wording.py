"""Turning what the detector found into alerts that a person can act on."""

import math

import numpy as np

from streamhmm.engine.alerts.book import Alert, AlertBook
from streamhmm.engine.alerts.detector import ERROR, KINDS, LEVEL
from streamhmm.engine.alerts.life_cycle import LONGEST_OPEN
from streamhmm.engine.results import Results


def announce(book: AlertBook, results: Results, i: int, incident: np.void) -> list[Alert]:
    result = results.rows[i]
    name, seq, ts = results.names[result["stream"]], int(result["seq"]), int(result["ts"])
    alerts = []
    for bit, kind in enumerate(KINDS):
        if incident["resolved"] >> bit & 1:
            outlasted = kind in KINDS[:2] and seq - book.open[name, kind].seq >= LONGEST_OPEN
            why = "Over, as this has become the new normal" if outlasted else "Over"
            alerts.append(book.resolve(name, kind, seq, ts, why))
        if incident["opened"] >> bit & 1:
            alerts.append(book.fire(name, kind, seq, ts, _message(kind, results, i, incident)))
    return alerts


def _message(kind: str, results: Results, i: int, incident: np.void) -> str:
    feed = results.feeds[results.rows[i]["feed"]]
    feature = int(incident["feature"])
    what = feed.features[feature] if feed.features else "The reading"
    value = float(results.values[i, feature])
    if math.isnan(incident["low"]) or value in results.symbols:
        word = feed.spellings.get(value) or results.symbols.get(value) or f"{value:g}"
        seen = f"{what} was {word!r}, with a p-value of {results.rows[i]['p_value']:.2g}."
    else:
        low, high, shown = _figures(incident["low"], incident["high"], value)
        seen = f"{what} was {shown}, where {low} to {high} was expected."
    if kind == "flatline":
        run = f"for {incident['run']} readings"
        return f"{what} has been exactly {value:.12g} {run}, though it normally varies."
    return seen if kind == "outlier" else f"{seen} {_unusual(incident)}"


def _unusual(incident: np.void) -> str:
    size, side = (
        4 ** incident["window"],
        "above" if incident["recent"] > incident["usual"] else "below",
    )
    span = f"The last {size} or so readings are" if size > 1 else "It is"
    if incident["signal"] == LEVEL:
        recent, usual = _figures(incident["recent"], incident["usual"])
        return f"{span} further {side} the usual {usual} than any before, at {recent}."
    if incident["signal"] == ERROR:
        return f"{span} further {side} the forecast than any before."
    return f"{span} less probable than any before."


def _figures(first: float, second: float, *others: float) -> list[str]:
    """With as few digits as tell the first two apart well."""
    size, gap = max(abs(first), abs(second), 1e-100), max(abs(first - second), 1e-100)
    digits = int(np.clip(math.log10(size / gap) + 3, 3, 15))
    return [f"{float(f'{x:.{digits}g}'):.15g}" for x in (first, second, *others)]


def duration(microseconds: float) -> str:
    seconds = microseconds / 1e6
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} seconds"
