"""Published rows of one kind, in memory until a checkpoint has them."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np

from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.results import Results
from streamhmm.engine.state.rows import NONE, Rows, grown
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.service.published.legend import Legend
from streamhmm.storage.published import ROWS, Chunk, Kind

CHUNK_READINGS: dict[Kind, int] = {"results": 1024, "forecasts": 64}  # dropped together
_OWNER = ("stream", "feed", "model")


class Log:
    """In order of publication. It only grows, so another thread may read up to an earlier size."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.size = 0
        self._used = 0  # of the numbers
        self._rows = np.empty(0, f"V{ROWS[kind].itemsize}")  # opaque, which numpy copies faster
        self._owners = np.empty((0, len(_OWNER)), np.int32)
        self._starts = np.empty(0, np.int64)  # of each row's numbers
        self._numbers = np.empty(0)
        self._feeds: Sequence[Feed] = ()
        self._models: dict[int, StoredModel | None] = {}  # the engine drops those it replaces

    @property
    def bytes(self) -> int:
        return self.size * (self._rows.itemsize + 20) + 8 * self._used

    def append(self, results: Results, sources: Rows, rows: Rows, numbers: Floats) -> None:
        """`sources` are, for each row, the one among `results` that it comes from."""
        new, used = slice(self.size, self.size + len(rows)), self._used + numbers.size
        self._rows = grown(self._rows, new.stop)
        self._owners = grown(self._owners, new.stop)
        self._starts = grown(self._starts, new.stop)
        self._numbers = grown(self._numbers, used)
        self._rows[new] = rows.view(self._rows.dtype)
        for column, name in enumerate(_OWNER):
            self._owners[new, column] = sources[name]
        self._starts[new] = self._used + numbers.shape[1] * np.arange(len(rows))
        self._numbers[self._used : used] = numbers.ravel()
        self._feeds = results.feeds
        for number in set(sources["model"].tolist()).difference(self._models):
            self._models[number] = results.models.get(number)
        self.size, self._used = new.stop, used

    def forget(self, streams: list[int]) -> None:
        own = self._owners[: self.size, 0]
        own[np.isin(own, streams)] = NONE

    def streams(self) -> Ints:
        own = self._owners[: self.size, 0]
        return np.flatnonzero(np.bincount(own[own != NONE]))

    def of(self, stream: int) -> Callable[[], list[Chunk]]:
        """Notes which rows are one stream's now, and returns the slow part."""
        chosen = np.flatnonzero(self._owners[: self.size, 0] == stream)
        return lambda: [chunk for _, _, chunk in self._chunks(chosen)]

    def after(self, outdated: Ints) -> Iterator[tuple[int, int, Chunk]]:
        """Every stream's chunks, without the rows up to its `seq` in `outdated`."""
        streams = self._owners[: self.size, 0]
        seq = self._rows[: self.size].view(ROWS[self.kind])["seq"]
        wanted = np.flatnonzero((streams != NONE) & (seq > outdated[streams]))
        return self._chunks(wanted[np.argsort(streams[wanted], kind="stable")])

    def _chunks(self, chosen: Ints) -> Iterator[tuple[int, int, Chunk]]:
        """Each with its stream and last `seq`. The rows of a stream must be together."""
        if not len(chosen):
            return
        rows, owners, starts = (
            self._rows.take(chosen),
            self._owners.take(chosen, 0),
            self._starts[chosen],
        )
        seq = rows.view(ROWS[self.kind])["seq"]
        cuts = np.diff(owners, axis=0).any(axis=1) | (
            np.diff(seq // CHUNK_READINGS[self.kind]) != 0
        )
        lasts = np.r_[np.flatnonzero(cuts), len(rows) - 1]
        legends: dict[tuple[int, int], tuple[bytes, Floats]] = {}
        first = 0
        for end, last_seq, (stream, feed, model) in zip(
            (lasts + 1).tolist(), seq[lasts].tolist(), owners[lasts].tolist(), strict=True
        ):
            if (feed, model) not in legends:
                legend = Legend.of(self.kind, self._feeds[feed], self._models[model])
                legends[feed, model] = msgspec.json.encode(legend), self._windows(legend.width)
            text, windows = legends[feed, model]
            numbers = windows[starts[first:end]]
            yield stream, last_seq, Chunk(text, rows[first:end].tobytes(), numbers.tobytes())
            first = end

    def _windows(self, width: int) -> Floats:
        """The `width` numbers from each place on: a `sliding_window_view` without its checks."""
        numbers = self._numbers
        return np.ndarray((len(numbers) - width + 1, width), np.float64, numbers, strides=(8, 8))
