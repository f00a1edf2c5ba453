"""All that the engine remembers, and the bookkeeping of its rows and blocks."""

from collections import Counter
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.alerts.book import Alert, AlertBook, Spell
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed, feed_table
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.predictor import WORK, Predictor
from streamhmm.engine.settings import FeedSettings
from streamhmm.engine.state.arena import Arena
from streamhmm.engine.state.tables import NONE, RESULT, Table, grown, new_streams
from streamhmm.engine.step.advance import advance
from streamhmm.engine.step.filtering import ALL_WORK_ROWS
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM

_BLANK = new_streams(1)[0]


class Catalogue(msgspec.Struct):
    """The part of a snapshot that is not arrays."""

    feeds: list[tuple[dict[str, Any], dict[str, Any] | None]]
    names: list[str]
    symbols: dict[float, str]
    models: dict[int, StoredModel]
    free: dict[int, list[int]]
    alerts: list[Alert]
    spells: list[Spell] = []


Snapshot = tuple[Catalogue, dict[str, NDArray[Any]]]


class State:
    def __init__(self, feeds: list[Feed]) -> None:
        self.names: list[str] = []  # by row; empty where a stream has expired
        self.rows: dict[str, int] = {}
        self.vacant: dict[int, None] = {}  # an ordered set of rows to reuse
        self.evictions = Counter[int]()  # by row, to tell a stream from an earlier one in its place
        self.symbols: dict[float, str] = {}
        self.models: dict[int, StoredModel] = {}  # by place in the arena
        self.alerts = AlertBook([], [])
        self.arena = Arena()
        self.streams = new_streams(0)
        self.latest = np.zeros(0, RESULT)
        self.latest_values = np.zeros((0, 1))
        self.result_size = 1  # the most numbers that any result has
        self._users = Counter[int]()
        self._first_states: dict[int, Floats] = {}
        self._work = np.empty((ALL_WORK_ROWS, 1))
        self.set_feeds(feeds)

    def set_feeds(self, feeds: list[Feed]) -> None:
        self.feeds = feeds
        self.feed_rows, self.constants = feed_table(feeds)
        self.width = max((len(feed.columns) for feed in feeds), default=1)
        kept = self.latest_values[:, : self.width]
        self.latest_values = np.pad(kept, ((0, 0), (0, self.width - kept.shape[1])))
        self._most_levels = max((len(f.settings.forecast.quantiles) for f in feeds), default=0)
        self._make_room(0, self.width)
        for place in self.models:
            self._make_room_for(place)

    def advance(
        self, start: int, mode: int, now: int, batch: Observations, out: tuple[Table, Table, Floats]
    ) -> tuple[int, bool]:
        tables = self.streams, self.latest, self.latest_values, self.feed_rows, self.constants
        arrays: tuple[Any, ...] = (*batch.columns, *out, *tables, self.arena.cells, self._work)
        return advance(start, mode, now, *arrays)

    def add_stream(self, row: int, name: str) -> None:
        if row == len(self.names):
            self.names.append(name)
            self.reserve(row + 1)
        else:
            del self.vacant[row]
        self.names[row], self.rows[name], self.streams[row] = name, row, _BLANK
        self.latest_values[row] = np.nan

    def reserve(self, count: int) -> None:
        self.streams, self.latest = grown(self.streams, count), grown(self.latest, count)
        self.latest_values = grown(self.latest_values, count)

    def remove_stream(self, row: int) -> None:
        self.run(row, NONE)
        del self.rows[self.names[row]]
        self.names[row], self.streams[row] = "", _BLANK
        self.vacant[row] = None
        self.evictions[row] += 1

    def install(self, model: StoredModel) -> int:
        """Put a model in the arena, where it stays for as long as something uses it."""
        place = self.arena.add(np.frombuffer(model.packed))
        self.models[place] = msgspec.structs.replace(model, packed=b"")
        self._make_room_for(place)
        return place

    def owner(self, feed: int, stream: int | None) -> np.void:
        """The row, of a stream or else of its feed, that holds a model and its schedule."""
        row: np.void = self.feed_rows[feed] if stream is None else self.streams[stream]
        return row

    def use(self, user: np.void, model: int) -> None:
        """Point a stream's or a feed's row at another model."""
        old, user["model"] = int(user["model"]), model
        self._users[model] += 1
        self._users[old] -= 1
        if old != NONE and not self._users[old]:
            self.arena.remove(old)
            self._first_states.pop(old, None)
            del self.models[old], self._users[old]

    def run(self, row: int, model: int, state: Floats | None = None) -> None:
        """Have a stream run a model, from the given state or else from its beginning."""
        stream = self.streams[row]
        self.use(stream, model)
        if stream["state"] != NONE:
            self.arena.remove(int(stream["state"]))
        if model != NONE and state is None:
            if model not in self._first_states:
                self._first_states[model] = self.predictor(model).first_state()
            state = self.feeds[stream["feed"]].with_room(self._first_states[model])
        stream["state"] = NONE if state is None else self.arena.add(state)
        if model != NONE:
            symbolic = bool(self.models[model].symbols)
            stream["symbolic"], stream["numeric"] = symbolic, not symbolic

    def predictor(self, model: int) -> Predictor:
        return Predictor.from_document(self.models[model].document)

    def snapshot(self) -> Snapshot:
        """A copy that later changes do not touch."""
        feeds = [
            (
                feed.settings.model_dump(mode="json", by_alias=True),
                feed.model.to_dict() if feed.model else None,
            )
            for feed in self.feeds
        ]
        free = {size: list(places) for size, places in self.arena.free.items()}
        alerts, count = list(self.alerts.open.values()), len(self.names)
        arrays = {
            "arena": self.arena.cells[: self.arena.used],
            "feeds": self.feed_rows,
            **{
                name: getattr(self, name)[:count] for name in ("streams", "latest", "latest_values")
            },
        }
        catalogue = Catalogue(
            feeds,
            list(self.names),
            dict(self.symbols),
            dict(self.models),
            free,
            alerts,
            list(self.alerts.spells.values()),
        )
        return catalogue, {name: _copy(array) for name, array in arrays.items()}

    @classmethod
    def restored(cls, catalogue: Catalogue, arrays: dict[str, NDArray[Any]]) -> Self:
        state = cls([])
        state.names, state.symbols, state.models = (
            catalogue.names,
            catalogue.symbols,
            catalogue.models,
        )
        state.rows = {name: row for row, name in enumerate(state.names) if name}
        state.vacant = {row: None for row, name in enumerate(state.names) if not name}
        state.alerts, state.arena = (
            AlertBook(catalogue.alerts, catalogue.spells),
            Arena(arrays["arena"], catalogue.free),
        )
        state.streams = _by_name(arrays["streams"], new_streams(len(state.names)))
        state.latest = _by_name(arrays["latest"], np.zeros(len(state.names), RESULT))
        state.latest_values = arrays["latest_values"]
        state.set_feeds(
            [
                Feed(FeedSettings(**settings), HMM.from_dict(model) if model else None)
                for settings, model in catalogue.feeds
            ]
        )
        for name in ("model", "count", "due", "not_before", "fitted"):
            state.feed_rows[name] = arrays["feeds"][name]
        state._users.update(state.streams["model"].tolist() + state.feed_rows["model"].tolist())
        return state

    def _make_room_for(self, place: int) -> None:
        model = self.models[place]
        forecast = len(model.symbols) or self.width * (1 + self._most_levels)
        self._make_room(2 * len(model.states) + forecast, int(self.arena.cells[place + WORK]))

    def _make_room(self, result_size: int, work_size: int) -> None:
        self.result_size = max(self.result_size, result_size)
        if work_size > self._work.shape[1]:
            self._work = np.empty((ALL_WORK_ROWS, work_size))


def _copy(array: NDArray[Any]) -> NDArray[Any]:
    """As bytes, since numpy copies a table field by field, which is many times slower."""
    return array.view(np.uint8).copy().view(array.dtype)


def _by_name(stored: Table, table: Table) -> Table:
    """Fill a table from a stored one, whose fields may be fewer or in another order."""
    for name in set(stored.dtype.names or ()) & set(table.dtype.names or ()):
        table[name] = stored[name]
    return table
