"""The engine. The worker, `streamhmm filter` and crash recovery all drive this one class."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts import timers
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.rules import check_rules
from streamhmm.engine.alerts.wording import announce
from streamhmm.engine.entries import Entry, Expired, Observed, Refitted, Resumed, Ticked
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning import schedule
from streamhmm.engine.results import Results
from streamhmm.engine.state.history import Archive, History, with_archived
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import INCIDENT, NEVER, RESULT, TOO_LATE
from streamhmm.engine.step import outlook
from streamhmm.engine.step.advance import ALERT, LOOK_AHEAD, OBSERVE, REPORT, STOP_AT_REFIT
from streamhmm.hmm.kernels.compiling import Ints


class Engine:
    """Its results depend only on the entries it is given, never on how they were batched."""

    def __init__(self, state: State, archive: Archive | None = None) -> None:
        self.state = state
        self.history = History(state.width, archive)
        self.expired: list[str] = []  # streams whose history the archive has yet to drop

    def apply(self, entry: Entry, now: int, report: bool = True) -> Results:
        """Fold one entry into the state."""
        if isinstance(entry, Observed):
            return self.step(self.introduce(entry), now, report, alert=not entry.quiet)
        results = self.current(np.empty(0, dtype=np.int64))
        if isinstance(entry, Refitted):
            self._swap(entry)
        elif isinstance(entry, Ticked):
            results.alerts = timers.tick(self.state, now)
        elif isinstance(entry, Resumed):
            timers.resume(self.state, now)
        else:
            results.alerts = self._expire(entry, now)
        return results

    def introduce(self, entry: Observed) -> Observations:
        """Take in an entry's new streams and symbols, and return its observations for `step`."""
        state = self.state
        for row, name, feed in entry.joined:
            if name not in state.rows:
                state.add_stream(row, name)
            self.join(row, feed)
        for row, key, spelling in entry.symbols:
            state.symbols[key] = spelling
            state.streams["symbols"][row] += 1
        for row in entry.turned_symbolic:
            state.streams[row]["symbolic"], state.streams[row]["numeric"] = True, False
        return Observations.from_bytes(entry.observations, state.width)

    def step(
        self,
        batch: Observations,
        now: int,
        report: bool = True,
        stop_at_refit: bool = False,
        alert: bool = True,
    ) -> Results:
        """Predict, then update, for each observation.

        Without `report`, the results lack beliefs and forecasts; `current` can give the newest.
        """
        mode = OBSERVE | REPORT * report | STOP_AT_REFIT * stop_at_refit | ALERT * alert
        results = self._run(batch, mode | LOOK_AHEAD, now)
        taken = batch if len(results) == len(batch) else batch[: len(results)]
        self.history.logs[-1].append(taken, results.rows, len(self.state.names))
        return results

    def current(self, streams: Ints, look_ahead: bool = True) -> Results:
        """Each stream's newest result, with its belief and forecast as they are now."""
        batch = Observations.empty(0, len(streams))
        batch.key, batch.values = streams, self.state.latest_values[streams]
        return self._run(batch, REPORT | LOOK_AHEAD * look_ahead, NO_TIME)

    def past(self, row: int, limit: int = NEVER, since: int = NO_TIME) -> Observations:
        """A stream's last observations, oldest first."""
        stream, name = self.state.streams[row], self.state.names[row]
        columns = self.state.feeds[stream["feed"]].columns
        recent = self.history.recent(row, len(columns), limit, since)
        archive, count = self.history.archive, int(stream["count"])
        return with_archived(recent, archive, name, columns, count, limit, since)

    def join(self, row: int, feed: int) -> None:
        """Start a stream on a feed's model, or on learning its own."""
        stream = self.state.streams[row]
        stream["feed"], stream["fitted"], stream["stale"] = feed, 0, stream["count"] > 0
        self.state.run(row, int(self.state.feed_rows["model"][feed]))
        if self.state.feeds[feed].shared:
            stream["due"] = NEVER
        else:
            schedule.plan(stream, None, NO_TIME)

    def _run(self, batch: Observations, mode: int, now: int) -> Results:
        state, size = self.state, len(batch)
        rows, incidents = np.empty(size, RESULT), np.empty(size, INCIDENT)
        numbers = np.empty((size, state.result_size if mode & REPORT else 0))
        results = Results(
            rows, batch.values, numbers, state.names, state.feeds, state.models, state.symbols
        )
        done = 0
        while done < size and not results.refit_due:
            start = done
            done, results.refit_due = state.advance(
                start, mode, now, batch, (rows, incidents, numbers)
            )
            eventful = incidents["opened"][start:done] | incidents["resolved"][start:done]
            for i in (start + np.flatnonzero(eventful)).tolist():
                results.alerts += announce(state.alerts, results, i, incidents[i])
            if mode & LOOK_AHEAD and state.feed_rows[rows[done - 1]["feed"]]["looks_ahead"]:
                self._look_ahead(results, done - 1, mode, now)
        if done < size:
            results.rows, results.values, results.numbers = (
                rows[:done],
                batch.values[:done],
                numbers[:done],
            )
        return results

    def _look_ahead(self, results: Results, i: int, mode: int, now: int) -> None:
        state, result = self.state, results.rows[i]
        if mode & ALERT and result["status"] < TOO_LATE:
            alerts = check_rules(state, int(result["stream"]), now)
            results.alerts += alerts
            if any(alert.status == "firing" for alert in alerts):
                result["alert"] = state.latest[result["stream"]]["alert"] = True
        if mode & REPORT:
            outlook.add_outlook(state, results, i)

    def _swap(self, entry: Refitted) -> None:
        state, feed = self.state, self.state.feeds[entry.feed]
        owner = state.owner(entry.feed, entry.stream)
        model = state.install(entry.model) if entry.model else int(owner["model"])
        if entry.stream is None:
            state.use(owner, model)
        for row, block in entry.states.items():
            state.run(row, model, np.frombuffer(block) if block else None)
            state.streams[row]["stale"] = False
        if entry.outcome == "rehearsed":
            return
        owner["fitted"], members = entry.count, 1
        if entry.stream is None:
            following = state.streams["feed"][: len(state.names)] == entry.feed
            members = max(int(following.sum()), 1)
            state.streams["stale"][: len(state.names)] |= following & (entry.model is not None)
        else:
            owner["misses"], owner["stale"] = 0.0, False
        schedule.plan(owner, feed.settings.refit, entry.at, members)

    def _expire(self, entry: Expired, now: int) -> list[Alert]:
        state, gone = self.state, {self.state.names[row]: row for row in entry.streams}
        alerts = [
            state.alerts.resolve(
                name, kind, int(state.streams[gone[name]]["count"]), now, "Expired"
            )
            for name, kind in list(state.alerts.open)
            if name in gone
        ]
        state.alerts.spells = {k: s for k, s in state.alerts.spells.items() if k[0] not in gone}
        for name, row in gone.items():
            self.history.logs[-1].forget(row)
            self.expired.append(name)
            state.remove_stream(row)
        return alerts
