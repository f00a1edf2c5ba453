"""Giving an engine its feeds, at first or after the configuration was edited."""

import math

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.learning import schedule
from streamhmm.engine.state.history import History
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE


def new_engine(feeds: list[Feed], now: int = NO_TIME) -> Engine:
    engine = Engine(State([]))
    configure(engine, feeds, now)
    return engine


def configure(engine: Engine, feeds: list[Feed], now: int) -> None:
    """Change the feeds. Streams keep their `seq`, and their models too unless those were edited.

    Recent history is laid out by the old feeds, so the caller must have archived it.
    """
    state = engine.state
    old_feeds, old_rows = state.feeds, state.feed_rows
    heirs = [_heir(old, feeds) for old in old_feeds]
    state.set_feeds(feeds)
    engine.history = History(state.width, engine.history.archive)
    kept = [
        h != NONE and feeds[h].modelling == old.modelling
        for h, old in zip(heirs, old_feeds, strict=True)
    ]
    for index, (feed, row) in enumerate(zip(feeds, state.feed_rows, strict=True)):
        old = heirs.index(index) if index in heirs else None
        if old is not None:
            row["count"] = old_rows[old]["count"]
        if old is not None and kept[old]:
            row["fitted"] = old_rows[old]["fitted"]
            state.use(row, int(old_rows[old]["model"]))
        elif feed.predictor:
            row["fitted"] = row["count"]
            state.use(row, state.install(feed.predictor.stored))
        schedule.plan(row, feed.settings.refit, now)
    state.streams["settled"] = False
    for row in state.rows.values():
        stream = state.streams[row]
        if (old := int(stream["feed"])) == NONE:
            continue
        stream["feed"] = heirs[old]
        if heirs[old] == NONE:
            continue  # it waits, with its history, for a message that some feed takes
        if feeds[heirs[old]].columns != old_feeds[old].columns:
            same = feeds[heirs[old]].modelled == old_feeds[old].modelled
            state.latest_values[row, len(old_feeds[old].modelled) * same :] = math.nan
        if not kept[old]:
            engine.join(row, heirs[old])
        elif (
            not feeds[heirs[old]].shared
            and feeds[heirs[old]].settings.refit != old_feeds[old].settings.refit
        ):
            schedule.plan(stream, feeds[heirs[old]].settings.refit, now)
    for row in old_rows:
        state.use(row, NONE)


def _heir(old: Feed, feeds: list[Feed]) -> int:
    """The position of the feed that takes over an old one's streams."""
    identity = old.settings.topic, old.settings.name
    same = [
        i for i, feed in enumerate(feeds) if (feed.settings.topic, feed.settings.name) == identity
    ]
    if len(same) > 1:
        same = [i for i in same if feeds[i].fields == old.fields]
    return same[0] if same else NONE
