"""A stream's predictor in Python. It drives the worker's engine, and so gives its numbers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from streamhmm.api.data import Style, read
from streamhmm.base.times import NO_TIME
from streamhmm.engine.configuring import new_engine
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.coming import split_off_the_future
from streamhmm.engine.forecast.forecaster import Forecaster
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.offline import run_through
from streamhmm.engine.predictor import Predictor as Models
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.formats.frames import flattened, record_frame, result_frame
from streamhmm.formats.predictor_file import PredictorFile, load_model
from streamhmm.formats.records import outlook_records
from streamhmm.formats.tables import table_readings
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.model import HMM


class Predictor:
    """The models that a stream runs, with the settings of its feed that bear on their numbers.

    In every method `x` is one stream's readings: a list, an array, a column or a data frame.
    `times` is their times or the name of their column, and `value` names the readings' column.
    Answers are polars data frames, or pandas ones if the data were.
    """

    def __init__(self, file: PredictorFile) -> None:
        self._file = file

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Read what `streamhmm models export` wrote, or a plain model file.

        `settings` replace the file's: interval, timezone, holidays, range, hold and inputs.
        """
        file = load_model(Path(path))
        if isinstance(file, HMM):
            name = Path(path).stem
            file = PredictorFile.of(Models(file), name, Feed(FeedSettings(topic=name), file))
        return cls(file.with_settings(settings))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON if the name ends in .json, and YAML otherwise."""
        self._file.save(Path(path))

    @property
    def regime(self) -> HMM:
        """The model whose states are shown."""
        return self._file.predictor.regime

    @property
    def dynamics(self) -> HMM | None:
        """The model that forecasts from recent levels and seasons, if there is one."""
        return self._file.predictor.dynamics

    @property
    def version(self) -> str:
        """As in a result's `model`."""
        return self._file.predictor.stored.version

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._file.settings)

    def __repr__(self) -> str:
        return f"<Predictor {self.version} of {self._file.stream}: {', '.join(self.regime.states)}>"

    def filter(
        self,
        x: Any,
        *,
        times: Any = None,
        value: str | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> Any:
        """The worker's result for each reading, in time order, with its `row` in `x` from 1."""
        run = self._start(x, times, value, quantiles=quantiles)
        pieces = [flattened(result_frame(piece)) for piece in run_through(run.engine, run.batch)]
        table = pl.concat(pieces, how="diagonal_relaxed").drop("stream")
        return run.style.frame(table.insert_column(0, pl.Series("row", run.row)))

    def forecast(
        self,
        x: Any,
        steps: int = 1,
        *,
        times: Any = None,
        value: str | None = None,
        quantiles: Sequence[float] | None = None,
        above: float | str | None = None,
        below: float | str | None = None,
        total: bool = False,
    ) -> Any:
        """What follows `x`, with a row for each step and its time.

        `above` and `below` add the probability of having passed a limit: a number, or a column.
        `total` adds the sum so far. Rows at the end with inputs and no reading are the future.
        """
        run = self._start(x, times, value, quantiles=quantiles, above=above, below=below)
        forecaster, inputs = run.forecaster(steps)
        outlook = forecaster.outlook(steps, inputs, total)
        records = outlook_records(outlook, run.feed, self._file.predictor.stored)
        return run.style.frame(record_frame(records))

    def paths(
        self, x: Any, steps: int, count: int = 100, *, times: Any = None, value: str | None = None
    ) -> Any:
        """Readings that may follow `x`: an array by path, step and, for a vector, feature."""
        run = self._start(x, times, value)
        forecaster, inputs = run.forecaster(steps)
        if count < 1:
            raise ValueError("count must be at least 1")
        paths = forecaster.paths(steps, count, inputs)
        if symbols := self.regime.emission.symbol_names:
            return np.array(symbols)[paths[..., 0].astype(int)]
        return paths if run.feed.features else paths[..., 0]

    def _start(self, x: Any, times: Any, value: str | None, **forecast: Any) -> "_Run":
        name, limits = self._file.stream, Limits()
        wanted = {key: given for key, given in forecast.items() if given is not None}
        feed = self._file.feed({"topic": name, "refit": False, "forecast": wanted})
        table, style = read(x, times, value, feed)
        if table.ts is None and self._needs_times:
            raise ValueError("this predictor follows the clock, so give the readings' times=")
        engine = new_engine([feed])
        readings = table_readings(table, [name], np.zeros_like(table.row), feed, limits)
        admission = Intake(engine, limits).admit(readings, NO_TIME)
        for refusal in admission.refusals:
            raise ValueError(f"row {table.row[refusal.row]}: {refusal.reason}")
        batch = engine.introduce(admission.entry)
        return _Run(feed, engine, batch, table.row[admission.kept], style)

    @property
    def _needs_times(self) -> bool:
        """Without them its seasons would start anywhere, and its numbers be quietly wrong."""
        emissions = (model.emission for model in self._file.predictor.models)
        seasonal = any(len(one.season_lengths) and one.step_seconds for one in emissions)
        return seasonal or bool(self.settings.keys() & {"hold", "holidays"})


@dataclass(frozen=True)
class _Run:
    """An engine of one stream, which has yet to see the batch."""

    feed: Feed
    engine: Engine
    batch: Observations
    row: Ints
    style: Style

    def forecaster(self, steps: int) -> tuple[Forecaster, Floats | None]:
        """After the whole batch, for looking that far, with any inputs that are to come."""
        if steps < 1:
            raise ValueError("steps must be at least 1")
        self.feed.check_steps(steps)
        is_past, coming = split_off_the_future(self.batch, self.feed)
        for _ in run_through(self.engine, self.batch[is_past], report=False):
            pass
        forecaster = self.engine.stream(self.engine.names[0]).forecaster()
        assert forecaster
        return forecaster, coming.get(0)
