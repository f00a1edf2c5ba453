"""A feed's own alert rules: passing a limit, being in a state, or going from one to another."""

import math
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import structs

from streamhmm.base.times import NO_TIME, is_between, to_datetime
from streamhmm.engine.alerts.book import Alert, AlertBook, Spell
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.alerts.wording import duration
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.forecaster import Forecaster
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, symbol_key
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import View

EVEN = 0.5  # the probability that opens a rule, unless it gives its own
# A rule resolves only once its probability has fallen to this share of the line, so it cannot flap.
RELEASE = 0.5
# A state's name, and those that are beyond it in any model.
BEYOND = {"on": ("high", "very high"), "high": ("very high",), "low": ("very low",), "normal": ()}


class Watched(NamedTuple):
    """A stream after its newest observation."""

    name: str
    feed: Feed
    row: View
    last_values: Floats
    forecaster: Forecaster | None  # it has none before it has a model

    def reading(self, rule: Rule) -> float:
        value = float(self.last_values[self.feed.feature_of(rule)])
        return value if value < SYMBOL_FLOOR else math.nan

    def limit(self, rule: Rule) -> float:
        return self.feed.limit(rule.limit, self.last_values)

    def excess(self, rule: Rule) -> float:
        """How far the reading is past a limit; NaN if either is unknown."""
        return (self.reading(rule) - self.limit(rule)) * (1 if rule.is_upper else -1)

    def is_past(self, rule: Rule) -> bool:
        return self.excess(rule) >= 0 if rule.is_inclusive else self.excess(rule) > 0

    def chance(self, rule: Rule) -> float:
        """Of passing a limit within the rule's steps; NaN if that is unknown."""
        if not (rule.within and self.forecaster):
            return math.nan
        return float(self.forecaster.breaking(rule, rule.within)[-1])


class _Finding(NamedTuple):
    """It may neither hold nor have ended: it is then unknown, or near its line."""

    holds: bool
    has_ended: bool
    message: str = ""


def check_rules(book: AlertBook, stream: Watched, ts: int, now: int) -> list[Alert]:
    """After an observation with that time."""
    alerts, seq = [], int(stream.row["count"])
    for rule in stream.feed.settings.alerts.rules:
        found = (_in_state if rule.state else _changed if rule.to else _passing)(stream, rule)
        key = stream.name, rule.name
        if found.has_ended:
            book.spells.pop(key, None)
            if key in book.open:
                alerts.append(book.resolve(*key, seq, ts))
        elif key not in book.open and (found.holds or key in book.spells):
            spell = book.spells.get(key) or Spell(*key, ts, now + rule.wait)
            lasted = ts - spell.since >= rule.wait and (ts != NO_TIME or not rule.wait)
            if found.holds and lasted and is_in_hours(rule, stream.feed, ts):
                alerts.append(book.fire(*key, seq, ts, _said(rule, found), rule.severity))
            else:
                message = _said(rule, found) if found.holds else spell.message
                book.spells[key] = structs.replace(spell, message=message)
    return alerts


def is_in_hours(rule: Rule, feed: Feed, ts: int) -> bool:
    if rule.between is None or ts == NO_TIME:
        return rule.between is None
    clock = to_datetime(ts).astimezone(ZoneInfo(feed.settings.timezone)).time()
    return is_between(clock, rule.between)


def _said(rule: Rule, found: _Finding) -> str:
    lasted = f" That has held for {duration(rule.wait)}." if rule.wait else ""
    return f"{rule.name}: {found.message}.{lasted}"


def _in_state(stream: Watched, rule: Rule) -> _Finding:
    if not (model := stream.forecaster):
        return _Finding(False, False)
    belief = dict(zip(model.states, model.belief.tolist(), strict=True))
    meant = [name for name in _or_beyond(rule.state or "", model) if name in belief]
    probability, line = sum(belief[name] for name in meant), rule.probability or EVEN
    message = f"it is in the state {max(meant, key=belief.__getitem__, default='')!r}"
    return _Finding(probability >= line, probability < RELEASE * line, message)


def _or_beyond(state: str, model: Forecaster) -> tuple[str, ...]:
    """On ordered states, those further from the middle count too."""
    if state in BEYOND or state not in model.states or not model.is_ordered:
        return state, *BEYOND.get(state, ())
    k, middle = model.states.index(state), (len(model.states) - 1) / 2
    return model.states[k:] if k > middle else model.states[: k + 1] if k < middle else (state,)


def _changed(stream: Watched, rule: Rule) -> _Finding:
    is_there = stream.row["sure_label"] == symbol_key(rule.to or "")
    came = stream.row["came_from"]
    is_from = came == symbol_key(rule.origin) if rule.origin else came != 0
    origin = f"from {rule.origin!r} " if rule.origin else ""
    return _Finding(is_there and is_from, not is_there, f"it went {origin}to {rule.to!r}")


def _passing(stream: Watched, rule: Rule) -> _Finding:
    what, reading = rule.feature or "the value", stream.reading(rule)
    limit = f"{rule.comparison.replace('_', ' ')} {stream.limit(rule):.12g}"
    if stream.is_past(rule):
        return _Finding(True, False, f"{what} is {reading:.12g}, which is {limit}")
    chance, line = stream.chance(rule), rule.probability or EVEN
    is_back = stream.excess(rule) <= -rule.deadband
    span = "at the next step" if rule.within == 1 else f"within {rule.within} steps"
    now = "" if math.isnan(reading) else f" is {reading:.12g} and"
    message = f"{what}{now} has a {chance:.0%} chance of being {limit} {span}"
    return _Finding(chance >= line, is_back and not chance >= RELEASE * line, message)
