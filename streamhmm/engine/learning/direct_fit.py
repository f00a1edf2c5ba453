"""Fitting a ridge regression for each of some horizons; see `forecast/direct.py`."""

import numpy as np
from scipy.special import ndtri

from streamhmm.engine.forecast.direct import (
    DIRECT,
    FACTORS,
    FIT,
    LEVELS,
    describe_origins,
)
from streamhmm.engine.forecast.profiles import (
    ORIGIN,
    ORIGIN_SIZE,
    profiles_size,
    regressor_count,
    slow_season,
)
from streamhmm.hmm.emissions.distributions import ANSCOMBE, ROOT_STUDENT
from streamhmm.hmm.emissions.regression.emission import ridge
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.kernels.layout import as_floats, header_of
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.model import HMM
from streamhmm.hmm.series import LINK_STEPS, Series

HORIZONS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 72, 96, 168, 240, 336, 504, 720, 1000])
USUAL_REACH = 48  # steps, which is about what the dashboard shows
DENSEST = 24  # steps that are each fitted, if a feed asks for them: seasons bend between knots
FEWEST_TURNS, PLENTY = 5, 500  # a season needs that many turns, or else that many origins, for
# more than its slowest shape to be trusted
NEWEST = 4000  # origins
HALF_LIFE = 1500  # of an origin's weight
RIDGE = 10.0  # in origins' worth
FEWEST_ORIGINS = 20
SETTLING = 3  # readings, before the errors' size means anything


def fit_direct(dynamics: HMM, training: Training, reach: int) -> Floats | None:
    """Packed. None if the series is too short for two horizons."""
    series, header = training.series, header_of(dynamics.packed)
    horizons = HORIZONS[: np.searchsorted(HORIZONS, max(reach, USUAL_REACH)) + 1]
    horizons = np.union1d(horizons, np.arange(1, min(reach, DENSEST) + 1))
    targets = _targets(series, horizons)
    # Errors of overlapping spans are alike, so a far horizon needs more of them.
    enough = (targets >= 0).sum(axis=1) >= np.maximum(FEWEST_ORIGINS, 4 * horizons)
    horizons, targets = horizons[enough], targets[enough]
    if len(horizons) < 2 or horizons[0] != 1:
        return None
    periods = dynamics.emission.season_lengths
    width = regressor_count(len(periods), header.columns - header.features)
    memory = np.empty(header.past_size + profiles_size(periods, header.features))
    columns = series.values, series.links, series.seconds
    origins = np.empty((len(horizons), len(series), ORIGIN_SIZE + width))
    unproven = [
        ORIGIN_SIZE + column
        for p, period in enumerate(periods)
        if len(series) < min(FEWEST_TURNS * period, PLENTY)
        for column in range(regressor_count(p, 0), regressor_count(p + 1, 0))
        if column not in slow_season(p)
    ]
    fits, growths = [], []
    for d, values in enumerate(training.values.T):
        describe_origins(dynamics.packed, columns, memory, (horizons, targets, d), origins)
        origins[:, :, unproven] = 0.0
        is_counts = header.distribution == ROOT_STUDENT
        z = np.sqrt(np.abs(values + ANSCOMBE)) if is_counts else values
        floor = 0.05 if is_counts else max(0.1 * training.resolution[d], 0.01 * training.noise[d])
        own, growth = _fit_feature(origins, targets, z, training.ages, horizons, floor)
        fits.append(own)
        growths.append(growth)
    head = as_floats(DIRECT, horizons=len(horizons), regressors=width, growth=np.median(growths))
    packed = np.concatenate([head, horizons, *fits])
    return packed if np.isfinite(packed).all() else None


