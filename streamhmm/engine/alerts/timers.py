"""Alerts that open or resolve because time has passed, with no observation to prompt them."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.detector import KINDS, SILENCE
from streamhmm.engine.alerts.rules import state_message
from streamhmm.engine.alerts.silence import patience
from streamhmm.engine.alerts.wording import duration
from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import Rule
from streamhmm.engine.state.tables import Tables


def anything_due(tables: Tables, now: int) -> bool:
    return bool(_silent(tables, now) or _matured(tables, now) or _obsolete(tables))


def tick(tables: Tables, now: int) -> list[Alert]:
    book, alerts = tables.alerts, []

    def seq(name: str) -> int:
        return int(tables.streams["count"][tables.rows[name]]) if name in tables.rows else 0

    for row in _silent(tables, now):
        stream, name = tables.streams[row], tables.names[row]
        stream["open"] |= SILENCE
        usual = (
            f" Its longest usual gap is {duration(stream['usual_gap'])}."
            if stream["usual_gap"]
            else ""
        )
        message = f"No usable reading for {duration(now - stream['last_reading'])}.{usual}"
        alerts.append(book.fire(name, "silence", seq(name), now, message))
    for name, rule in _matured(tables, now):
        alerts.append(book.fire(name, rule.name, seq(name), now, state_message(rule)))
    for name, kind in _obsolete(tables):
        alerts.append(book.resolve(name, kind, seq(name), now, "No longer watched"))
    return alerts


def resume(tables: Tables, now: int) -> None:
    """The time in which nobody was listening is neither a silence nor a usual gap."""
    heard = tables.streams["last_reading"][: len(tables.names)]
    heard[heard != NO_TIME] = now


def _silent(tables: Tables, now: int) -> list[int]:
    streams = tables.streams[: len(tables.names)]
    if not tables.feeds:
        return []
    overdue = now - streams["last_reading"] > patience(streams, tables.feed_rows)
    return list(np.flatnonzero(overdue & (streams["open"] & SILENCE == 0)).tolist())


def _matured(tables: Tables, now: int) -> list[tuple[str, Rule]]:
    """Only on a feed that reports changes does no news mean that the state has lasted."""
    found = []
    for spell in tables.alerts.spells.values():
        if spell.deadline <= now and spell.stream in tables.rows:
            settings = _feed_of(tables, spell.stream).settings
            rules = [
                rule for rule in settings.alerts.rules if rule.name == spell.rule and rule.state
            ]
            found += [(spell.stream, rule) for rule in rules if settings.hold]
    return found


def _obsolete(tables: Tables) -> list[tuple[str, str]]:
    """Open alerts whose rule or feed has gone from the configuration."""
    return [
        (name, kind)
        for name, kind in tables.alerts.open
        if name not in tables.rows
        or (
            kind not in KINDS
            and all(r.name != kind for r in _feed_of(tables, name).settings.alerts.rules)
        )
    ]


def _feed_of(tables: Tables, name: str) -> Feed:
    feed: Feed = tables.feeds[tables.streams["feed"][tables.rows[name]]]
    return feed
