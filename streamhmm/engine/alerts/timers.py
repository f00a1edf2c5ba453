"""Alerts that open or resolve because time has passed, with no observation to prompt them."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.detector import KINDS, SILENCE
from streamhmm.engine.alerts.rules import state_message
from streamhmm.engine.alerts.silence import patience
from streamhmm.engine.alerts.wording import duration
from streamhmm.engine.settings import Rule
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE


def anything_due(state: State, now: int) -> bool:
    return bool(_silent(state, now) or _matured(state, now) or _obsolete(state))


def tick(state: State, now: int) -> list[Alert]:
    book, alerts = state.alerts, []

    def seq(name: str) -> int:
        return int(state.streams["count"][state.rows[name]])

    for row in _silent(state, now):
        stream, name = state.streams[row], state.names[row]
        stream["open"] |= SILENCE
        usual = (
            f" Its longest usual gap is {duration(stream['usual_gap'])}."
            if stream["usual_gap"]
            else ""
        )
        message = f"No usable reading for {duration(now - stream['last_reading'])}.{usual}"
        alerts.append(book.fire(name, "silence", seq(name), now, message))
    for name, rule in _matured(state, now):
        alerts.append(book.fire(name, rule.name, seq(name), now, state_message(rule)))
    for name, kind in _obsolete(state):
        if kind in KINDS:
            state.streams[state.rows[name]]["open"] &= ~(1 << KINDS.index(kind))
        alerts.append(book.resolve(name, kind, seq(name), now, "No longer watched"))
    return alerts


def resume(state: State, now: int) -> None:
    """The time in which nobody was listening is neither a silence nor a usual gap."""
    heard = state.streams["last_reading"][: len(state.names)]
    heard[heard != NO_TIME] = now


def _silent(state: State, now: int) -> list[int]:
    streams = state.streams[: len(state.names)]
    overdue = now - streams["last_reading"] > patience(streams, state.feed_rows)
    return list(np.flatnonzero(overdue & (streams["open"] & SILENCE == 0)).tolist())


def _matured(state: State, now: int) -> list[tuple[str, Rule]]:
    """Only on a feed that reports changes does no news mean that the state has lasted."""
    found = []
    for spell in state.alerts.spells.values():
        if (
            spell.deadline <= now
            and (feed := state.streams["feed"][state.rows[spell.stream]]) != NONE
        ):
            settings = state.feeds[feed].settings
            rules = [
                rule for rule in settings.alerts.rules if rule.name == spell.rule and rule.state
            ]
            found += [(spell.stream, rule) for rule in rules if settings.hold]
    return found


def _obsolete(state: State) -> list[tuple[str, str]]:
    """Open alerts whose rule or feed has gone from the configuration."""
    if not state.alerts.open:
        return []
    watched = [
        {*KINDS, *(rule.name for rule in feed.settings.alerts.rules)} for feed in state.feeds
    ]
    feeds = state.streams["feed"][[state.rows[name] for name, _ in state.alerts.open]].tolist()
    pairs = zip(state.alerts.open, feeds, strict=True)
    return [key for key, feed in pairs if feed == NONE or key[1] not in watched[feed]]
