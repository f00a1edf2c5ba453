"""Choosing a stream's gauge: whether it is a counter, where an angle points, its error codes."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import STAMPED, SYMBOL_FLOOR, Past
from streamhmm.engine.step.gauge import MOST_CODES, PLAIN, Gauge
from streamhmm.hmm.kernels.compiling import Flags, Floats

FEWEST_READINGS, FEWEST_RISES = 60, 15  # a level can rise for a while too
RISES_PER_RESET = 4  # with fewer, it is something that switches on and off
# Rises for each fall that is no reset: to be taken for a counter, and to remain one.
RISES_PER_SLIP, RISES_PER_SLIP_ONCE_KNOWN = 300, 30
PLUNGE = 20  # times a large rise; a fall that far is a wrap or a new meter, wherever it ends
SAME_STEP, SAME_CENTRE = 1.5, 45.0  # a factor, and degrees, within which a model carries over
FAR_SIDE, OFTEN_THERE = 150.0, 0.005  # degrees from the centre, and a share of the readings
FEWEST_CODES, RAREST_CODE, COMMONEST_CODES = 3, 0.002, 0.1  # times, and shares of the readings
FAR = 3.0  # times the range of the other readings
FEWEST_VALUES = 5  # among those, or a rare one may be simply `on`


def fit_gauge(feed: Feed, pasts: list[Past], current: Gauge) -> Gauge:
    """For pasts of single numbers, in time order."""
    if feed.predictor and feed.predictor.gauge.form != "level":
        return feed.predictor.gauge
    readings = [past.values[past.values[:, 0] < SYMBOL_FLOOR, 0] for past in pasts]
    if feed.model and not feed.exported:
        return PLAIN
    kind = "level" if feed.exported else feed.settings.kind
    if kind == "angle":
        return _angle(readings, current)
    if kind == "counter" or (kind is None and is_counter(readings, current.form == "counter")):
        return _counter(feed, pasts, current)
    if feed.settings.range != (None, None):  # it has been told what is possible
        return PLAIN
    return Gauge(codes=_codes(readings, current.codes))


def is_counter(readings: list[Floats], was: bool) -> bool:
    """Whether they only rise, but for resets."""
    before = np.concatenate([own[:-1] for own in readings])
    after = np.concatenate([own[1:] for own in readings])
    rises, fell = (after - before)[after > before], after < before
    if len(rises) < FEWEST_RISES or len(before) < FEWEST_READINGS:
        return was and fell.sum() <= 1
    is_reset = (after >= 0) & (2 * after <= before)
    is_reset |= before - after > PLUNGE * np.quantile(rises, 0.9)
    slips = (fell & ~is_reset).sum()
    return bool(
        len(rises) >= slips * (RISES_PER_SLIP_ONCE_KNOWN if was else RISES_PER_SLIP)
        and len(rises) >= fell.sum() * RISES_PER_RESET
        and (was or np.median(after) > 0)
    )


def _counter(feed: Feed, pasts: list[Past], current: Gauge) -> Gauge:
    gaps = np.concatenate([np.diff(past.ts[past.ts != NO_TIME]) for past in pasts]) / 1e6
    if feed.settings.hold or not len(gaps):
        return Gauge("counter")
    if feed.settings.interval:
        step = feed.settings.interval.total_seconds()
    else:
        step = float(np.median(gaps))
        # Arrivals that close together are a replay or a backlog as often as they are a pace.
        if step <= 0 or (step < 0.9 and not any((past.flags & STAMPED).any() for past in pasts)):
            return Gauge("counter")
        if current.step / SAME_STEP < step < current.step * SAME_STEP:
            step = current.step
    return Gauge("counter", step, float(np.floor(max(np.quantile(gaps, 0.9) / step, 1)) + 0.9))


def _angle(readings: list[Floats], current: Gauge) -> Gauge:
    points = [np.exp(1j * np.radians(own)) for own in readings]
    every = np.concatenate(points)
    turns = np.abs(np.angle(np.concatenate([own[1:] / own[:-1] for own in points]), deg=True))
    if not len(turns):
        return Gauge("bearing")
    centre = float(np.rint(np.angle(every.sum(), deg=True)) % 360)
    if current.form == "bearing" and abs((centre - current.centre + 180) % 360 - 180) < SAME_CENTRE:
        centre = current.centre
    away = np.abs(np.angle(every / np.exp(1j * np.radians(centre)), deg=True))
    goes_round = current.form == "turning" or (away > FAR_SIDE).mean() > OFTEN_THERE
    is_gradual = 2 * turns.mean() < away.mean()
    return Gauge("turning") if goes_round and is_gradual else Gauge("bearing", centre=centre)


def _codes(readings: list[Floats], known: tuple[float, ...]) -> tuple[float, ...]:
    """Exact values that recur, mostly one at a time, far from where the rest vary."""
    every = np.concatenate(readings)
    if not len(every):
        return known
    low, high = np.quantile(every, [COMMONEST_CODES, 1 - COMMONEST_CODES])
    is_far = _beyond(every, low, high)
    values, counts = np.unique(every[is_far], return_counts=True)
    is_usual = counts >= max(FEWEST_CODES, RAREST_CODE * len(every))
    rest = every[~np.isin(every, values[is_usual]) & ~np.isin(every, known)]
    if (
        not (is_usual.any() or known)
        or len(np.unique(rest[~_beyond(rest, low, high)])) < FEWEST_VALUES
    ):
        return known
    codes = [code for code in known if _is_apart(code, rest)]
    for value in values[is_usual][np.argsort(-counts[is_usual], kind="stable")].tolist():
        if value not in codes and _is_apart(value, rest) and _interrupts(value, every, high - low):
            codes.append(value)
    return tuple(sorted(codes[:MOST_CODES]))


def _interrupts(value: float, readings: Floats, spread: float) -> bool:
    """Whether it mostly comes alone and changes nothing, unlike the surge as a motor starts."""
    places = np.flatnonzero(readings[1:-1] == value)
    if 2 * (np.diff(places) == 1).sum() >= len(places):
        return False
    across = np.abs(readings[2:] - readings[:-2])
    usual = max(np.quantile(across, 0.75), spread / 2)
    return bool(np.quantile(across[places], 0.25) <= usual)


def _is_apart(value: float, rest: Floats) -> bool:
    """A few of the rest may be as wild: they are other codes, yet to recur."""
    ordered, few = np.sort(rest), min(FEWEST_CODES, len(rest) // 10)
    return bool(_beyond(np.array(value), ordered[few], ordered[-few - 1]))


def _beyond(values: Floats, low: float, high: float) -> Flags:
    return np.asarray((values < low - FAR * (high - low)) | (values > high + FAR * (high - low)))
