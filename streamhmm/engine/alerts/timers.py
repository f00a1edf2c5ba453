"""Alerts that open or resolve because time has passed, with no observation to prompt them."""

import numpy as np

from streamhmm.base.times import NO_TIME, to_datetime
from streamhmm.engine.alerts.book import Alert, Sign, Spell
from streamhmm.engine.alerts.habits import overdue
from streamhmm.engine.alerts.kinds import KINDS, SILENCE, STUCK
from streamhmm.engine.alerts.rules import is_in_hours
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.alerts.silence import patience
from streamhmm.engine.alerts.timetable import SLOT
from streamhmm.engine.alerts.wording import duration, stuck_message, timetable_message
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import symbol_key
from streamhmm.engine.state.notes import exclusions
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.state.tables import Tables
from streamhmm.hmm.kernels.compiling import Floats


def anything_due(tables: Tables, now: int) -> bool:
    """Whether a `Ticked` entry would do anything."""
    return len(tables.out_of_order()) > 0 or bool(
        _silent(tables, now) or _matured(tables, now) or _held(tables, now) or _obsolete(tables)
    )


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
        sign = Sign(now - int(stream["last_reading"]))
        since = to_datetime(int(stream["last_reading"]))
        message = f"No usable reading since {since:%Y-%m-%d %H:%M:%S} UTC.{usual}"
        alerts.append(book.fire(name, "silence", seq(name), now, message, sign=sign))
    for spell, rule in _matured(tables, now):
        name, message = spell.stream, spell.message or f"{rule.name}: it has lasted."
        alerts.append(book.fire(name, rule.name, seq(name), now, message, rule.severity))
    for row, kind, message, sign in _held(tables, now):
        stream, name = tables.streams[row], tables.names[row]
        stream["open"] |= 1 << KINDS.index(kind)
        stream["cycling"] &= kind != "stuck"
        stream["odd_slot"] = stream["slot"] + (now - stream["heard"]) // SLOT
        alerts.append(book.fire(name, kind, seq(name), now, message, sign=sign))
    for name, kind in _obsolete(tables):
        alerts.append(book.resolve(name, kind, seq(name), now, "closed", "No longer watched"))
    return alerts


def resume(tables: Tables, now: int) -> None:
    """The time in which nobody was listening is neither a silence nor a usual gap."""
    heard = tables.streams["last_reading"][: len(tables.names)]
    heard[heard != NO_TIME] = now


def _silent(tables: Tables, now: int) -> list[int]:
    if not tables.feeds:
        return []
    return list(np.flatnonzero(_silent_at(tables, now) < now).tolist())


def more_will_fall_silent(tables: Tables, quiet_at: int, by: int) -> bool:
    """Whether a stream that had missed two readings at one time will be silent by another."""
    streams = tables.streams[: len(tables.names)]
    was_quiet = quiet_at - streams["last_reading"] > 2 * streams["usual_gap"]
    return bool(tables.feeds and (was_quiet & (_silent_at(tables, quiet_at) < by)).any())


def _silent_at(tables: Tables, now: int) -> Floats:
    """When each stream's silence would open an alert; never, if it has one."""
    streams = tables.streams[: len(tables.names)]
    since, allowed = streams["last_reading"].copy(), patience(streams, tables.feed_rows)
    for row, notes in tables.notes.items():
        gaps = [high for note in notes for kind, _, _, high in note.precedents if kind == SILENCE]
        allowed[row] = max([allowed[row], *gaps])
        since[row] = max([since[row], *(n.end for n in exclusions(notes) if n.start <= now)])
    return np.where(streams["open"] & SILENCE, np.inf, since + allowed)


def _is_excluded(tables: Tables, row: int, now: int) -> bool:
    notes = exclusions(tables.notes.get(row, ()))
    return tables.streams[row]["excluded"] or any(n.start <= now <= n.end for n in notes)


def _matured(tables: Tables, now: int) -> list[tuple[Spell, Rule]]:
    """Only on a feed that reports changes does no news mean that a rule still holds."""
    found = []
    for spell in tables.alerts.spells.values():
        if spell.deadline <= now and spell.stream in tables.rows:
            if _is_excluded(tables, tables.rows[spell.stream], now):
                continue
            feed = _feed_of(tables, spell.stream)
            for rule in feed.settings.alerts.rules if feed.settings.hold else ():
                ts = spell.since + rule.wait + now - spell.deadline
                if rule.name == spell.rule and is_in_hours(rule, feed, ts):
                    found.append((spell, rule))
    return found


def _held(tables: Tables, now: int) -> list[tuple[int, str, str, Sign]]:
    """Streams of changes that have got stuck, or left their timetable, by sending none."""
    feeds, streams = tables.feed_rows, tables.streams[: len(tables.names)]
    watched = np.flatnonzero(
        feeds["hold"] & (feeds["interval"] > 0) & (feeds["alert_line"] < np.inf)
    )
    if not len(watched):
        return []
    rows = np.flatnonzero(np.isin(streams["feed"], watched) & (streams["model"] != NONE))
    own, slots = streams[rows], np.empty(len(rows), np.int64)
    step = feeds["interval"][own["feed"]]
    steps = own["steps"] + (now - own["heard"]) // step
    is_stuck = (steps >= own["stuck_steps"]) & (own["open"] & STUCK == 0)
    overdue(own, feeds, tables.arrays.constants, tables.precedents, now, slots)
    found = []
    for i in np.flatnonzero(is_stuck | (slots != 0)):
        if _is_excluded(tables, rows[i], now):
            continue
        states = tables.models.stored[own["model"][i]].states
        state = next((name for name in states if symbol_key(name) == own["label"][i]), "")
        if is_stuck[i]:
            said = "stuck", stuck_message(state, steps[i], own["usual_steps"][i], 0, step[i])
            sign = Sign(
                int(steps[i] * step[i]), state=float(own["label"][i]), steps=float(steps[i])
            )
        else:
            said = "off_schedule", timetable_message(state, int(slots[i]), own["is_active"][i])
            sign = Sign(slot=int(slots[i]), is_active=bool(own["is_active"][i]))
        found.append((int(rows[i]), *said, sign))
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
