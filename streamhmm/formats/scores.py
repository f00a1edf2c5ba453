"""Coverage and skill, as expressions over a table of forecasts beside what then happened.

The table has `actual`, `last` (the newest reading when the forecast was issued), and a column for
each quantile, named by its level. The engine's track record follows the same definitions.
"""

import polars as pl


def ends(interval: float) -> tuple[float, float]:
    """The levels of the quantiles that bound a central range."""
    return round((1 - interval) / 2, 6), round((1 + interval) / 2, 6)


def coverage(interval: float = 0.9) -> pl.Expr:
    """The share of readings in that range, its ends included."""
    low, high = (pl.col(str(level)) for level in ends(interval))
    return pl.col("actual").is_between(low, high).mean()


def skill() -> pl.Expr:
    """The share of the absolute error of repeating the last value that the median avoids."""
    ours, naive = ((pl.col("actual") - pl.col(name)).abs().mean() for name in ("0.5", "last"))
    return pl.when(naive > 0).then(1 - ours / naive)
