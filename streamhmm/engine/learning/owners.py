"""Whose a model is: a stream's own, or shared by a feed's streams. Versions are kept by owner."""

from typing import NamedTuple

from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.learning.jobs import Task


class Owner(NamedTuple):
    task: Task  # that refits its model
    name: str
    key: str  # that its versions are stored under
    running: StoredModel | None


def owner_of(engine: Engine, task: Task) -> Owner:
    tables = engine.tables
    running = tables.models.stored.get(int(task.owner(engine)["model"]))
    if task.stream is not None:
        return Owner(task, tables.names[task.stream], tables.key(task.stream), running)
    feed = engine.feeds[task.feed]
    rank = sum(f.settings.topic == feed.settings.topic for f in engine.feeds[: task.feed])
    name = feed.settings.topic + ("" if feed.settings.join else feed.suffix(rank))
    return Owner(task, name, name, running)


def find_owner(engine: Engine, name: str) -> Owner:
    """By the name of a stream, or of a feed with a shared model."""
    if (row := engine.tables.rows.get(name)) is not None:
        feed = int(engine.tables.streams["feed"][row])
        return owner_of(engine, Task(feed, None if engine.feeds[feed].shared else row))
    for owner in _sharing(engine):
        if owner.name == name:
            return owner
    raise ValueError(f"there is no stream, or feed with a shared model, called {name!r}")


def owners(engine: Engine) -> dict[str, Owner]:
    """All, by their keys."""
    every = [*_sharing(engine), *(find_owner(engine, name) for name in engine.streams)]
    return {owner.key: owner for owner in every}


def _sharing(engine: Engine) -> list[Owner]:
    return [owner_of(engine, Task(p)) for p, feed in enumerate(engine.feeds) if feed.shared]
