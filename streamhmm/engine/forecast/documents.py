"""The direct regressions and the analogues as they are stored: by name, and checked on loading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.forecast.analogues import (
    ANALOGUES,
    ANALOGUES_SIZE,
    MODE,
    MODE_SIZE,
    STAY,
    STAY_SIZE,
)
from streamhmm.engine.forecast.direct import DIRECT, DIRECT_SIZE, FIT, FIT_SIZE
from streamhmm.engine.forecast.profiles import regressor_count
from streamhmm.hmm.emissions.regression.emission import Regression
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import as_floats
from streamhmm.hmm.kernels.views import records
from streamhmm.hmm.model import HMM

Document = dict[str, Any]


def direct_document(packed: Floats) -> Document:
    header = records(packed, DIRECT)[0]
    horizons, rest = np.split(packed[DIRECT_SIZE:], [header.horizons])
    table = rest.reshape(-1, FIT_SIZE + header.regressors)
    return {
        "horizons": horizons.tolist(),
        "growth": float(header.growth),
        "fits": _by_name(table[:, :FIT_SIZE].ravel(), FIT),
        "coefficients": table[:, FIT_SIZE:].tolist(),
    }


def packed_direct(document: Document, dynamics: HMM | None) -> Floats:
    """Kernels check no bounds, so every size is checked here."""
    horizons, coefficients = (
        np.array(document[key], float) for key in ("horizons", "coefficients")
    )
    emission = dynamics and dynamics.emission
    if not isinstance(emission, Regression) or horizons.ndim != 1 or len(horizons) < 2:
        raise ValueError("`direct` needs a dynamics model, and at least two horizons")
    features, width = (
        len(emission.pooled),
        regressor_count(len(emission.periods), len(emission.inputs)),
    )
    fits = _records(document["fits"], FIT)
    is_rising = horizons[0] == 1 and (np.diff(horizons) > 0).all()
    if (
        coefficients.shape != (len(fits), width)
        or len(fits) != features * len(horizons)
        or not is_rising
    ):
        raise ValueError("`direct` does not fit its dynamics model")
    head = as_floats(DIRECT, horizons=len(horizons), regressors=width, growth=document["growth"])
    table = np.hstack([fits.view(np.float64).reshape(len(fits), -1), coefficients])
    return np.concatenate([head, horizons, table.ravel()])


def analogues_document(packed: Floats) -> Document:
    header = records(packed, ANALOGUES)[0]
    ends = np.cumsum([header.modes * MODE_SIZE, header.stays * STAY_SIZE])
    modes, stays, values = np.split(packed[ANALOGUES_SIZE:], ends)
    return {
        "modes": _by_name(modes, MODE),
        "stays": _by_name(stays, STAY),
        "values": values.tolist(),
    }


def packed_analogues(document: Document, regime: HMM) -> Floats:
    modes, stays = _records(document["modes"], MODE), _records(document["stays"], STAY)
    values = np.array(document["values"], float).ravel()
    ends = stays["start"].astype(float) + stays["length"]
    is_inside = (stays["start"] >= 0) & (stays["length"] > 0) & (ends <= len(values))
    if len(modes) != len(regime.states) or not (regime.ordered and len(stays) and is_inside.all()):
        raise ValueError("`analogues` do not fit their regime model")
    head = as_floats(ANALOGUES, modes=len(modes), stays=len(stays))
    return np.concatenate([head, modes.view(np.float64), stays.view(np.float64), values])


def _by_name(cells: Floats, dtype: np.dtype[Any]) -> Document:
    table = np.ascontiguousarray(cells).view(dtype)
    return {name: table[name].tolist() for name in dtype.names or ()}


def _records(columns: Document, dtype: np.dtype[Any]) -> NDArray[Any]:
    names = dtype.names or ()
    table = np.zeros(len(columns[names[0]]), dtype)
    for name in names:
        table[name] = columns[name]
    return table