def _targets(series: Series, horizons: Ints) -> Ints:
    """By horizon and origin, the row that many steps later in the same sequence; or -1."""
    rows = np.arange(len(series))
    steps = np.cumsum(np.where(series.starts, 2 * HORIZONS[-1], LINK_STEPS[series.links]))
    wanted = steps + horizons[:, None]
    found = np.minimum(np.searchsorted(steps, wanted), len(series) - 1)
    is_settled = rows - np.maximum.accumulate(rows * series.starts) >= SETTLING
    is_origin = is_settled & (rows >= len(series) - NEWEST)
    return np.where((steps[found] == wanted) & is_origin, found, -1)


def _fit_feature(
    origins: Floats, targets: Ints, z: Floats, ages: Floats, horizons: Ints, floor: float
) -> tuple[Floats, float]:
    """Its fits, and the power of the horizon by which errors grow beyond the last."""
    fits, coefficients, sizes = np.zeros(len(targets), FIT), [], []
    fits["floor"], scores = floor, np.zeros(targets.shape)
    for k, (known, target) in enumerate(zip(origins, targets, strict=True)):
        rows = np.flatnonzero((target >= 0) & np.isfinite(z) & np.isfinite(z[target]))
        if len(rows) < 2:
            return np.full(1, np.nan), 0.0
        origin = np.ascontiguousarray(known[rows, :ORIGIN_SIZE]).view(ORIGIN)[:, 0]
        x, y = known[rows, ORIGIN_SIZE:], z[target[rows]] - origin["last"]
        recency = 0.5 ** (ages[rows] / HALF_LIFE)
        trust = recency / (origin["sizes"].sum(axis=1) + floor)
        for _ in range(2):
            beta = ridge(x, y, trust / trust.mean(), np.zeros(x.shape[1]), RIDGE)
            scale = _fit_scale(fits[k], origin["sizes"], errors := y - x @ beta, recency)
            trust = recency / scale / np.hypot(1, errors / scale / 1.5)
        # The errors of a fit to few independent spans understate those of its forecasts.
        scaled = errors / scale * (1 + x.shape[1] * np.sqrt(horizons[k]) / len(rows) / 2)
        fits[k]["quantiles"] = np.quantile(scaled, LEVELS)
        fits[k]["mean"] = scaled.clip(*fits[k]["quantiles"][[0, -1]]).mean()
        scores[k, rows[np.argsort(scaled)]] = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
        coefficients.append(beta)
        sizes.append(np.abs(errors).mean() + 1e-100)
    fits["loadings"] = _loadings(scores)
    growth = np.log(sizes[-1] / sizes[len(sizes) // 2 - 1]) / np.log(
        horizons[-1] / horizons[len(sizes) // 2 - 1]
    )
    table = np.hstack([fits.view(np.float64).reshape(len(fits), -1), coefficients])
    return table.ravel(), float(np.clip(growth, 0, 0.7))


def _fit_scale(fit: np.void, sizes: Floats, errors: Floats, recency: Floats) -> Floats:
    """Set how the size of errors follows the recent ones, and return it."""
    usual = sizes[:, :2].mean(axis=1) + fit["floor"]
    relative = np.abs(errors) / usual
    relative = np.minimum(relative, 5 * relative.mean())
    parts, is_free = sizes / usual[:, None], np.ones(sizes.shape[1], np.bool_)
    # Least squares, again without whichever size would have a negative weight.
    while (
        found := ridge(parts * is_free, relative, recency, np.zeros(len(is_free)), 1e-3)
    ).min() < 0:
        is_free[found.argmin()] = False
    fit["weights"] = found
    return np.asarray(fit["floor"] + sizes @ fit["weights"])


def _loadings(scores: Floats) -> Floats:
    """Principal axes of the horizons' errors, leaving to each what it shares with no other."""
    unit = scores / np.sqrt((scores**2).sum(axis=1, keepdims=True) + 1e-9)
    shared = unit @ unit.T
    np.fill_diagonal(shared, 0)
    np.fill_diagonal(shared, shared.max(axis=1) ** 0.75)
    variances, axes = np.linalg.eigh(shared)
    loadings = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, :FACTORS]
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1)
    return np.pad(loadings, ((0, 0), (0, FACTORS - loadings.shape[1])))
