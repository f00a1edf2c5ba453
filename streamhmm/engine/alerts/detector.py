"""Scoring each observation, and opening and resolving a stream's alerts.

memory:  totals | surprise | for each feature: flatline, and if learned, level and error
"""

import math

from streamhmm.engine.alerts.extremes import (
    BLOCK,
    BLOCKS,
    CENTRE,
    COUNT,
    RECENT,
    SIGNAL_SIZE,
    excess,
)
from streamhmm.engine.alerts.flatline import FLATLINE_SIZE, RUN, SHORTEST, flatness
from streamhmm.engine.state.tables import Row
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner

KINDS = ("outlier", "unusual", "flatline", "silence")
OUTLIER, UNUSUAL, FLATLINE, SILENCE = (1 << bit for bit in range(len(KINDS)))
SURPRISE, LEVEL, ERROR = range(3)  # what was unusual

WARM_UP = 100  # observations, before anything but a given model's outliers can fire
# How small a p-value makes an outlier, as -log p. A learned model's tails are less sure.
GIVEN_TAIL, REGIME_TAIL, DYNAMICS_TAIL = math.log(1e5), 18.0, 14.0
RARE = 9.0  # a stream that often passes this is one whose model understates its tails
# How far past its extremes each signal must go, as a share of them.
MARGINS = (0.25, 0.02, 0.25)
VECTOR_MARGIN = 0.25  # more for each feature of a vector, since any of them may be the one

CALM_TO_RESOLVE = 10  # observations
CALM_TO_FORGET = 50  # until then, only something worse is a new incident
LONGEST_OPEN = 300  # by then it is the new normal, even under a model that cannot adapt
LINGERING = 1.7

# The memory begins with how often each model's tails were passed, and with the recent mean
# surprise, which is 1 under a sound model.
REGIME_TAILS, DYNAMICS_TAILS, UNEASE, SIGNALS = range(4)


def detector_size(features: int, has_dynamics: bool) -> int:
    """`features` counts only numbers."""
    return SIGNALS + SIGNAL_SIZE + features * (FLATLINE_SIZE + 2 * SIGNAL_SIZE * has_dynamics)


@inner
def outlier_ratio(
    memory: Floats, given: bool, regime: float, dynamics: float, leads: bool
) -> float:
    """At least 1 for an outlier. Takes each model's -log p; the dynamics model's may be NaN.

    The bar rises with how often the tails have been passed, never with how far, so that one wild
    reading masks no other.
    """
    if given:
        return math.sqrt(regime / GIVEN_TAIL)
    excused, ratio = _excused(memory), 0.0
    if not (leads and dynamics < 4):  # a drift beyond every state is no surprise if it was forecast
        ratio = regime / (REGIME_TAIL * math.exp(0.3 * max(memory[REGIME_TAILS] - excused, 0.0)))
    if leads and dynamics > 0:
        ratio = max(
            ratio,
            dynamics / (DYNAMICS_TAIL * math.exp(0.3 * max(memory[DYNAMICS_TAILS] - excused, 0.0))),
        )
    # Outliers count for less, so that a few real faults leave the bar where it is.
    weight = 1.0 if ratio < 1 else 0.6
    memory[REGIME_TAILS] += weight * (regime > RARE)
    memory[DYNAMICS_TAILS] += weight * (dynamics > RARE)
    return math.sqrt(ratio)


@inner
def _excused(memory: Floats) -> float:
    """How often a sound model's tails may have been passed."""
    return float(3 + 3e-4 * memory[SIGNALS + COUNT])


