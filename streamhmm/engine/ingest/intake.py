"""Deciding which readings become observations, before anything is journalled or changed."""

from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Observed
from streamhmm.engine.ingest.joining import gather
from streamhmm.engine.ingest.observations import (
    BELATED,
    STAMPED,
    SYMBOL_FLOOR,
    Observations,
    Readings,
)
from streamhmm.engine.ingest.repeats import Repeats
from streamhmm.engine.settings import Limits
from streamhmm.engine.state.rows import NONE
from streamhmm.hmm.kernels.compiling import Flags, Ints

WORDS_TO_BELIEVE = 20  # in a row, before a stream that learns is no longer taken for numeric


@dataclass
class Refusal:
    row: int  # among the readings
    code: str
    reason: str


@dataclass
class Admission:
    entry: Observed
    kept: Flags  # for each reading
    repeats: int = 0
    refusals: list[Refusal] = field(default_factory=list)

    def refuse(self, row: int, code: str, reason: str) -> None:
        self.kept[row] = False
        self.refusals.append(Refusal(row, code, reason))


class Intake:
    """It finds each reading's stream, and refuses repeats and whatever is past a limit."""

    def __init__(self, engine: Engine, limits: Limits) -> None:
        self._tables = engine.tables
        self._limits = limits
        self._words: dict[int, tuple[int, int]] = {}  # stream: its `seq` then, and words since
        self._repeats = Repeats(engine)
        self._any_joins = any(feed.settings.join for feed in engine.feeds)

    def join(self, readings: Readings, now: int | Ints) -> Readings:
        """Make vectors of joined feeds' readings. Call it before `admit`, on live readings."""
        tables = self._tables
        if not (
            self._any_joins and any(tables.feeds[feed].settings.join for feed in readings.feeds)
        ):
            return readings
        readings, gatherings = gather(readings, now, tables.feeds, tables.gatherings)
        room = self._limits.streams - len(tables.gatherings)
        new = [name for name in gatherings if name not in tables.gatherings][max(room, 0) :]
        readings.gatherings = {name: own for name, own in gatherings.items() if name not in new}
        return readings

    def admit(
        self,
        readings: Readings,
        now: int | Ints,
        is_past: bool = False,
        resent: bool | Flags = False,
    ) -> Admission:
        """`now` is the time of readings that have none of their own: one for all, or one each.

        A broker may have `resent` some behind newer ones.
        """
        admission = Admission(
            Observed(b"", readings.values.shape[1], gatherings=readings.gatherings, quiet=is_past),
            np.ones(len(readings.ts), dtype=np.bool_),
        )
        if readings.symbols:
            self._refuse_words_to_numeric_feeds(readings, admission)
        stamped = readings.ts != NO_TIME
        batch = Observations(
            self._find_streams(readings, admission),
            np.where(stamped, readings.ts, now),
            (stamped * (STAMPED | BELATED * (is_past | resent))).astype(np.uint8),
            readings.values,
        )
        if readings.symbols:
            self._check_symbols(batch, readings, admission)
        joining = {row: feed for row, _, feed in admission.entry.joined}
        admission.repeats = self._repeats.drop(batch, admission.kept, joining)
        whole = not admission.repeats and not admission.refusals
        admission.entry.observations = (batch if whole else batch[admission.kept]).to_bytes()
        return admission

    def _refuse_words_to_numeric_feeds(self, readings: Readings, admission: Admission) -> None:
        """Before streams are found, so that none is made for a topic that sends nothing else."""
        numeric = [
            feed for feed in set(readings.feeds) if self._tables.feeds[feed].symbolic is False
        ]
        if numeric:
            values, wanted = readings.values[:, 0], np.isin(readings.feeds, numeric)
            for row in np.flatnonzero((values >= SYMBOL_FLOOR) & wanted[readings.source]).tolist():
                admission.refuse(row, *_not_a_number(readings.symbols[values[row]]))

    def _find_streams(self, readings: Readings, admission: Admission) -> Ints:
        """Each reading's stream, with rows set aside for new ones."""
        tables, limit = self._tables, self._limits.streams
        rows = np.array([tables.rows.get(name, NONE) for name in readings.names], dtype=np.int64)
        if (
            len(rows)
            and rows.min() != NONE
            and (tables.streams["feed"][rows] == readings.feeds).all()
        ):
            return rows[readings.source]
        joined: dict[str, tuple[int, int]] = {}
        refused: dict[int, tuple[str, str]] = {}
        new, unused = 0, chain(tables.vacant, count(len(tables.names)))
        for i in np.unique(readings.source[admission.kept]).tolist():
            name, feed, row = readings.names[i], readings.feeds[i], int(rows[i])
            if name in joined:
                row, owner = joined[name]
            elif row != NONE:
                owner = tables.streams["feed"][row]
            elif len(tables.rows) + new >= limit:
                refused[i] = (
                    "too_many_streams",
                    f"there are {limit} streams already (limits.streams)",
                )
                continue
            else:
                new += 1
                row = next(unused)
                joined[name] = row, (owner := feed)
            rows[i] = row
            if owner != feed:
                refused[i] = "name_taken", f"another feed has a stream {name!r}; give one a `name`"
        admission.entry.joined = [(row, name, feed) for name, (row, feed) in joined.items()]
        tables.reserve(len(tables.names) + new)
        unwanted = admission.kept & np.isin(readings.source, list(refused))
        for reading in np.flatnonzero(unwanted).tolist():
            admission.refuse(reading, *refused[readings.source[reading]])
        return rows[readings.source]

    def _check_symbols(self, batch: Observations, readings: Readings, admission: Admission) -> None:
        """Refuse words sent to a numeric stream, and a stream's symbols past the limit."""
        tables, entry, values = self._tables, admission.entry, batch.values[:, 0]
        words = admission.kept & (values >= SYMBOL_FLOOR)
        wordy = np.unique(batch.stream[words])
        pairs = set(zip(batch.stream[words].tolist(), values[words].tolist(), strict=True))
        unlisted = {pair for pair in pairs if not tables.symbols.has(*pair)}
        if not unlisted and tables.streams["symbolic"][wordy].all():
            return
        kinds = {s: self._kind(s) for s in wordy.tolist()}
        introduced = {s: int(tables.streams["symbols"][s]) for s in kinds}
        new: set[float] = set()
        rows = np.flatnonzero(admission.kept & np.isin(batch.stream, wordy) & ~np.isnan(values))
        for row, stream, value in zip(
            rows.tolist(), batch.stream[rows].tolist(), values[rows].tolist(), strict=True
        ):
            if value < SYMBOL_FLOOR:
                kinds[stream] = kinds[stream] or "numeric"
                self._words.pop(stream, None)
                continue
            word, feed = readings.symbols[value], tables.feeds[readings.feeds[readings.source[row]]]
            doubted = feed.symbolic is None and kinds[stream] == "numeric"
            if doubted and self._words_in_a_row(stream) < WORDS_TO_BELIEVE:
                admission.refuse(row, *_not_a_number(word))
                continue
            if value not in tables.symbols.spellings and value not in new:
                if introduced[stream] >= self._limits.symbols:
                    reason = (
                        f"the stream has {self._limits.symbols} symbols already (limits.symbols)"
                    )
                    admission.refuse(row, "too_many_symbols", reason)
                    continue
                new.add(value)
                introduced[stream] += 1
            if (stream, value) in unlisted:
                unlisted.remove((stream, value))
                entry.symbols.append((stream, value, word))
            if kinds[stream] != "symbolic":
                kinds[stream] = "symbolic"
                entry.turned_symbolic.append(stream)

    def _kind(self, stream: int) -> str:
        row = self._tables.streams[stream]
        return "symbolic" if row["symbolic"] else "numeric" if row["numeric"] else ""

    def _words_in_a_row(self, stream: int) -> int:
        seq = int(self._tables.streams["count"][stream])
        seq_then, words = self._words.get(stream, (seq, 0))
        self._words[stream] = seq, words + 1 if seq_then == seq else 1
        return self._words[stream][1]


def _not_a_number(word: str) -> tuple[str, str]:
    return "not_a_number", f"expected a number, not {word!r}"
