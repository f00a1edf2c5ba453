"""`streamhmm backtest`: the engine's forecasts over a file, scored against the naive forecast."""

import numpy as np
import polars as pl

from streamhmm.cli.loading import Loaded
from streamhmm.cli.outcomes import Outcomes, is_numeric
from streamhmm.cli.output import progress_bar
from streamhmm.engine.learning.pinball import LEVELS, pinball
from streamhmm.engine.offline import run_through
from streamhmm.formats.scores import coverage, skill
from streamhmm.hmm.kernels.compiling import Floats, Ints

NAIVE_CHANGES = 200
MOST_ORIGINS = 4000  # for horizons beyond one step, which may need simulation


def backtest(loaded: Loaded, steps: int, history: float, per_stream: bool) -> pl.DataFrame:
    """Coverage, skill, and pinball loss against the naive forecast's."""
    if not is_numeric(loaded):
        raise ValueError("backtest scores numbers; for symbols, compare models with `score`")
    outcomes = Outcomes(loaded, history)
    every, names = outcomes.origins, pl.Series(loaded.engine.names)
    some = np.sort(np.random.default_rng(0).permutation(every)[: MOST_ORIGINS * (steps > 1)])
    next_step, further = _forecasts(loaded, outcomes, some, steps)

    tables = []
    for horizon in range(1, steps + 1):
        rows, ours = (every, next_step[every]) if horizon == 1 else (some, further[:, horizon - 1])
        for d, feature in enumerate(loaded.feed.features or ("",)):
            table = outcomes.table(rows, ours, horizon, d)
            naive = _naive(outcomes.values[:, d], outcomes.sequence, horizon)
            tables.append(
                _with_losses(table, naive).with_columns(
                    stream=names.gather(table["stream"]) + (feature and f"/{feature}"),
                    horizon=pl.lit(horizon),
                )
            )
    return _summary(pl.concat(tables), per_stream)


def _forecasts(
    loaded: Loaded, outcomes: Outcomes, origins: Ints, steps: int
) -> tuple[Floats, Floats]:
    """One step ahead of every row, and at every horizon from the origins."""
    engine, batch = loaded.engine, loaded.batch
    size, done = loaded.feed.dimensions * (1 + len(LEVELS)), 0
    next_step = np.full((len(batch), size), np.nan)
    further = np.full((len(origins), steps, size), np.nan)
    with progress_bar() as bar:
        task = bar.add_task("Backtesting", total=len(batch))
        for n, end in enumerate([*(origins + 1).tolist(), len(batch)]):
            for results in run_through(engine, batch[done:end]):
                next_step[done : done + len(results)] = outcomes.forecasts(results)
                done += len(results)
                bar.update(task, completed=done)
            stream = engine.stream(engine.names[batch.stream[end - 1]])
            if n < len(origins) and (forecaster := stream.forecaster()):
                further[n] = forecaster.summary(steps)
    return next_step, further


def _naive(values: pl.Series, sequence: pl.Series, horizon: int) -> Floats:
    """The last value, plus the quantiles of the latest changes over the same horizon."""
    last, changes = pl.col("y").forward_fill(), pl.col("y").diff(horizon)
    quantiles = {
        str(level): last + changes.rolling_quantile(level, "linear", NAIVE_CHANGES, min_samples=1)
        for level in LEVELS
    }
    frame = pl.DataFrame({"y": values, "sequence": sequence})
    return frame.select(**{name: q.over("sequence") for name, q in quantiles.items()}).to_numpy()


def _with_losses(table: pl.DataFrame, naive: Floats) -> pl.DataFrame:
    """Both are null until the naive forecast has seen a change to take quantiles of."""
    actual, ours = table.select("actual").to_numpy(), table.select(map(str, LEVELS)).to_numpy()
    loss = pinball(actual - ours).mean(axis=1)
    naive_loss = pinball(actual - naive[table["place"].to_numpy()]).mean(axis=1)
    losses = {"loss": np.where(np.isnan(naive_loss), np.nan, loss), "naive_loss": naive_loss}
    return table.hstack(pl.DataFrame(losses, nan_to_null=True))


def _summary(table: pl.DataFrame, per_stream: bool) -> pl.DataFrame:
    """Over several series, ratios of errors have a geometric mean, so that no scale dominates."""
    if table.is_empty():
        raise ValueError("there are too few readings to score any forecast")
    loss, naive_loss = pl.col("loss").mean(), pl.col("naive_loss").mean()
    each = table.group_by("horizon", "stream").agg(
        forecasts=pl.len(),
        coverage=coverage(),
        loss=loss,
        naive_loss=naive_loss,
        loss_ratio=pl.when(naive_loss > 0).then(loss / naive_loss),
        skill=skill(),
    )
    overall = each.group_by("horizon").agg(
        pl.col("forecasts").sum(),
        pl.col("coverage", "loss", "naive_loss").mean(),
        pl.col("loss_ratio").log().mean().exp(),
        skill=1 - (1 - pl.col("skill")).log().mean().exp(),
    )
    shown = [each.sort("stream", "horizon")] * per_stream
    return pl.concat([*shown, overall.sort("horizon")], how="diagonal")
