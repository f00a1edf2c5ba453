"""Taking a copy of each result as it is published, and handing the copies to checkpoints."""

from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from streamhmm.engine.engine import Engine
from streamhmm.engine.results import Outlook, Results
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.published.legend import sides
from streamhmm.service.published.log import Log
from streamhmm.service.published.stream import PublishedStream
from streamhmm.storage.published import ROWS, Additions, Kind

_COPIED = [name for name in ROWS["results"].names or () if name != "issued"]


class Policy(msgspec.Struct, frozen=True):
    """What is kept. A checkpoint holds it, so that whoever replays the journal keeps the same.

    The default is that of a store from before anything was: its replay is not what was published.
    """

    results: int = 0  # of each stream's last readings
    forecasts: int = 0
    each: bool = True  # every reading has a result, and not only the newest of its batch

    @property
    def keeps(self) -> bool:
        return bool(self.results or self.forecasts)


class Recorder:
    """It is fed from the journal like the engine, so a kill loses nothing of it."""

    def __init__(self) -> None:
        self.policy = Policy()
        self._logs = [Log(kind) for kind in ROWS]
        self._leaving: list[Log] = []  # on their way to the archive

    @property
    def fresh_bytes(self) -> int:
        """Since a checkpoint last began."""
        return sum(log.bytes for log in self._logs)

    @property
    def unsaved_bytes(self) -> int:
        return self.fresh_bytes + sum(log.bytes for log in self._leaving)

    def note(self, results: Results, now: int) -> None:
        if self.policy.results:
            rows = np.empty(len(results), ROWS["results"])
            rows["issued"] = now
            for name in _COPIED:
                rows[name] = results.rows[name]
            self._logs[0].append(results, results.rows, rows, results.numbers)
        for i, outlook in results.ahead.items() if self.policy.forecasts else ():
            if not results.rows[i]["late"]:  # or it repeats the newest reading's
                self._note_outlook(results, i, outlook, now)

    def forget(self, streams: list[int]) -> None:
        for log in (*self._leaving, *self._logs):
            log.forget(streams)

    def stream(self, engine: Engine, name: str, readings: int) -> PublishedStream:
        row = engine.tables.rows[name]
        key = engine.tables.key(row)
        return PublishedStream(
            # Until the next checkpoint, the archive has a forgotten stream's rows under this key.
            None if key in engine.history.expired else key,
            engine.held(row, readings),
            [(log.kind, log.of(row)) for log in (*self._leaving, *self._logs)],
        )

    def begin_checkpoint(self) -> Callable[[Callable[[int], str], Ints], Iterator[Additions]]:
        """Returns the slow part, which takes the streams' keys and their newest `seq`."""
        self._leaving += [log for log in self._logs if log.size]
        self._logs = [Log(kind) for kind in ROWS]
        logs = list(self._leaving)
        most: dict[Kind, int] = {"results": self.policy.results, "forecasts": self.policy.forecasts}

        def additions(key_of: Callable[[int], str], newest: Ints) -> Iterator[Additions]:
            for log in logs:
                outdated, streams = newest - most[log.kind], log.streams()
                full = streams[outdated[streams] > 0].tolist()
                yield Additions(
                    log.kind,
                    ((key_of(row), last, chunk) for row, last, chunk in log.after(outdated)),
                    zip(map(key_of, full), outdated[full].tolist(), strict=True),
                )
            yield from (Additions(kind, (), None) for kind in ROWS if not most[kind])

        return additions

    def end_checkpoint(self) -> None:
        self._leaving.clear()

    def _note_outlook(self, results: Results, i: int, outlook: Outlook, now: int) -> None:
        source, steps = results.rows[i], len(outlook.times)
        feed, model = results.feeds[source["feed"]], results.models[source["model"]]
        rows = np.empty(steps, ROWS["forecasts"])
        rows["seq"] = source["seq"]
        rows["ts"] = source["ts"]
        rows["issued"] = now
        rows["target"] = outlook.times
        rows["horizon"] = np.arange(1, steps + 1)
        forecast = np.array(outlook.numbers)[:, : feed.result_size(model) - len(model.states)]
        numbers = np.column_stack([forecast, *(outlook.passing[side] for side in sides(feed))])
        self._logs[1].append(results, results.rows[i : i + 1], rows, numbers)
