"""`streamhmm backtest`: the engine's forecasts over a file, scored against the naive forecast."""

import numpy as np
import polars as pl

from streamhmm.cli.loading import Loaded
from streamhmm.cli.output import progress_bar
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.learning.pinball import LEVELS, pinball
from streamhmm.engine.offline import run_through
from streamhmm.hmm.kernels.compiling import Floats, Ints

NAIVE_CHANGES = 200
MOST_ORIGINS = 4000  # for horizons beyond one step, which may need simulation


def backtest(loaded: Loaded, steps: int, history: float, per_stream: bool) -> pl.DataFrame:
    """Pinball loss against the naive forecast's; over several series, a geometric mean."""
    if loaded.feed.symbolic or (loaded.batch.values[:, 0] >= SYMBOL_FLOOR).any():
        raise ValueError("backtest scores numbers; for symbols, compare models with `score`")
    series, places = loaded.series(())
    features, streams = loaded.feed.features or ("",), loaded.batch.stream
    firsts = np.flatnonzero(series.starts)
    ends = np.r_[firsts[1:], len(series)]
    scored_from = firsts + (history * (ends - firsts)).astype(np.int64)
    eligible = np.flatnonzero(places >= scored_from[streams] - 1)
    origins = np.sort(np.random.default_rng(0).permutation(eligible)[: MOST_ORIGINS * (steps > 1)])
    next_step, further = _forecasts(loaded, origins, steps)

    scores = []
    values = pl.DataFrame(series.values[:, : len(features)], nan_to_null=True)
    sequence = pl.Series(np.cumsum(series.starts))
    for horizon in range(1, steps + 1):
        rows, ours = (
            (eligible, next_step[eligible]) if horizon == 1 else (origins, further[:, horizon - 1])
        )
        inside = places[rows] + horizon < ends[streams[rows]]
        rows, ours = rows[inside], ours[inside]
        for d, feature in enumerate(features):
            actual = series.values[places[rows] + horizon, d]
            naive = _naive(values[:, d], sequence, horizon)[places[rows]]
            columns = {
                "stream": pl.Series(loaded.engine.names).gather(streams[rows])
                + (feature and f"/{feature}"),
                "horizon": horizon,
                "coverage": (ours[:, d, 0] <= actual) & (actual <= ours[:, d, -1]),
                "loss": pinball(actual[:, None] - ours[:, d]).mean(axis=1),
                "naive_loss": pinball(actual[:, None] - naive).mean(axis=1),
            }
            scores.append(pl.DataFrame(columns).drop_nans())
    return _summary(pl.concat(scores), per_stream)


def _forecasts(loaded: Loaded, origins: Ints, steps: int) -> tuple[Floats, Floats]:
    """Quantiles by feature: one step ahead of every row, and at every horizon from the origins."""
    engine, batch = loaded.engine, loaded.batch
    shape = (loaded.feed.dimensions, 1 + len(LEVELS))
    size, done = shape[0] * shape[1], 0
    next_step = np.full((len(batch), size), np.nan)
    further = np.full((len(origins), steps, size), np.nan)
    with progress_bar() as bar:
        task = bar.add_task("Backtesting", total=len(batch))
        for n, end in enumerate([*(origins + 1).tolist(), len(batch)]):
            for results in run_through(engine, batch[done:end]):
                next_step[done : done + len(results)] = results.forecasts(size)
                done += len(results)
                bar.update(task, completed=done)
            stream = engine.stream(engine.names[batch.stream[end - 1]])
            if n < len(origins) and (forecaster := stream.forecaster()):
                further[n] = forecaster.summary(steps)
    return next_step.reshape(-1, *shape)[..., 1:], further.reshape(-1, steps, *shape)[..., 1:]


def _naive(values: pl.Series, sequence: pl.Series, horizon: int) -> Floats:
    """The last value, plus the quantiles of the latest changes over the same horizon."""
    last, changes = pl.col("y").forward_fill(), pl.col("y").diff(horizon)
    quantiles = {
        str(level): last + changes.rolling_quantile(level, "linear", NAIVE_CHANGES, min_samples=1)
        for level in LEVELS
    }
    frame = pl.DataFrame({"y": values, "sequence": sequence})
    return frame.select(**{name: q.over("sequence") for name, q in quantiles.items()}).to_numpy()


def _summary(scores: pl.DataFrame, per_stream: bool) -> pl.DataFrame:
    if scores.is_empty():
        raise ValueError("there are too few readings to score any forecast")
    means = pl.col("coverage", "loss", "naive_loss").mean()
    each = scores.group_by("horizon", "stream").agg(pl.len().alias("forecasts"), means)
    ratio = pl.when(pl.col("naive_loss") > 0).then(pl.col("loss") / pl.col("naive_loss"))
    each = each.with_columns(loss_ratio=ratio).sort("stream", "horizon")
    overall = each.group_by("horizon").agg(
        pl.col("forecasts").sum(), means, pl.col("loss_ratio").log().mean().exp()
    )
    table = (
        pl.concat([each, overall.sort("horizon")], how="diagonal")
        if per_stream
        else overall.sort("horizon")
    )
    return table.with_columns(skill=1 - pl.col("loss_ratio"))
