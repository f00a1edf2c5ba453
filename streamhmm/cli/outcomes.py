"""A file's forecasts beside what then happened: the rows that `backtest` and `report` score."""

import numpy as np
import polars as pl

from streamhmm.cli.loading import Loaded
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.results import Results
from streamhmm.hmm.kernels.compiling import Floats, Ints


def is_numeric(loaded: Loaded) -> bool:
    return not (loaded.feed.symbolic or (loaded.batch.values[:, 0] >= SYMBOL_FLOOR).any())


class Outcomes:
    def __init__(self, loaded: Loaded, history: float) -> None:
        """`history` is the share of each stream that is not scored."""
        self._feed, self._streams = loaded.feed, loaded.batch.stream
        series, self._places = loaded.series(())
        firsts = np.flatnonzero(series.starts)
        self._ends = np.r_[firsts[1:], len(series)]
        scored_from = firsts + (history * (self._ends - firsts)).astype(np.int64)
        # The rows of the batch whose forecasts count.
        self.origins = np.flatnonzero(self._places >= scored_from[self._streams] - 1)
        # The readings, with a row for every step and a column for each feature.
        self.values = pl.DataFrame(series.values[:, : self._feed.dimensions], nan_to_null=True)
        self.sequence = pl.Series("sequence", np.cumsum(series.starts))
        self._last = self.values.select(pl.all().forward_fill().over(self.sequence))

    def forecasts(self, results: Results) -> Floats:
        """Each row's forecast of the next step: every feature's mean and quantiles."""
        return results.forecasts(self._feed.dimensions * (1 + len(self._feed.level_names)))

    def table(self, rows: Ints, forecasts: Floats, horizon: int, feature: int) -> pl.DataFrame:
        """As `formats.scores` reads it, with each forecast's `stream` and `place` in `values`."""
        levels = self._feed.level_names
        quantiles = forecasts.reshape(-1, self._feed.dimensions, 1 + len(levels))[:, feature, 1:]
        inside = self._places[rows] + horizon < self._ends[self._streams[rows]]
        places = self._places[rows[inside]]
        columns = {
            "stream": self._streams[rows[inside]],
            "place": places,
            "actual": self.values[:, feature].gather(places + horizon),
            "last": self._last[:, feature].gather(places),
            **dict(zip(levels, quantiles[inside].T, strict=True)),
        }
        return pl.DataFrame(columns, nan_to_null=True).drop_nulls()