@inlined
def unusual_ratio(
    memory: Floats,
    incident: Row,
    stuck: int,
    surprise: float,
    values: Floats,
    errors: Floats,
    leads: bool,
) -> tuple[float, float]:
    """At least 1 for an unusual stream, and likewise for a flat one. Notes why in `incident`.

    `values` are the numeric features, and `errors` the dynamics model's, if there is one. `stuck`
    is the feature that an open flatline alert is about.
    """
    # Where the regimes explain a stream, a long stay in one, or a jump between two, is no news.
    explained, own = not leads and memory[REGIME_TAILS] <= _excused(memory), memory[SIGNALS:]
    memory[UNEASE] += (min(surprise, 4.0) - memory[UNEASE]) / 16
    # Compressed, or a single wild reading would outweigh any number of improbable ones.
    beyond, incident.window = excess(own, math.log1p(surprise / 2.5), False, False)
    ratio, flat, is_vector = 1 + beyond - MARGINS[SURPRISE], 0.0, len(values) > 1
    incident.signal, incident.run, incident.stuck_run = (
        SURPRISE,
        0,
        SHORTEST * (len(values) > stuck),
    )
    own = own[SIGNAL_SIZE:]
    for d in range(len(values)):
        if not math.isnan(values[d]):
            share = flatness(own, values[d])
            if share > flat:
                flat, incident.flat_feature, incident.run = share, d, own[RUN]
            if d == stuck:
                incident.stuck_run = own[RUN]
        own = own[FLATLINE_SIZE:]
        for signal in range(LEVEL, ERROR + 1 if len(errors) else LEVEL):
            x = values[d] if signal == LEVEL else errors[d]
            if not math.isnan(x):
                beyond, window = excess(own, x, True, is_vector or explained)
                beyond += 1 - MARGINS[signal] - VECTOR_MARGIN * is_vector
                if beyond > ratio and (signal == LEVEL or not explained):
                    ratio, block = beyond, own[BLOCKS + window * BLOCK :]
                    incident.signal, incident.window, incident.odd_feature = signal, window, d
                    incident.recent, incident.usual = block[RECENT], block[CENTRE]
            own = own[SIGNAL_SIZE:]
    return ratio, flat


@inner
def score_of(ratio: float) -> float:
    """0 for anything ordinary, and 1 where an alert opens by default."""
    return min(max(2 * ratio - 1, 0.0), 1000.0)


@inner
def life_cycle(
    stream: Row,
    feed: Row,
    incident: Row,
    memory: Floats,
    outlier: float,
    unusual: float,
    flat: float,
) -> None:
    """One incident opens one alert, of whichever kind saw it first. Takes each kind's score."""
    is_outlier, is_flat = outlier >= feed.alert_line, flat >= feed.alert_line
    if stream.open & FLATLINE and incident.stuck_run < SHORTEST // 2:
        incident.resolved |= FLATLINE
    score, opened = max(outlier, unusual), stream.open & (OUTLIER | UNUSUAL | FLATLINE)
    kind = OUTLIER if is_outlier else UNUSUAL if score >= feed.alert_line else 0
    if kind == UNUSUAL and incident.run >= 4 and not opened:
        kind = 0  # wait, as it may be about to have a plainer name
    worse = is_outlier or score > 1.5 * stream.peak
    # A spike that dwarfs a lingering incident is another one.
    settled = opened == UNUSUAL and stream.count - stream.opened_at >= CALM_TO_RESOLVE
    if is_outlier and settled and score > 2 * stream.peak:
        incident.opened |= OUTLIER
    elif is_flat and not opened:
        incident.opened |= FLATLINE
        stream.stuck = incident.flat_feature
    elif kind and not opened and stream.calm >= (CALM_TO_RESOLVE if worse else CALM_TO_FORGET):
        incident.opened |= kind
        stream.peak, stream.opened_at = 0.0, stream.count
    # A given model's bar for outliers never rises, so an incident lasts while it fits badly.
    lingers = feed.given and stream.calm < CALM_TO_RESOLVE and memory[UNEASE] > LINGERING
    if kind or is_flat or lingers:
        stream.calm, stream.peak = 0, max(stream.peak, score)
    else:
        stream.calm = min(stream.calm + 1, CALM_TO_FORGET)
    outlasted = stream.count - stream.opened_at >= LONGEST_OPEN and not is_flat
    if stream.calm >= CALM_TO_RESOLVE or outlasted:
        incident.resolved |= opened & (OUTLIER | UNUSUAL)
    stream.open = (stream.open | incident.opened) & ~incident.resolved
