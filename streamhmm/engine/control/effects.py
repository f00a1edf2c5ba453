"""Folding an operator's entries into the tables."""

import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.timetable import SLOT, SLOTS, unmark
from streamhmm.engine.entries import Noted, Renamed, Reset
from streamhmm.engine.learning import schedule
from streamhmm.engine.state.notes import FLAGS, Note, exclusions
from streamhmm.engine.state.rows import DAYS_KEPT, NONE, WARMING_UP, new_streams
from streamhmm.engine.state.tables import Tables
from streamhmm.hmm.kernels.layout import View

# What a stream keeps through a reset.
_IDENTITY = ("count", "feed", "symbols", "heard", "last_reading", "last_values")


def note(tables: Tables, entry: Noted, now: int) -> list[Alert]:
    book, alerts = tables.alerts, []
    for alert in list(book.open.values()):
        row = tables.rows.get(alert.stream, NONE)
        notes = entry.notes.get(row, [])
        ending = alert.stream, alert.kind, int(tables.streams[row]["count"]), now
        if any(one.alert == alert.id and one.verdict == "normal" for one in notes):
            alerts.append(book.resolve(*ending, "adopted", "Marked as normal"))
        elif any(one.start <= alert.ts <= one.end for one in exclusions(notes)):
            alerts.append(book.resolve(*ending, "closed", "Its period was excluded"))
    for row, notes in entry.notes.items():
        stream = tables.streams[row]
        changed = set(notes) ^ set(tables.notes.get(row, []))
        if hiding := [one for one in changed if _hides_readings(one, int(stream["clock"]))]:
            _relearn(tables, row)
            _strike_from_timetable(stream, hiding)
        if any(one.verdict == "fault" and one.end < one.start for one in changed):  # a silence
            stream["longest_gap"] = stream["usual_gap"]
    tables.set_notes(entry.notes)
    return alerts


def reset(tables: Tables, entry: Reset, now: int) -> list[Alert]:
    """Short of joining its feed again. Its history stays, and nothing is learned from that."""
    row = entry.stream
    stream, name = tables.streams[row], tables.names[row]
    alerts = tables.alerts.close_all({name: int(stream["count"])}, now, "The stream was reset")
    tables.run(row, NONE)
    fresh = new_streams(1)[0]
    for field in _IDENTITY:
        fresh[field] = stream[field]
    fresh["origin"] = stream["count"]
    tables.streams[row] = fresh
    tables.generations[row] += 1
    tables.set_notes({row: exclusions(tables.notes.get(row, []))})
    latest = tables.latest[row]
    latest["status"], latest["alert"] = WARMING_UP, False
    latest["log_likelihood"] = latest["p_value"] = latest["anomaly_score"] = np.nan
    return alerts


def rename(tables: Tables, entry: Renamed) -> bool:
    """Returns whether it can carry on with its model."""
    row = entry.stream
    old, new = tables.feeds[tables.streams[row]["feed"]], tables.feeds[entry.feed]
    tables.alerts.rename({tables.names[row]: entry.name})
    tables.gatherings.pop(tables.names[row], None)
    tables.rename(row, entry.name)
    if new is not old:
        tables.set_feed(row, entry.feed, old.columns)
        tables.generations[row] += 1
        tables.distrust(row)
    return new is old or (new.modelling == old.modelling and not new.shared)


def _hides_readings(note: Note, clock: int) -> bool:
    return note.verdict in FLAGS and note.start <= min(clock, note.end)


def _strike_from_timetable(stream: View, notes: list[Note]) -> None:
    for age in range(DAYS_KEPT * SLOTS - 1 if stream["slot"] else 0):
        ts = stream["clock"] - age * SLOT
        if any(note.start - SLOT < ts < note.end + SLOT for note in notes):
            unmark(stream, int(stream["slot"]) - age)


def _relearn(tables: Tables, row: int) -> None:
    """Its memory is rebuilt at once, and its model at the next refit, which is now."""
    stream = tables.streams[row]
    tables.generations[row] += 1
    if stream["model"] != NONE:
        tables.chill(row, int(stream["model"]))
    feed = tables.feeds[stream["feed"]]
    if feed.settings.refit:
        schedule.start_over(tables.owner(int(stream["feed"]), None if feed.shared else row))
