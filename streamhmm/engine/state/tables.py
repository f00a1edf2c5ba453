"""All that the engine remembers but history, and the bookkeeping of its rows and blocks."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import structs

from streamhmm.engine.alerts.book import Alert, AlertBook
from streamhmm.engine.alerts.kinds import ANY_RULE, KINDS
from streamhmm.engine.alerts.rules import Watched
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.forecaster import Forecaster
from streamhmm.engine.ingest.observations import Gathering
from streamhmm.engine.state.arena import Arena
from streamhmm.engine.state.feed_rows import feed_rows
from streamhmm.engine.state.models import Models
from streamhmm.engine.state.naming import Keys, Source
from streamhmm.engine.state.notes import PRECEDENT, Note, Precedent
from streamhmm.engine.state.rows import NONE, RESULT, grown, new_streams
from streamhmm.engine.state.symbols import Symbols
from streamhmm.engine.step.layout import memory_size, predictor_header, predictor_work
from streamhmm.engine.step.slices import observation_cost
from streamhmm.engine.step.turn import Arrays
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.hmm.kernels.layout import BELIEF_START, Belief, Memory, View, new_memory

_BLANK = new_streams(1)[0]


class Tables:
    """A stream is a row of `streams`, which points at its model, its memory and its last values.

    A row is live, dormant (no feed reads its quantity any more, so it has no name), or vacant.
    A live stream with a model is warm, or cold: its memory is yet to be rebuilt from history, and
    holds at most its belief.
    """

    def __init__(self) -> None:
        self.names: list[str] = []  # by row; empty unless it is live
        self.rows: dict[str, int] = {}
        self.dormant: dict[int, Source] = {}
        self.vacant: dict[int, None] = {}  # an ordered set
        self.cold: set[int] = set()
        self.generations = Counter[int]()  # to tell a stream from an earlier one in its row
        self.keys = Keys()
        self.symbols = Symbols()
        self.gatherings: dict[str, Gathering] = {}  # of joined streams, by name
        self.alerts = AlertBook([], [])
        self.notes: dict[int, list[Note]] = {}  # a list is replaced, and never changed
        self.precedents = np.zeros(0, PRECEDENT)
        self.streams = new_streams(0)
        self.latest = np.zeros(0, RESULT)
        self.models = Models()
        self.memories = Arena()
        self.last_values = Arena()
        self._work = predictor_work(1)
        self.edition = 0  # of the feeds
        self.set_feeds([])

    def set_feeds(self, feeds: list[Feed]) -> None:
        self.feeds = feeds
        self.edition += 1
        self._checked = (NONE, NONE, 0)
        self.feed_rows, self._constants = feed_rows(feeds)

    @property
    def arrays(self) -> Arrays:
        return Arrays(
            self.streams,
            self.latest,
            self.feed_rows,
            self._constants,
            self._work,
            self.models.arena.cells,
            self.memories.cells,
            self.last_values.cells,
            self.precedents,
        )

    def key(self, row: int) -> str:
        """What a stream's history and model versions are stored under."""
        return self.keys.get(row) or self.names[row]

    def owner(self, feed: int, stream: int | None) -> View:
        """The row, of a stream or else of its feed, that holds a model and its schedule."""
        return self.feed_rows[feed] if stream is None else self.streams[stream]

    def out_of_order(self) -> Ints:
        """The live streams that have late, revised or imported readings yet to take effect."""
        streams = self.streams[: len(self.names)]
        marked = streams["amended"] > streams["corrected"]
        marked |= streams["imported"] & (streams["model"] != NONE)
        return np.flatnonzero(marked & (streams["feed"] != NONE))

    def reserve(self, count: int) -> None:
        if count > (known := len(self.streams)):
            self.streams = grown(self.streams, count)
            self.streams[known:] = _BLANK
            self.latest = grown(self.latest, count)

    def admit(self, row: int, name: str, feed: int) -> None:
        """A new stream or, in a journal of format 1, an old one that has changed feed."""
        columns: tuple[str, ...] = ()
        if row in self.dormant:
            columns = self.dormant.pop(row).columns
            self.rename(row, name)
        elif name in self.rows:
            columns = self.feeds[self.streams[row]["feed"]].columns
        else:
            self._add_stream(row, name)
        self.set_feed(row, feed, columns)

    def _add_stream(self, row: int, name: str) -> None:
        if row == len(self.names):
            self.names.append("")
            self.reserve(row + 1)
        else:
            del self.vacant[row]
        self.keys.reserve(row, name, self.rows)
        self.names[row] = name
        self.rows[name] = row

    def rename(self, row: int, name: str) -> None:
        """An empty name takes it out of `rows`."""
        self.keys.keep(row, self.key(row))
        self.rows.pop(self.names[row], None)
        self.names[row] = name
        if name:
            self.rows[name] = row

    def remove_stream(self, row: int) -> None:
        self.run(row, NONE)
        self.last_values.remove(int(self.streams[row]["last_values"]))
        self.rows.pop(self.names[row], None)
        self.gatherings.pop(self.names[row], None)
        self.dormant.pop(row, None)
        self.notes.pop(row, None)
        self.keys.release(row)
        self.symbols.release(row)
        self.names[row] = ""
        self.streams[row] = _BLANK
        self.vacant[row] = None
        self.generations[row] += 1

    def set_feed(self, row: int, feed: int, old_columns: tuple[str, ...]) -> None:
        """Its last values carry over, by their columns' names."""
        stream, columns = self.streams[row], self.feeds[feed].columns
        stream["feed"] = feed
        if columns != old_columns:
            place = int(stream["last_values"])
            known = (
                dict(zip(old_columns, self.last_values[place], strict=True)) if old_columns else {}
            )
            self.last_values.remove(place)
            stream["last_values"] = self.last_values.add(
                np.array([known.get(c, np.nan) for c in columns])
            )

    def run(self, row: int, model: int, memory: Memory | None = None) -> None:
        """Have a stream run a model, from the given memory or else from its beginning."""
        stream = self.streams[row]
        if model == NONE:
            self._set(row, NONE, NONE, None)
            return
        feed = int(stream["feed"])
        if memory is None:
            memory = self.feeds[feed].with_room(self.models.first_memory(model))
        self._check(feed, model, len(memory))
        self._set(row, model, self.models.place(model), memory)

    def chill(self, row: int, model: int, belief: Belief | None = None) -> None:
        """Have a stream run a model, from a memory that is yet to be rebuilt."""
        self._set(row, model, NONE, None if belief is None else new_memory(belief))
        self.cold.add(row)

    def distrust(self, row: int) -> None:
        """After a fault: have a stream's memory rebuilt before it is next used."""
        if (model := int(self.streams[row]["model"])) != NONE:
            self.chill(row, model, self.belief(row))
        self.mark_open_alerts()

    def belief(self, row: int) -> Belief | None:
        """A copy; None if the stream has none that is sound."""
        stream = self.streams[row]
        if stream["memory"] == NONE:
            return None
        states = len(self.models.stored[int(stream["model"])].states)
        belief = self.memories[int(stream["memory"])][BELIEF_START : BELIEF_START + states].copy()
        sound = len(belief) == states and (belief >= 0).all() and abs(belief.sum() - 1) < 1e-6
        return belief if sound else None

    def _make_room(self, feed: int, model: int) -> None:
        """For the results of a feed's streams under a packed model, and for working them out."""
        row = self.feed_rows[feed]
        size = self.feeds[feed].result_size(self.models.stored[model])
        row["result_size"] = max(row["result_size"], size)
        states = len(self.models.stored[model].states)
        row["cost"] = max(row["cost"], observation_cost(self.feeds[feed], states))
        needed = predictor_header(self.models.arena[self.models.places[model]]).work_size
        if needed > self._work.shape[1]:
            self._work = predictor_work(needed)

    def make_room_for_all(self) -> None:
        """Once the feeds' rows are new."""
        warm = self.streams[["feed", "model"]][self.streams["packed"] != NONE]
        for feed, model in set(warm.tolist()):
            self._make_room(feed, model)

    def mark_open_alerts(self) -> None:
        """Tell the kernel what the book holds."""
        self.streams["open"] = self.streams["at_fault"] = 0
        for (name, kind), alert in self.alerts.open.items():
            if (row := self.rows.get(name)) is not None:
                bit = 1 << KINDS.index(kind) if kind in KINDS else ANY_RULE
                self.streams["open"][row] |= bit & ~ANY_RULE
                if any(note.alert == alert.id for note in self.notes.get(row, ())):
                    self.streams["at_fault"][row] |= bit

    def set_notes(self, notes: Mapping[int, list[Note]]) -> None:
        """Replace some streams' notes, and tell the kernel."""
        self.notes |= notes
        precedents: list[Precedent] = []
        for row, own in list(self.notes.items()):
            first = len(precedents)
            precedents += [one for note in own for one in note.precedents]
            self.streams["precedents"][row] = first, len(precedents)
            if not own:
                del self.notes[row]
        self.precedents = np.array(precedents, PRECEDENT)
        self.mark_open_alerts()

    def end_faults(self, alerts: Iterable[Alert]) -> None:
        """Once alerts have resolved, what follows is learned again."""
        for alert in alerts if self.notes else ():
            row = self.rows.get(alert.stream, NONE)
            for note in self.notes.get(row, ()) if alert.outcome else ():
                if note.alert == alert.id:
                    ended = structs.replace(note, end=min(note.end, alert.ts - 1))
                    self.notes[row] = [ended if one is note else one for one in self.notes[row]]
                    self.streams["at_fault"][row] &= ~(ANY_RULE * (alert.kind not in KINDS))

    def forecaster(self, row: int) -> Forecaster | None:
        """Of a stream that is not cold, over its blocks; None if it has no model."""
        stream = self.streams[row]
        if stream["model"] == NONE:
            return None
        return Forecaster(
            self.names[row],
            self.feeds[stream["feed"]],
            self.models.stored[int(stream["model"])].states,
            int(stream["count"]),
            int(stream["clock"]),
            self.models.arena[int(stream["packed"])],
            self.memories[int(stream["memory"])],
            self.last_values[int(stream["last_values"])],
        )

    def watched(self, row: int) -> Watched:
        """A stream that is not cold, as its rules see it."""
        stream = self.streams[row]
        last_values = self.last_values[int(stream["last_values"])]
        return Watched(
            self.names[row], self.feeds[stream["feed"]], stream, last_values, self.forecaster(row)
        )

    def _check(self, feed: int, model: int, size: int) -> None:
        """Kernels check no bounds, so here is the last chance to keep them within their blocks."""
        if self._checked == (feed, model, size):  # as for each new stream of a shared model
            return
        own, packed = self.feeds[feed], self.models.arena[self.models.place(model)]
        header = predictor_header(packed)
        fits = header.features == own.dimensions and header.columns <= len(own.modelled)
        if not fits or size != memory_size(packed) * own.copies:
            raise ValueError("the model, or its memory, is not of the feed's shape")
        self._make_room(feed, model)
        self._checked = feed, model, size

    def _set(self, row: int, model: int, packed: int, memory: Memory | None) -> None:
        stream = self.streams[row]
        self.models.use(stream, model)
        self.memories.remove(int(stream["memory"]))
        stream["packed"] = packed
        stream["memory"] = NONE if memory is None else self.memories.add(memory)
        self.cold.discard(row)
        if model != NONE:
            stream["symbolic"] = bool(self.models.stored[model].symbols)
            stream["numeric"] = not stream["symbolic"]
