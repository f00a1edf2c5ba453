"""A feed's own alert rules: being in a state, or being likely to pass a limit."""

import math

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.alerts.book import Alert, Spell
from streamhmm.engine.alerts.wording import duration
from streamhmm.engine.settings import Rule
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE
from streamhmm.engine.step import outlook

IN_STATE = 0.5  # belief
# A rule resolves only once its probability has fallen to this share of the line, so it cannot flap.
RELEASE = 0.5


def check_rules(state: State, row: int, now: int) -> list[Alert]:
    """After an observation of a stream."""
    stream, name, book = state.streams[row], state.names[row], state.alerts
    if stream["model"] == NONE:
        return []
    alerts, when = [], (int(stream["count"]), int(state.latest[row]["ts"]))
    for rule in state.feeds[stream["feed"]].settings.alerts.rules:
        probability, line, message = (_in_state if rule.state else _passing)(state, row, rule)
        key = name, rule.name
        if probability < RELEASE * line:
            book.spells.pop(key, None)
            if key in book.open:
                alerts.append(book.resolve(*key, *when))
        elif key not in book.open and (probability >= line or key in book.spells):
            wait, ts = (rule.lasting // MICROSECOND if rule.lasting else 0), when[1]
            spell = book.spells.get(key) or Spell(*key, ts, now + wait)
            if ts - spell.since >= wait and (ts != NO_TIME or not wait):
                alerts.append(book.fire(*key, *when, message))
            else:
                book.spells[key] = spell
    return alerts


def state_message(rule: Rule) -> str:
    lasted = f" for {duration(rule.lasting // MICROSECOND)}" if rule.lasting else ""
    return f"{rule.name}: it {'has been' if lasted else 'is'} in the state {rule.state!r}{lasted}."


def _in_state(state: State, row: int, rule: Rule) -> tuple[float, float, str]:
    states = state.models[int(state.streams[row]["model"])].states
    belief = dict(zip(states, outlook.belief(state, row).tolist(), strict=True))
    return belief.get(rule.state or "", 0.0), rule.probability or IN_STATE, state_message(rule)


def _passing(state: State, row: int, rule: Rule) -> tuple[float, float, str]:
    feed, line = state.feeds[state.streams[row]["feed"]], rule.probability or 0.5
    side, given = ("above", rule.above) if rule.below is None else ("below", rule.below)
    limit = outlook.limit_of(state, row, given)
    if math.isnan(limit) or state.streams[row]["symbolic"]:
        return math.nan, line, ""
    feature = feed.features.index(rule.feature) if rule.feature else 0
    probability = getattr(outlook.forecast(state, row, rule.within), side)(limit, feature)[-1]
    span = f"within {rule.within} steps" if rule.within > 1 else "at the next step"
    chance = f"a {probability:.0%} chance of going {side} {limit:g} {span}"
    last = state.latest_values[row, feature]
    now = "" if math.isnan(last) else f" is {last:.12g} and"
    return probability, line, f"{rule.name}: {rule.feature or 'the value'}{now} has {chance}."
