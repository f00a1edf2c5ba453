"""A feed's own alert rules: being in a state, or being likely to pass a limit."""

import math

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.alerts.book import Alert, AlertBook, Spell
from streamhmm.engine.alerts.wording import duration
from streamhmm.engine.settings import Rule
from streamhmm.engine.step.outlook import Forecaster

EVEN = 0.5  # the probability that opens a rule, unless it gives its own
# A rule resolves only once its probability has fallen to this share of the line, so it cannot flap.
RELEASE = 0.5


def check_rules(book: AlertBook, stream: Forecaster, ts: int, now: int) -> list[Alert]:
    """After an observation with that time."""
    alerts = []
    for rule in stream.feed.settings.alerts.rules:
        probability, line, message = (_in_state if rule.state else _passing)(stream, rule)
        key = stream.name, rule.name
        if probability < RELEASE * line:
            book.spells.pop(key, None)
            if key in book.open:
                alerts.append(book.resolve(*key, stream.seq, ts))
        elif key not in book.open and (probability >= line or key in book.spells):
            wait = rule.lasting // MICROSECOND if rule.lasting else 0
            spell = book.spells.get(key) or Spell(*key, ts, now + wait)
            if ts - spell.since >= wait and (ts != NO_TIME or not wait):
                alerts.append(book.fire(*key, stream.seq, ts, message))
            else:
                book.spells[key] = spell
    return alerts


def state_message(rule: Rule) -> str:
    lasted = f" for {duration(rule.lasting // MICROSECOND)}" if rule.lasting else ""
    return f"{rule.name}: it {'has been' if lasted else 'is'} in the state {rule.state!r}{lasted}."


def _in_state(stream: Forecaster, rule: Rule) -> tuple[float, float, str]:
    belief = dict(zip(stream.states, stream.belief.tolist(), strict=True))
    return belief.get(rule.state or "", 0.0), rule.probability or EVEN, state_message(rule)


def _passing(stream: Forecaster, rule: Rule) -> tuple[float, float, str]:
    line = rule.probability or EVEN
    side, given = ("above", rule.above) if rule.below is None else ("below", rule.below)
    if math.isnan(limit := stream.limit(given)):
        return math.nan, line, ""
    feature = stream.feed.features.index(rule.feature) if rule.feature else 0
    probability = stream.passing(side, limit, rule.within, feature)[-1]
    span = f"within {rule.within} steps" if rule.within > 1 else "at the next step"
    chance = f"a {probability:.0%} chance of going {side} {limit:g} {span}"
    last = stream.last_values[feature]
    now = "" if math.isnan(last) else f" is {last:.12g} and"
    return probability, line, f"{rule.name}: {rule.feature or 'the value'}{now} has {chance}."
