"""The tables as they are stored: what lasts, by name, and apart from it a cache of the rest."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from msgspec import Struct

from streamhmm.base.documents import parse_stored
from streamhmm.engine.alerts.book import Alert, AlertBook, Spell
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Gathering
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.settings import FeedSettings
from streamhmm.engine.state.arena import Arena, Ragged
from streamhmm.engine.state.models import Models
from streamhmm.engine.state.naming import Keys, Source
from streamhmm.engine.state.notes import Note
from streamhmm.engine.state.rows import NONE, SCHEDULE, STREAM, Rows
from streamhmm.engine.state.symbols import Symbols
from streamhmm.engine.state.tables import Tables
from streamhmm.hmm.kernels.compiling import source_digest
from streamhmm.hmm.kernels.layout import BELIEF_START
from streamhmm.hmm.model import HMM

Columns = dict[str, Any]  # of arrays

# Whatever decides how kernels lay out memory is in this source, so nobody can forget to change it.
LAYOUT = source_digest("engine")
# The fields of the tables that last. Renaming or removing one needs a migration.
_DERIVED = ("packed", "memory", "last_values", "open", "precedents", "at_fault")
_LASTING = {
    "streams": [name for name in STREAM.names or () if name not in _DERIVED],
    "latest": ["seq", "ts", "status", "log_likelihood", "p_value", "anomaly_score", "alert"],
    "feed_rows": [name for name, _ in SCHEDULE],
}


class StoredFeed(Struct):
    settings: dict[str, Any]
    model: dict[str, Any] | None
    exported: str | None = None  # a whole predictor's document, in place of `model`

    @classmethod
    def of(cls, feed: Feed) -> Self:
        settings = feed.settings.model_dump(mode="json", by_alias=True)
        if feed.exported:
            return cls(settings, None, feed.exported.stored.document.decode())
        return cls(settings, feed.model.to_dict() if feed.model else None)

    def restored(self) -> Feed:
        settings = parse_stored(FeedSettings, self.settings)
        if self.exported:
            predictor = Predictor.from_document(self.exported.encode())
            return Feed(settings, predictor.regime, predictor)
        return Feed(settings, HMM.from_dict(self.model) if self.model else None)


class Durable(Struct):
    """What cannot be worked out again. It depends on no kernel's layout."""

    feeds: list[StoredFeed]
    names: list[str]
    keys: dict[int, str]
    dormant: dict[int, Source]
    symbols: dict[float, str]
    symbols_used: dict[int, list[float]]
    models: dict[int, StoredModel]
    alerts: list[Alert]
    spells: list[Spell]
    gatherings: dict[str, Gathering] = {}
    notes: dict[int, list[Note]] = {}
    # As `table.field`, with the `lengths` and `values` of `beliefs` and `last_values`.
    columns: Columns = {}


class WorkingMemory(Struct):
    """The kernels' own arrays, which spare a start from rebuilding them if `LAYOUT` is the same."""

    places: dict[int, int]
    free_packed: dict[int, list[int]]
    free_memories: dict[int, list[int]]
    columns: Columns = {}


def snapshot(tables: Tables) -> Callable[[], tuple[Durable, WorkingMemory]]:
    """Copy the tables now, and return the slower part, which any thread may run."""
    count = len(tables.names)
    copies = {
        "streams": _copy(tables.streams[:count]),
        "latest": _copy(tables.latest[:count]),
        "feed_rows": _copy(tables.feed_rows),
    }
    packed, memories = tables.models.arena.copy(), tables.memories.copy()
    last_values, feeds = tables.last_values.copy(), tables.feeds
    working = WorkingMemory(dict(tables.models.places), packed.free, memories.free)
    durable = Durable(
        [],
        list(tables.names),
        dict(tables.keys),
        dict(tables.dormant),
        dict(tables.symbols.spellings),
        {row: list(keys) for row, keys in tables.symbols.used.items()},
        dict(tables.models.stored),
        list(tables.alerts.open.values()),
        list(tables.alerts.spells.values()),
        dict(tables.gatherings),
        dict(tables.notes),
    )

    def finish() -> tuple[Durable, WorkingMemory]:
        streams = copies["streams"]
        sizes = {number: len(model.states) for number, model in durable.models.items()}
        states = np.array([sizes.get(model, 0) for model in streams["model"].tolist()], np.int64)
        ragged = {
            "beliefs": memories.gather(
                streams["memory"] + BELIEF_START, states * (streams["memory"] != NONE)
            ),
            "last_values": last_values.blocks(streams["last_values"]),
        }
        durable.feeds = [StoredFeed.of(feed) for feed in feeds]
        durable.columns = {
            **{
                f"{table}.{name}": copies[table][name]
                for table in _LASTING
                for name in _LASTING[table]
            },
            **{
                f"{name}.{part}": array
                for name in ragged
                for part, array in ragged[name]._asdict().items()
            },
        }
        working.columns = {
            "packed": packed.cells,
            "memories": memories.cells,
            "streams.packed": streams["packed"],
            "streams.memory": streams["memory"],
        }
        return durable, working

    return finish


def restore(durable: Durable, working: WorkingMemory | None) -> Tables:
    """Without working memory, every stream that has a model starts cold."""
    tables, columns = Tables(), dict(durable.columns)
    tables.set_feeds([stored.restored() for stored in durable.feeds])
    tables.names = durable.names
    tables.rows = {name: row for row, name in enumerate(durable.names) if name}
    tables.dormant = durable.dormant
    tables.vacant = {
        row: None
        for row, name in enumerate(durable.names)
        if not name and row not in durable.dormant
    }
    tables.gatherings = durable.gatherings
    tables.keys = Keys(durable.keys)
    tables.symbols = Symbols(durable.symbols, durable.symbols_used)
    tables.alerts = AlertBook(durable.alerts, durable.spells)
    tables.models = Models(durable.models)
    tables.reserve(len(durable.names))
    beliefs, last_values = (
        Ragged(columns.pop(f"{name}.lengths"), columns.pop(f"{name}.values"))
        for name in ("beliefs", "last_values")
    )
    for name, column in columns.items():
        table, _, field = name.partition(".")
        getattr(tables, table)[field][: len(column)] = column
    streams = tables.streams
    tables.last_values, streams["last_values"] = Arena.of(last_values)
    if working:
        tables.models.arena = Arena(working.columns["packed"], working.free_packed)
        tables.models.places = working.places
        tables.memories = Arena(working.columns["memories"], working.free_memories)
        streams["packed"] = working.columns["streams.packed"]
        streams["memory"] = working.columns["streams.memory"]
    else:
        tables.memories, streams["memory"] = Arena.of(beliefs.padded(BELIEF_START))
    tables.cold = set(
        np.flatnonzero((streams["model"] != NONE) & (streams["packed"] == NONE)).tolist()
    )
    tables.models.users.update(streams["model"].tolist() + tables.feed_rows["model"].tolist())
    tables.make_room_for_all()
    tables.set_notes(durable.notes)
    return tables


def _copy(table: Rows) -> Rows:
    """As bytes, since numpy copies a table field by field, which is many times slower."""
    return table.view(np.uint8).copy().view(table.dtype)
