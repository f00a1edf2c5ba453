"""The parts of a stream's page. Its past is as published, or else replayed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.base.times import NO_TIME
from streamhmm.engine.episodes import episodes_of
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning.timeline import in_time_order
from streamhmm.engine.stream_view import DetachedStream, StreamView
from streamhmm.formats.records import (
    Record,
    episode_records,
    outlook_records,
    shown,
    timestamp,
)
from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints
from streamhmm.service.published.outcomes import Outcomes
from streamhmm.service.published.stream import PublishedStream
from streamhmm.service.published.table import picked
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Refit
from streamhmm.web import pasts, thinning
from streamhmm.web.limits import add_chances, limits_of
from streamhmm.web.spans import NEWEST, Span

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
LEAD_IN = 2000  # observations replayed before the first that is shown, for beliefs to settle
MOST_OBSERVATIONS = 20_000
PIECE = 50_000  # observations judged at once, so that a long range takes little memory
MOST_NUMBERS = 1_000_000  # in one answer, which a model of many states or symbols reaches first


class StreamPage:
    """Made at once, on the engine's thread. Any thread may then take its time over the parts."""

    def __init__(
        self,
        stream: StreamView,
        limit: int,
        span: Span = NEWEST,
        published: PublishedStream | None = None,
    ) -> None:
        self.archive: Archive | None = None  # a connection for the thread that reads
        self._stream = stream.detached(1 if published else limit + LEAD_IN, FAN_LEVELS)
        self._recent = published.history if published else self._stream.recent
        self._limit, self._span, self._published = limit, span, published
        self._excluded = stream.excluded
        if model := stream.model:
            width = 3 * len(model.states) + len(model.symbols) + 7 * len(stream.feed.features)
            self._limit = min(limit, MOST_NUMBERS // width)

    def history(self) -> Record:
        """A list for each field, with an entry for each observation."""
        stream, feed, kept = self._stream, self._stream.feed, self._kept
        starts = range(self._window.start, self._window.stop, PIECE) or [self._window.start]
        pieces, beliefs = [], []
        for start in starts:
            columns = self._judgements(start, min(start + PIECE, self._window.stop))
            own = kept - (start - self._window.start)
            own = own[(own >= 0) & (own < PIECE)]
            pieces.append({name: column[own] for name, column in columns.items()})
            beliefs.append({n: c for n, c in columns.items() if n[0] in ("published", "belief")})
        columns = pasts.joined(pieces)
        skipped = thinning.after_skips(feed, self._past.ts)[self._lead_in :][kept]
        for name, column in columns.items():
            if name[0] == "expected":
                column[skipped] = np.nan  # that forecast was of an earlier time
        belief = {str(n[1]): c for n, c in pasts.joined(beliefs).items() if n[0] == "belief"}
        return {
            **self._axis(),
            "value": self._values(self._shown.values[kept]),
            "after_gap": self._gaps[kept].tolist(),
            **pasts.judgement_lists(columns),
            "mean_belief": self._means(belief),
            "limits": [
                limit.record(
                    feed,
                    stream.forecaster,
                    limit.at(feed, self._past.values)[self._lead_in :][kept],
                )
                for limit in limits_of(feed)
            ],
            **self._setting(),
        }

    def forecasts(self) -> Record:
        """Those that were published at these readings, with an entry for each step of each."""
        assert self._published
        assert self.archive
        stream, outcomes = self._stream, self._outcomes
        own = outcomes.arrived.seq[np.isin(outcomes.arrived.ts, self._shown.ts)]  # with any revised
        first, last = (int(own[0]), int(own[-1])) if len(own) else (0, 0)
        table = self._published.read(self.archive, "forecasts", first, last)
        table = table[np.isin(table.rows["seq"], own)]
        most = MOST_NUMBERS // (len(table.numbers) + 7)
        table = table[-most:] if self._span.start is None else table[:most]
        places = outcomes.of_forecasts(table.rows, stream.feed.settings.hold)
        actual = self._values(picked(outcomes.standing.values, places))
        return pasts.forecast_columns(table) | {"actual": actual}

    def states(self) -> Record:
        """With hindsight: each state's probability, and the most likely path."""
        if not (predictor := self._stream.predictor) or not len(self._shown):
            return self._axis() | dict.fromkeys(("smoothed", "path", "mean_smoothed", "mean_path"))
        regime, past = predictor.regime, self._shown
        series, places = self._stream.series(self._past)
        places = places[-len(past) :]
        smoothed, path = regime.smooth(series)[places], regime.decode(series)[places]
        return {
            **self._axis(),
            "smoothed": dict(zip(regime.states, _columns(smoothed[self._kept]), strict=True)),
            "path": [regime.states[state] for state in path[self._kept].tolist()],
            "mean_smoothed": self._means(dict(zip(regime.states, smoothed.T, strict=True))),
            "mean_path": self._means({name: path == k for k, name in enumerate(regime.states)}),
        }

    def episodes(self) -> Record | None:
        """A gap is time in no state."""
        if not (model := self._stream.model):
            return None
        episodes, times = episodes_of(self._stream, self._shown), self._shown.ts
        record = episode_records(model.states, episodes)
        after = np.flatnonzero(self._gaps[1:]) + 1
        lost = np.r_[0, np.cumsum(times[after] - times[after - 1])] / 1e6
        for stay, episode in zip(record["stays"], reversed(episodes), strict=True):
            first, last = np.searchsorted(times[after], (episode.start, episode.end), "right")
            stay["seconds"] -= (own := float(lost[last] - lost[first]))
            record["states"][episode.state]["seconds"] -= own
        if whole := sum(state["seconds"] for state in record["states"].values()):
            for state in record["states"].values():
                state["share"] = state["seconds"] / whole
        return record | {"stays": record["stays"][: self._limit]}

    def forecast(self, steps: int) -> list[Record]:
        stream = self._stream
        if not (stream.model and stream.forecaster):
            return []
        records = outlook_records(stream.forecaster.outlook(steps), stream.feed, stream.model)
        add_chances(stream.forecaster, records)
        return records

    def model(self) -> Record | None:
        return model_record(self._stream)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.of(self._recent.whole(self.archive))

    @cached_property
    def _ordered(self) -> Past:
        # A reset puts the clock back, and a span may reach before one.
        arrived = self._outcomes.arrived
        is_now = self._span == NEWEST and self._stream.clock != NO_TIME
        return in_time_order(arrived, self._stream.clock) if is_now else in_time_order(arrived)

    @cached_property
    def _window(self) -> slice:
        window = self._span.among(self._ordered.ts, self._limit)
        if self._span.thin and self._stream.feed.settings.hold:  # with the changes either side
            return slice(max(window.start - 1, 0), min(window.stop + 1, len(self._ordered)))
        return window

    @cached_property
    def _shown(self) -> Past:
        return self._ordered[self._window]

    @cached_property
    def _past(self) -> Past:
        """Those that are shown, after their lead-in."""
        return self._ordered[max(self._window.start - LEAD_IN, 0) : self._window.stop]

    @property
    def _lead_in(self) -> int:
        return len(self._past) - len(self._shown)

    @cached_property
    def _gaps(self) -> Flags:
        return thinning.after_gaps(self._stream.feed, self._past.ts)[self._lead_in :]

    @cached_property
    def _kept(self) -> Ints:
        """The places, among those shown, of the readings that are given."""
        past, at = self._shown, self._span.at
        readings = past.values[:, : self._stream.feed.dimensions]
        kept = thinning.outline(past.ts, readings, self._gaps, self._limit)
        if at is None or len(kept) == len(past):
            return kept
        return np.union1d(kept, [min(int(np.searchsorted(past.ts, at)), len(past) - 1)])

    def _means(self, columns: Mapping[str, NDArray[Any]]) -> Record | None:
        """From each reading that is given to the next, if they were thinned."""
        if len(self._kept) == len(times := self._shown.ts):
            return None
        weights = np.ones(len(times))
        if self._stream.feed.settings.hold:
            weights[:-1] += np.diff(times)
        return {n: thinning.means(c, weights, self._kept).tolist() for n, c in columns.items()}

    def _judgements(self, start: int, stop: int) -> pasts.Columns:
        past, results = self._ordered[start:stop], None
        # A revised reading is shown with what was said when it first came.
        seq = self._outcomes.originals.seq[self._outcomes.of_readings(past.seq)]
        if self._published and self.archive and len(past):
            results = self._published.read(
                self.archive, "results", int(seq.min()) - 1, int(seq.max())
            )
        led_in = self._ordered[max(start - LEAD_IN, 0) : stop]
        return pasts.judgements(self._stream, led_in, seq, results)

    def _setting(self) -> Record:
        """What it takes to lay the readings out in time."""
        feed = self._stream.feed
        return {
            "readings": len(self._shown),
            "later": len(self._ordered) - self._window.stop,
            "timezone": feed.settings.timezone,
            "hold": feed.settings.hold,
            "step_seconds": thinning.usual_step(feed, self._ordered.ts[-LEAD_IN:]),
            "excluded": [{"from": timestamp(a), "to": timestamp(b)} for a, b in self._excluded],
        }

    def _values(self, values: Floats) -> Any:
        stream, feed = self._stream, self._stream.feed
        if feed.features:
            return dict(zip(feed.features, values.T.tolist(), strict=False))
        symbolic = bool(stream.model and stream.model.symbols)
        return [shown(row, feed, symbolic, stream.symbols) for row in values.tolist()]

    def _axis(self) -> Record:
        past = self._shown[self._kept]
        return {"seq": past.seq.tolist(), "ts": [timestamp(ts) for ts in past.ts.tolist()]}


def model_record(stream: DetachedStream) -> Record | None:
    if not stream.predictor:
        return None
    feed, interval = stream.feed, stream.feed.settings.interval
    return stream.predictor.summary() | {
        "given": feed.model is not None,
        "shared": feed.shared,
        "warnings": feed.idle_rules(stream.predictor.regime.states),
        "pinned": feed.settings.refit is None,
        "step_seconds": interval.total_seconds() if interval else None,
    }


def refit_records(refits: Sequence[Refit]) -> list[Record]:
    """The newest first."""
    return [
        {"at": timestamp(r.at), "outcome": r.outcome, "version": r.version, "note": r.note}
        for r in reversed(refits)
    ]


def recent_values(stream: DetachedStream, archive: Archive) -> list[Any]:
    """Of a vector, its first feature's."""
    values = [
        shown(row, stream.feed, bool(stream.model and stream.model.symbols), stream.symbols)
        for row in stream.history(archive).values.tolist()
    ]
    return [value[stream.feed.features[0]] for value in values] if stream.feed.features else values


def _columns(table: Floats) -> list[list[float]]:
    return [column.tolist() for column in table.T]
