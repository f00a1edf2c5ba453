"""Putting the outcome of a refit into the tables."""

import numpy as np

from streamhmm.engine.entries import Refitted
from streamhmm.engine.learning import schedule
from streamhmm.engine.state.durable import LAYOUT
from streamhmm.engine.state.tables import Tables


def swap(tables: Tables, entry: Refitted) -> None:
    if _rows(entry) != _members(tables, entry):
        raise ValueError("the refit is of a feed that its stream has left")
    owner = tables.owner(entry.feed, entry.stream)
    cached = entry.layout == LAYOUT
    model = int(owner["model"])
    if entry.model:
        model = tables.models.add(entry.model, np.frombuffer(entry.packed) if cached else None)
    if entry.stream is None:
        tables.models.use(owner, model)
    for row, memory in entry.memories.items():
        if cached and memory:
            tables.run(row, model, np.frombuffer(memory))
        else:
            tables.chill(row, model)
        tables.streams[row]["stale"] = False
    if entry.outcome == "replayed":
        return
    owner["fitted"], owner["tainted"] = entry.count, False
    members = 1
    if entry.stream is None:
        following = tables.streams["feed"] == entry.feed
        members = max(int(following.sum()), 1)
        tables.streams["stale"] |= following & (entry.model is not None)
    else:
        owner["misses"] = 0.0
        owner["stale"] = False
    schedule.plan(owner, tables.feeds[entry.feed].settings.refit, entry.at, members)


def abandon(tables: Tables, entry: Refitted) -> None:
    """After `swap` has raised. What was due is put off, or it would only raise again."""
    members = _members(tables, entry)
    for row in members:
        tables.distrust(row)
        tables.streams[row]["stale"] = False
    if entry.stream in members or (entry.stream is None and entry.feed < len(tables.feeds)):
        schedule.postpone(tables.owner(entry.feed, entry.stream))


def _rows(entry: Refitted) -> set[int]:
    return {*entry.memories} if entry.stream is None else {entry.stream, *entry.memories}


def _members(tables: Tables, entry: Refitted) -> set[int]:
    """Those of the entry's streams that are of its feed."""
    feeds = tables.streams["feed"]
    return {row for row in _rows(entry) if 0 <= row < len(feeds) and feeds[row] == entry.feed}
