"""How well a model describes a series, for a report."""

import numpy as np
from numpy.typing import NDArray

from streamhmm.formats.records import Record

INTERVALS = (0.5, 0.8, 0.9, 0.95, 0.99)
LAGS = 20


def diagnose(results: NDArray[np.void], history: Record) -> Record | None:
    """`results` were each predicted from earlier rows alone; `history` is under the last model."""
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
            {"interval": level, "covered": float((p_values >= 1 - level).mean())}
            for level in INTERVALS
        ],
        "p_values": (np.histogram(p_values, 10, (0, 1))[0] / len(scored)).tolist(),
        "autocorrelation": _error_autocorrelation(history),
    }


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
