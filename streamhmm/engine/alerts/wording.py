"""Turning what the detector found into alerts that a person can act on."""

import math

import numpy as np

from streamhmm.engine.alerts.book import Alert, AlertBook
from streamhmm.engine.alerts.detector import KINDS
from streamhmm.engine.results import Results


def announce(book: AlertBook, results: Results, i: int, incident: np.void) -> list[Alert]:
    result = results.rows[i]
    name, when = results.names[result["stream"]], (int(result["seq"]), int(result["ts"]))
    alerts = []
    for bit, kind in enumerate(KINDS):
        if incident["resolved"] >> bit & 1:
            alerts.append(book.resolve(name, kind, *when))
        if incident["opened"] >> bit & 1:
            alerts.append(book.fire(name, kind, *when, _seen(results, i, incident)))
    return alerts


def _seen(results: Results, i: int, incident: np.void) -> str:
    features = results.feeds[results.rows[i]["feed"]].features
    value = float(results.values[i, incident["feature"]])
    what = f"{features[incident['feature']]} was" if features else "Saw"
    if value in results.symbols or math.isnan(incident["low"]):
        return f"{what} {results.symbols.get(value, value)!r}, which was all but ruled out."
    return f"{what} {value:.6g} where {incident['low']:.6g} to {incident['high']:.6g} was expected."
