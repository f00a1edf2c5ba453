"""An operator's wish as an entry. It changes nothing, and raises ValueError to refuse."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.control.likeness import precedents_of
from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Expired, Noted, Renamed, Reset
from streamhmm.engine.learning.timeline import gauged, in_time_order
from streamhmm.engine.state.naming import Naming, Source
from streamhmm.engine.state.notes import Note
from streamhmm.engine.state.rows import NEVER, NONE

MOST_NOTES = 1000  # on one stream


def mark(
    engine: Engine, alert: Alert, ended: int | None, verdict: Literal["normal", "fault"], now: int
) -> Noted:
    """`alert` is as it fired. A second mark replaces the first."""
    row = engine.tables.rows[alert.stream]
    if verdict == "fault":
        note = Note("fault", alert.onset, NEVER if ended is None else ended - 1, alert.id)
        if alert.kind == "silence":  # it has no readings
            note = replace(note, start=NEVER, end=NO_TIME)
    elif alert.kind not in KINDS:
        raise ValueError(f"{alert.kind!r} is one of your own rules; change the rule, or mute it")
    else:
        stream = engine.tables.streams[row]
        # Its own clock, which may be far from ours, has run on since it was last heard.
        present = now if alert.kind == "silence" else int(stream["clock"] + now - stream["heard"])
        end = ended or present
        past = engine.past(row, since=alert.onset)
        if (model := int(stream["model"])) != NONE:  # precedents are of what the models see
            past = gauged(in_time_order(past), engine.tables.models.predictor(model).gauge)
        past = past[(alert.onset <= past.ts) & (past.ts <= end)]
        precedents = precedents_of(alert, end, ended is not None, past)
        note = Note("normal", alert.onset, end, alert.id, tuple(precedents))
    others = [one for one in engine.tables.notes.get(row, []) if one.alert != alert.id]
    return _noted({row: [*others, note]})


def exclude(engine: Engine, periods: Iterable[tuple[str, int, int]], undo: bool) -> Noted:
    """Each period has its stream's name. With `undo`, it is cut out of what is excluded."""
    notes = {}
    for name, start, end in periods:
        if end < start:
            raise ValueError("the period ends before it begins")
        row = engine.tables.rows[name]
        kept = [
            part for note in engine.tables.notes.get(row, []) for part in _outside(note, start, end)
        ]
        notes[row] = kept if undo else [*kept, Note("excluded", start, end)]
    return _noted(notes)


def reset(engine: Engine, name: str) -> Reset:
    return Reset(engine.tables.rows[name])


def delete(engine: Engine, name: str) -> Expired:
    return Expired([engine.tables.rows[name]], deleted=True)


def rename(engine: Engine, name: str, new: str) -> Renamed:
    if new in engine.streams:
        raise ValueError(f"there is a stream called {new!r} already; delete it first")
    return Renamed(engine.tables.rows[name], new, place(engine, name, new)[0])


def place(engine: Engine, name: str, new: str) -> tuple[int, Source]:
    """The feed that would give a stream's readings a new name, and where they would come from."""
    old, naming = engine.stream(name).feed, Naming(engine.feeds)
    for position, feed in enumerate(engine.feeds):
        source = naming.source(new, position)
        if feed.columns == old.columns and naming.place(source, old) == (position, new):
            return position, source
    raise ValueError(
        f"no feed that reads the same fields would name a stream {new!r}, so no message could "
        "reach it; add its topic to the configuration first"
    )


def _outside(note: Note, start: int, end: int) -> list[Note]:
    if note.verdict != "excluded":
        return [note]
    parts = (
        replace(note, end=min(note.end, start - 1)),
        replace(note, start=max(note.start, end + 1)),
    )
    return [part for part in parts if part.start <= part.end]


def _noted(notes: dict[int, list[Note]]) -> Noted:
    if any(len(own) > MOST_NOTES for own in notes.values()):
        raise ValueError(f"a stream can have {MOST_NOTES:,} marks and excluded periods")
    return Noted(notes)
