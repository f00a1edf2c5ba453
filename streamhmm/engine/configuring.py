"""Giving an engine its feeds, at first or after the configuration was edited."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from streamhmm.base.times import NO_TIME
from streamhmm.base.topics import matches
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Gathering
from streamhmm.engine.learning import schedule
from streamhmm.engine.state.history import History
from streamhmm.engine.state.naming import Naming, Source
from streamhmm.engine.state.rows import NONE, Rows
from streamhmm.engine.state.tables import Tables


@dataclass
class Changes:
    """What others must be told of an edit."""

    renamed: dict[str, str]  # by old name; the new one is empty if the stream is now dormant
    alerts: list[Alert]  # which those that are dormant no longer have open


class _Move(NamedTuple):
    row: int
    source: Source
    old: int  # its feed; NONE for a dormant stream
    new: int
    name: str


def new_engine(feeds: list[Feed], now: int = NO_TIME) -> Engine:
    engine = Engine(Tables())
    configure(engine, feeds, now)
    return engine


def configure(engine: Engine, feeds: list[Feed], now: int) -> Changes:
    """Each stream follows its quantity, to whichever feed reads that and the name it has there.

    It keeps its history and `seq`, and its model too unless that was edited. Recent history is laid
    out by the old feeds, so the caller must have archived it.
    """
    tables = engine.tables
    old_feeds, old_rows = tables.feeds, tables.feed_rows
    moves = _moves(tables, feeds)
    tables.gatherings = _gatherings_kept(tables, feeds)
    tables.set_feeds(feeds)
    engine.history = History(engine.history.archive)
    inherited = _hand_over_feeds(tables, old_feeds, old_rows, now)
    changes = _rename(tables, moves, now)
    for row, source, old, new, _ in moves:
        if new == NONE:
            tables.run(row, NONE)
            tables.streams[row]["feed"] = NONE
            tables.dormant[row] = source
            continue
        tables.dormant.pop(row, None)
        tables.set_feed(row, new, source.columns)
        feed = feeds[new]
        same = old != NONE and old_feeds[old].modelling == feed.modelling
        if not same or (feed.shared and inherited.get(new) != old):
            engine.join(row)
        elif not feed.shared and feed.settings.refit != old_feeds[old].settings.refit:
            schedule.plan(tables.streams[row], feed.settings.refit, now)
    for old_row in old_rows:
        tables.models.use(old_row, NONE)
    tables.make_room_for_all()
    tables.mark_open_alerts()
    return changes


def _gatherings_kept(tables: Tables, feeds: list[Feed]) -> dict[str, Gathering]:
    """Those of joins that are as they were, for the features of any other would be out of place."""
    joins = [
        (feed.settings.name, feed.features, feed.quantities) for feed in feeds if feed.settings.join
    ]
    edited = [
        old.settings.topic
        for old in tables.feeds
        if old.settings.join and (old.settings.name, old.features, old.quantities) not in joins
    ]
    return {
        n: own for n, own in tables.gatherings.items() if not any(matches(f, n) for f in edited)
    }


def _moves(tables: Tables, feeds: list[Feed]) -> list[_Move]:
    before, after = Naming(tables.feeds), Naming(feeds)
    moves = []
    for row in [*tables.rows.values(), *tables.dormant]:
        old = int(tables.streams[row]["feed"])
        source = tables.dormant.get(row) or before.source(tables.names[row], old)
        new, name = after.place(source, None if old == NONE else tables.feeds[old]) or (NONE, "")
        moves.append(_Move(row, source, old, new, name))
    # Two may want one name. It stays with the one that has it, or else goes to a live one.
    moves.sort(key=lambda move: not move.name or move.name != tables.names[move.row])
    claims: dict[str, int] = {}
    return [
        move
        if claims.setdefault(move.name, move.row) == move.row
        else move._replace(new=NONE, name="")
        for move in moves
    ]


def _hand_over_feeds(
    tables: Tables, old_feeds: list[Feed], old_rows: Rows, now: int
) -> dict[int, int]:
    """Returns, for each feed that carries on with an old one's model, that one's position."""
    inherited = {}
    same_topic = defaultdict[str, list[int]](list)
    for position, old_feed in enumerate(old_feeds):
        same_topic[old_feed.settings.topic].append(position)
    for position, (feed, row) in enumerate(zip(tables.feeds, tables.feed_rows, strict=True)):
        forebears = [
            p for p in same_topic[feed.settings.topic] if feed.reads(old_feeds[p].quantities)
        ]
        old = max(forebears, key=lambda p: feed.likeness(old_feeds[p]), default=None)
        row["count"] = 0 if old is None else old_rows[old]["count"]
        if old is not None and old_feeds[old].modelling == feed.modelling:
            inherited[position] = old
            row["fitted"] = old_rows[old]["fitted"]
            tables.models.use(row, int(old_rows[old]["model"]))
        elif feed.predictor:
            row["fitted"] = row["count"]
            tables.models.use(row, tables.models.add(feed.predictor.stored, feed.predictor.packed))
        schedule.plan(row, feed.settings.refit, now)
    return inherited


def _rename(tables: Tables, moves: list[_Move], now: int) -> Changes:
    moves = [move for move in moves if move.name != tables.names[move.row]]
    live = [move for move in moves if tables.names[move.row]]
    renamed = {tables.names[move.row]: move.name for move in live}
    ended = {tables.names[m.row]: int(tables.streams[m.row]["count"]) for m in live if not m.name}
    alerts = tables.alerts.close_all(ended, now, "No longer watched")
    tables.alerts.rename(renamed)
    for move in moves:  # all at first, since two may swap
        tables.rename(move.row, "")
    for move in moves:
        tables.rename(move.row, move.name)
    return Changes(renamed, alerts)
