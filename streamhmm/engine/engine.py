"""The engine. The worker, the file commands and crash recovery all drive this one class."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts import timers
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.rules import check_rules
from streamhmm.engine.alerts.wording import announce
from streamhmm.engine.control import corrections, effects
from streamhmm.engine.entries import (
    Entry,
    Expired,
    Noted,
    Observed,
    Refitted,
    Renamed,
    Reset,
    Resumed,
    Ticked,
)
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations, Past
from streamhmm.engine.learning import schedule
from streamhmm.engine.learning.swapping import abandon, swap
from streamhmm.engine.learning.timeline import as_lived
from streamhmm.engine.results import Results
from streamhmm.engine.state.history import Archive, History, Recent, behind_lates
from streamhmm.engine.state.notes import exclusions, flagged
from streamhmm.engine.state.rows import NEVER, NONE
from streamhmm.engine.state.tables import Tables
from streamhmm.engine.step.advance import (
    ALERT,
    LOOK_AHEAD,
    OBSERVE,
    REPORT,
    STOP_AT_REFIT,
    Inputs,
    Outputs,
    advance,
    measure,
)
from streamhmm.engine.step.replay import Replay
from streamhmm.engine.step.slices import slice_size
from streamhmm.engine.stream_view import StreamView
from streamhmm.hmm.kernels.compiling import Floats, Ints

# Told of an exception, and of the stream that it cost its memory; None if it cost an entry.
OnFault = Callable[[str | None, Exception], None]


def _raise(_: str | None, error: Exception) -> None:
    raise error


class Engine:
    """Many streams, whose results depend only on the entries applied and never on their batching.

    Change it with `apply`, and read it with `stream`. A fault is raised, unless `on_fault` is set:
    it is then confined to its stream or its entry.
    """

    def __init__(self, tables: Tables, archive: Archive | None = None) -> None:
        self.tables = tables
        self.history = History(archive)
        self.on_fault: OnFault = _raise

    # Reading

    @property
    def feeds(self) -> list[Feed]:
        return self.tables.feeds

    @property
    def names(self) -> Sequence[str]:
        """By the row that batches and results know a stream by; empty where there is none."""
        return self.tables.names

    @property
    def streams(self) -> Collection[str]:
        return self.tables.rows.keys()

    @property
    def symbols(self) -> Mapping[float, str]:
        """Their spellings, by the readings that stand for them."""
        return self.tables.symbols.spellings

    @property
    def open_alerts(self) -> Collection[Alert]:
        return self.tables.alerts.open.values()

    @property
    def observations(self) -> int:
        return int(self.tables.feed_rows["count"].sum())

    def heard_among(self, start: int = 0, end: int | None = None, before: int = NEVER) -> Ints:
        """Those of some rows whose streams are live, and were last heard from before a time."""
        streams = self.tables.streams[start:end]
        live = (streams["count"] > 0) & (streams["feed"] != NONE)
        return start + np.flatnonzero(live & (streams["heard"] < before))

    def slice_size(self, rows: Ints) -> int:
        """How many of some observations, given by their streams, take no more than a moment."""
        return slice_size(self.tables.streams, self.tables.feed_rows, rows)

    def idle_since(self, moment: int) -> list[int]:
        """The rows of the streams, dormant ones too, that have not been heard from since then."""
        streams = self.tables.streams
        return list(np.flatnonzero((streams["heard"] < moment) & (streams["count"] > 0)).tolist())

    def version_keys(self, rows: Iterable[int]) -> list[str]:
        """What those streams' own models are stored under. A shared one outlives its streams."""
        feeds = ((row, self.tables.streams[row]["feed"]) for row in rows)
        return [self.tables.key(row) for row, f in feeds if f == NONE or not self.feeds[f].shared]

    def stream(self, name: str) -> StreamView:
        """Raises KeyError unless the name is among `streams`."""
        return StreamView(self, self.tables.rows[name])

    def latest(self, rows: Ints, look_ahead: bool = True) -> Results:
        """Each stream's newest result, with its belief and forecast as they are now."""
        width, _ = measure(self.tables.streams, self.tables.feed_rows, rows)
        batch = Observations.empty(width, len(rows))
        batch.stream = rows
        return self._run(batch, REPORT | LOOK_AHEAD * look_ahead, NO_TIME)

    def past(self, row: int, limit: int = NEVER, since: int = NO_TIME) -> Past:
        """A stream's last observations, oldest first."""
        return self.held(row, limit, since).whole(self.history.archive)

    def recent(self, row: int, limit: int) -> Recent:
        """Those that a model may read: none from before a reset."""
        stream = self.tables.streams[row]
        return self.held(row, min(limit, int(stream["count"] - stream["origin"])))

    def window(self, row: int, count: int) -> Recent:
        """Like `recent`, for `Recent.newest` to read that many from."""
        stream = self.tables.streams[row]
        held = behind_lates(lambda limit: self.recent(row, limit).held, count)
        return replace(
            self.recent(row, 0), held=held, limit=int(stream["count"] - stream["origin"])
        )

    def held(self, row: int, limit: int, since: int = NO_TIME) -> Recent:
        """Like `past`, short of reading the archive."""
        stream, notes = self.tables.streams[row], self.tables.notes.get(row, ())
        columns = self.feeds[stream["feed"]].columns
        held = self.history.tail(row, len(columns), limit, since)
        key, count = self.tables.key(row), int(stream["count"])
        return Recent(held, key, columns, count, limit, since, notes)

    def more_will_fall_silent(self, quiet_at: int, by: int) -> bool:
        return timers.more_will_fall_silent(self.tables, quiet_at, by)

    # Changing

    def apply(self, entry: Entry, now: int, report: bool = True) -> Results:
        """Fold one entry into the tables. A tick's results are of the streams that it corrected."""
        if isinstance(entry, Observed):
            return self.step(self.introduce(entry), now, report, alert=not entry.quiet)
        results = self.latest(np.empty(0, np.int64))
        if isinstance(entry, Refitted):
            swap(self.tables, entry)
            corrections.after_refit(self.tables, entry)
        elif isinstance(entry, Ticked):
            results = self._correct(now)
            results.alerts += timers.tick(self.tables, now)
        elif isinstance(entry, Resumed):
            timers.resume(self.tables, now)
        elif isinstance(entry, Noted):
            results.alerts = effects.note(self.tables, entry, now)
        elif isinstance(entry, Reset):
            results.alerts = effects.reset(self.tables, entry, now)
            self.join(entry.stream)
        elif isinstance(entry, Renamed):
            if not effects.rename(self.tables, entry):
                self.join(entry.stream)
        else:
            results.alerts = self._expire(entry, now)
        self.tables.end_faults(results.alerts)
        return results

    def set_aside(self, entry: Entry | None) -> None:
        """Carry on after `apply` has raised, perhaps halfway."""
        self.tables.mark_open_alerts()
        if isinstance(entry, Refitted):
            abandon(self.tables, entry)

    def introduce(self, entry: Observed) -> Observations:
        """Take in an entry's new streams and symbols, and return its observations for `step`."""
        tables = self.tables
        for row, name, feed in entry.joined:
            tables.admit(row, name, feed)
            with self._confined(row):
                self.join(row)
        for row, key, spelling in entry.symbols:
            if row != NONE:
                tables.streams["symbols"][row] += key not in self.symbols
            tables.symbols.add(row, key, spelling)
        tables.gatherings |= entry.gatherings
        for row in entry.turned_symbolic:
            tables.streams[row]["symbolic"] = True
            tables.streams[row]["numeric"] = False
        batch = Observations.from_bytes(entry.observations, entry.width)
        if not self._can_take(batch.stream, entry.width):
            self.on_fault(None, ValueError("some observations are of no stream, or lack columns"))
            rows = np.unique(batch.stream)
            sound = [row for row in rows if self._can_take(np.array([row]), entry.width)]
            batch = batch[np.isin(batch.stream, sound)]
        if entry.quiet:  # they pass by alerts, and perhaps come before any model
            tables.streams["imported"][batch.stream] = True
            tables.streams["amended"][batch.stream] = tables.streams["count"][batch.stream] + 1
        return batch

    def step(
        self,
        batch: Observations,
        now: int,
        report: bool = True,
        stop_at_refit: bool = False,
        alert: bool = True,
    ) -> Results:
        """Predict, then update, for each observation.

        Without `report`, the results lack beliefs and forecasts; `latest` can give the newest.
        """
        if notes := self.tables.notes:
            for row in notes.keys() & set(batch.stream.tolist()):
                own = batch.stream == row
                batch.flags[own] = flagged(batch.flags[own], batch.ts[own], exclusions(notes[row]))
        mode = OBSERVE | REPORT * report | STOP_AT_REFIT * stop_at_refit | ALERT * alert
        return self._run(batch, mode | LOOK_AHEAD * (report or alert), now)

    def join(self, row: int) -> None:
        """Start a stream on its feed's model, or on learning its own."""
        stream = self.tables.streams[row]
        stream["fitted"] = stream["origin"]
        stream["stale"] = stream["count"] > stream["origin"]
        self.tables.run(row, NONE)
        schedule.plan(stream, None, NO_TIME)
        if self.feeds[stream["feed"]].shared:
            stream["due"] = NEVER
            self.tables.run(row, int(self.tables.feed_rows["model"][stream["feed"]]))

    def warm(self, rows: Iterable[int]) -> None:
        """Rebuild any of these that are cold. It is done anyway wherever it is needed."""
        for row in sorted(self.tables.cold.intersection(rows)):
            try:
                self.tables.run(row, int(self.tables.streams[row]["model"]), self._rebuilt(row))
            except Exception as error:
                self.on_fault(self.names[row], error)
                self.join(row)

    def _rebuilt(self, row: int) -> Floats:
        """A stream's memory, by the way that it came: what was last put in order, then the rest."""
        stream = self.tables.streams[row]
        feed, fitted = self.feeds[stream["feed"]], int(stream["fitted"])
        replay = Replay(feed, self.tables.models.predictor(int(stream["model"])))
        try:
            count = feed.window + int(stream["count"]) - fitted
            past = behind_lates(partial(self._read, row), count)
            ordered = past.seq <= max(fitted, stream["corrected"])
            replay.follow(as_lived(past[ordered], int(stream["clock"]))[-count:])
            replay.follow(past[~ordered])
        except OSError as error:  # the model and the belief are worth keeping without it
            self.on_fault(self.names[row], error)
        if (belief := self.tables.belief(row)) is not None:
            replay.believe(belief)
        if not stream["label"]:  # it was stored before stays were
            replay.copy_stay_to(stream)
        return replay.memory

    def _correct(self, now: int) -> Results:
        rows, alerts = corrections.chosen(self.tables), []
        for row in rows:
            with self._confined(row):
                alerts += corrections.correct(self.tables, row, partial(self._read, row), now)
        results = self.latest(np.array(rows, np.int64))
        results.alerts = alerts
        return results

    def _read(self, row: int, limit: int) -> Past:
        return self.recent(row, limit).whole(self.history.archive)

    def _can_take(self, rows: Ints, width: int) -> bool:
        return 0 < measure(self.tables.streams, self.tables.feed_rows, rows)[0] <= width

    def _run(self, batch: Observations, mode: int, now: int) -> Results:
        tables = self.tables
        if tables.cold:
            self.warm(batch.stream.tolist())
        width, result_size = measure(tables.streams, tables.feed_rows, batch.stream)
        if not 0 < width <= batch.values.shape[1]:
            raise ValueError("the observations do not have their feeds' columns")
        out = Outputs.empty(len(batch), result_size if mode & REPORT else 0)
        results = Results(
            out.results,
            batch.values,
            out.numbers,
            tables.names,
            tables.feeds,
            tables.models.stored,
            self.symbols,
        )
        arrays, inputs = tables.arrays, Inputs(*batch.columns)
        done, faulty = 0, set[int]()
        while done < len(batch) and not results.refit_due:
            start = done
            done, results.refit_due = advance(arrays, inputs, out, start, mode, now)
            eventful = out.incidents["opened"][start:done] | out.incidents["resolved"][start:done]
            for i in (start + np.flatnonzero(eventful)).tolist():
                with self._confined(int(batch.stream[i]), faulty):
                    results.alerts += announce(tables.alerts, results, i, out.incidents[i])
            if mode & LOOK_AHEAD and tables.feeds[out.results[done - 1]["feed"]].looks_ahead:
                with self._confined(int(batch.stream[done - 1]), faulty):
                    self._look_ahead(results, done - 1, mode, now)
        results.cut_to(done)
        tables.end_faults(results.alerts)
        if mode & OBSERVE:
            self.history.logs[-1].append(results, batch.flags, tables.feed_rows)
            for row in faulty:
                tables.distrust(row)
        return results

    @contextmanager
    def _confined(self, row: int, faulty: set[int] | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.on_fault(self.names[row], error)
            if faulty is not None:
                faulty.add(row)

    def _look_ahead(self, results: Results, i: int, mode: int, now: int) -> None:
        result = results.rows[i]
        watched = self.tables.watched(int(result["stream"]))
        if mode & ALERT and not (result["late"] or watched.row["excluded"]):
            alerts = check_rules(self.tables.alerts, watched, int(result["ts"]), now)
            self.tables.end_faults(alerts)
            results.alerts += alerts
            if any(alert.status == "firing" for alert in alerts):
                result["alert"] = self.tables.latest[result["stream"]]["alert"] = True
        wanted, forecaster = watched.feed.settings.forecast, watched.forecaster
        if (
            mode & REPORT
            and forecaster
            and (wanted.steps, wanted.above, wanted.below) != (1, None, None)
        ):
            results.ahead[i] = forecaster.outlook(wanted.steps)

    def _expire(self, entry: Expired, now: int) -> list[Alert]:
        tables = self.tables
        ended = {tables.names[row]: int(tables.streams[row]["count"]) for row in entry.streams}
        alerts = tables.alerts.close_all(ended, now, "Deleted" if entry.deleted else "Expired")
        for row in entry.streams:
            self.history.forget(row, tables.key(row))
            tables.remove_stream(row)
        return alerts
