"""Turning what the detector found into alerts that a person can act on."""

import math

import numpy as np

from streamhmm.engine.alerts.book import Alert, AlertBook, Sign
from streamhmm.engine.alerts.detector import ERROR, LEVEL
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.alerts.timetable import SLOTS, is_weekend
from streamhmm.engine.ingest.observations import symbol_key
from streamhmm.engine.results import Results
from streamhmm.engine.step.gauge import COUNTER, TURNING

SUBJECTS = {COUNTER: "The rise in one step", TURNING: "The turn in one step"}


def announce(book: AlertBook, results: Results, i: int, incident: np.void) -> list[Alert]:
    result = results.rows[i]
    name, seq, ts = results.names[result["stream"]], int(result["seq"]), int(result["ts"])
    alerts = []
    for bit, kind in enumerate(KINDS):
        if incident["closed"] >> bit & 1:
            why = "Replaced by another alert" if incident["opened"] else "No longer watched"
            alerts.append(book.resolve(name, kind, seq, ts, "closed", why))
        elif incident["adopted"] >> bit & 1:
            why = f"Not over, but now taken as normal: {_new_normal(kind, results, i, incident)}"
            alerts.append(book.resolve(name, kind, seq, ts, "adopted", why))
        elif incident["resolved"] >> bit & 1:
            alerts.append(book.resolve(name, kind, seq, ts))
        if incident["opened"] >> bit & 1:
            message, sign = _message(kind, results, i, incident), _sign(kind, results, i, incident)
            alerts.append(book.fire(name, kind, seq, ts, message, sign=sign))
    return alerts


def _sign(kind: str, results: Results, i: int, incident: np.void) -> Sign:
    result, feature = results.rows[i], int(incident["feature"])
    if kind == "off_schedule":
        return Sign(slot=int(incident["slot"]), is_active=bool(incident["is_active"]))
    if kind == "stuck":
        state = symbol_key(results.models[result["model"]].states[result["state"]])
        steps, short_stays = float(incident["steps"]), float(incident["short_stays"])
        lead = short_stays * steps * incident["pace"] or result["ts"] - result["since"]
        return Sign(int(lead), state=state, steps=steps, is_cycling=short_stays > 0)
    readings = {"flatline": incident["run"], "unusual": 4 ** incident["window"]}.get(kind, 1)
    low, high = float(incident["low"]), float(incident["high"])
    return Sign(
        int((readings - 1) * incident["pace"]),
        feature,
        float(np.nan_to_num(incident["value"])),
        None if math.isnan(low) else (low, high),
        steps=float(readings),
    )


def stuck_message(state: str, steps: float, usual: float, short_stays: float, step: float) -> str:
    """`step` is 0 where steps take no known time."""

    def lasting(steps: float) -> str:
        return duration(steps * step) if step else f"{steps:.0f} readings"

    if short_stays:
        cycling = f"It is short cycling: its last {short_stays:.0f} stays were all far too brief."
        return f"{cycling} It is usually {state!r} for {lasting(usual)}."
    return f"It has been {state!r} for {lasting(steps)}, where {lasting(usual)} is usual."


def timetable_message(state: str, slot: int, is_active: bool) -> str:
    slot -= 0 if is_active else 2
    days = "weekends" if is_weekend(slot // SLOTS) else "weekdays"
    when = f"around {slot % SLOTS // 2:02}:{slot % 2 * 30:02}"
    if is_active:
        return f"It is {state!r} {when}, when it is usually at rest on {days}."
    return f"It stayed {state!r} {when}, when it is usually active on {days}."


def _message(kind: str, results: Results, i: int, incident: np.void) -> str:
    result = results.rows[i]
    state = results.models[result["model"]].states[result["state"]]
    if kind == "stuck":
        stay = (float(incident[key]) for key in ("steps", "usual_steps", "short_stays", "step"))
        return stuck_message(state, *stay)
    if kind == "off_schedule":
        return timetable_message(state, int(incident["slot"]), bool(incident["is_active"]))
    feed, feature = results.feeds[result["feed"]], int(incident["feature"])
    what = feed.features[feature] if feed.features else "The reading"
    what, value = SUBJECTS.get(int(incident["form"]), what), float(incident["value"])
    if kind == "flatline":
        run = f"for {incident['run']} readings"
        return f"{what} has been exactly {value:.12g} {run}, though it normally varies."
    if math.isnan(incident["low"]) or value in results.symbols:
        word = feed.spellings.get(value) or results.symbols.get(value) or f"{value:g}"
        seen = f"{what} was {word!r}, with a p-value of {result['p_value']:.2g}."
    else:
        low, high, shown = _figures(incident["low"], incident["high"], value)
        if not float(low) <= float(shown) <= float(high):
            seen = f"{what} was {shown}, where {low} to {high} was expected."
        elif kind == "outlier":
            beside = " beside the other features" if feed.features else ""
            seen = f"{what} was {shown}, which{beside} fits none of its usual states."
        else:
            seen = f"{what} was {shown}."
    return seen if kind == "outlier" else f"{seen} {_unusual(incident)}"


def _new_normal(kind: str, results: Results, i: int, incident: np.void) -> str:
    feed = results.feeds[results.rows[i]["feed"]]
    if kind == "off_schedule" or math.isnan(incident["low"]):
        return "it has gone on for long enough to be expected"
    what = feed.features[incident["feature"]] if feed.features else "readings"
    what = {COUNTER: "rises", TURNING: "turns"}.get(int(incident["form"]), what)
    return "{} of {} to {}".format(what, *_figures(incident["low"], incident["high"]))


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
