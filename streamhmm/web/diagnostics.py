"""How well a model describes a series, for a report."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamhmm.formats.records import Record
from streamhmm.formats.scores import coverage, ends
from streamhmm.hmm.kernels.compiling import Floats

INTERVALS = (0.5, 0.8, 0.9, 0.95, 0.99)
LEVELS = tuple(sorted({0.5, *(level for interval in INTERVALS for level in ends(interval))}))
LAGS = 20


def diagnose(
    results: NDArray[np.void], history: Record, outcomes: pl.DataFrame | None
) -> Record | None:
    """`results` were each predicted from earlier rows alone; `history` is under the last model.

    `outcomes` has the forecasts that are scored, at `LEVELS`. Symbols have none.
    """
    scored = results[np.isfinite(results["p_value"])]
    if not len(scored):
        return None
    p_values, likelihoods = scored["p_value"], scored["log_likelihood"]
    possible = likelihoods[np.isfinite(likelihoods)]
    return {
        "scored": len(scored),
        "impossible": len(scored) - len(possible),
        "log_likelihood": float(possible.mean()) if len(possible) else None,
        "coverage": [
            {"interval": interval, "covered": covered}
            for interval in INTERVALS
            if (covered := _covered(interval, p_values, outcomes)) is not None
        ],
        "p_values": (np.histogram(p_values, 10, (0, 1))[0] / len(scored)).tolist(),
        "autocorrelation": _error_autocorrelation(history),
    }


def _covered(interval: float, p_values: Floats, outcomes: pl.DataFrame | None) -> float | None:
    """Symbols have no quantiles, so their range is the likeliest of them."""
    if outcomes is None:
        return float((p_values >= 1 - interval).mean())
    return float(outcomes.select(coverage(interval)).item()) if len(outcomes) else None


def _error_autocorrelation(history: Record) -> list[float] | None:
    """Of a vector, its first feature's. Symbols have none."""
    values, means = history["value"], (history["expected"] or {}).get("mean")
    if means is None:
        return None
    if isinstance(means, dict):
        values, means = next(iter(values.values())), next(iter(means.values()))
    errors = np.array([np.nan if isinstance(v, str) else v for v in values]) - means
    if np.isfinite(errors).sum() <= LAGS:
        return None
    errors = np.nan_to_num(errors - np.nanmean(errors))
    if not (total := errors @ errors):
        return None
    return [float(errors[lag:] @ errors[:-lag] / total) for lag in range(1, LAGS + 1)]
