"""Closing the alerts that a stream would not have open, had its readings been right all along.

The judge is its twin: the one stream of other tables, which has had the corrected readings.
"""

from msgspec import structs

from streamhmm.engine.alerts.book import Alert, Spell
from streamhmm.engine.alerts.kinds import KINDS, OFF_SCHEDULE, OUTLIER, SILENCE, STUCK, UNUSUAL
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.state.tables import Tables
from streamhmm.hmm.kernels.layout import View

WHY = "The readings were corrected"


def has_rules_at_stake(tables: Tables, row: int) -> bool:
    keys = [(tables.names[row], rule.name) for rule in _rules(tables, row)]
    return any(key in tables.alerts.open or key in tables.alerts.spells for key in keys)


def assume_rules(tables: Tables, row: int, twin: Tables, start: int) -> None:
    """Before `start`, the twin's rules are taken to have gone as the stream's did."""
    for rule in _rules(tables, row):
        key = tables.names[row], rule.name
        alert, spell = tables.alerts.open.get(key), tables.alerts.spells.get(key)
        since = alert.ts - rule.wait if alert else spell.since if spell else start
        if alert and alert.ts < start:
            twin.alerts.open[key] = alert
        elif since < start:
            twin.alerts.spells[key] = Spell(*key, since, since + rule.wait)


def retract(tables: Tables, row: int, twin: Tables, now: int) -> list[Alert]:
    """It opens none, and leaves alone any that someone has marked as a fault."""
    book, name, stream = tables.alerts, tables.names[row], tables.streams[row]
    unfounded = int(stream["open"]) & ~_standing(stream, twin.streams[0])
    kinds = [kind for bit, kind in enumerate(KINDS) if unfounded >> bit & 1]
    for rule in _rules(tables, row):
        key = name, rule.name
        spell = twin.alerts.spells.get(key)
        # On a feed of changes a rule matures with no reading, which the twin cannot see.
        matured = spell and tables.feeds[stream["feed"]].settings.hold and spell.deadline <= now
        if key in twin.alerts.open or (matured and rule.wait):
            continue
        if key in book.open:
            kinds.append(rule.name)
        if not spell:
            book.spells.pop(key, None)
        elif key not in book.spells or book.spells[key].since != spell.since:
            deadline = spell.deadline + int(stream["heard"] - stream["clock"])  # by our clock
            book.spells[key] = structs.replace(spell, deadline=deadline)

    marked = {note.alert for note in tables.notes.get(row, ()) if note.verdict == "fault"}
    alerts = []
    for kind in kinds:
        if (alert := book.open[name, kind]).id in marked:
            book.spells.pop((name, kind), None)
            continue
        alerts.append(book.resolve(name, kind, int(stream["count"]), now, "closed", WHY))
        if kind in KINDS:
            stream["open"] &= ~(1 << KINDS.index(kind))
        if alert.seq == tables.latest[row]["seq"]:
            tables.latest[row]["alert"] = False
    return alerts


def _standing(stream: View, twin: View) -> int:
    """A bit for each built-in kind that may stay open."""
    standing = int(twin["open"]) | SILENCE
    if standing & (OUTLIER | UNUSUAL):  # an incident is named by whichever saw it first
        standing |= OUTLIER | UNUSUAL
    # A timer may have opened these, or a past that is longer than the twin's.
    if twin["label"] == stream["label"]:
        standing |= OFF_SCHEDULE
        if twin["since"] <= stream["since"] or not twin["came_from"]:
            standing |= 0 if stream["cycling"] else STUCK
    return standing


def _rules(tables: Tables, row: int) -> list[Rule]:
    return list(tables.feeds[tables.streams[row]["feed"]].settings.alerts.rules)
