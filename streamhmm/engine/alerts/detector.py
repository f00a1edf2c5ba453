"""Scoring each observation for each kind of alert.

Each kind has a ratio that reaches 1 at the default line, and its score is 2 × ratio - 1.

    outlier   √(surprise / bar), where surprise is -log p
    unusual   1 + the excess of a signal's recent mean over its past extremes - a margin
    flatline  the current run of one value / the longest that would be usual

Its memory is a DETECTOR, then RUNS for each feature, and then, with a dynamics model, a SIGNAL for
each feature's level and another for its error.
"""

import math
from typing import NamedTuple

from streamhmm.engine.alerts.extremes import SIGNAL, SIGNAL_SIZE, WINDOWS, excess, remember, settle
from streamhmm.engine.alerts.flatline import RUNS, RUNS_SIZE, SHORTEST_RUN, flatness, sits_still
from streamhmm.engine.alerts.precedents import JUMPS, is_familiar, remember_jump
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View, record
from streamhmm.hmm.kernels.views import records

SURPRISE, LEVEL, ERROR = range(3)  # the signals

WARM_UP = 100  # observations, before anything but a given model's outliers can fire
# How small a p-value makes an outlier, as -log p. A learned model's tails are less sure.
GIVEN_TAIL, REGIME_TAIL, DYNAMICS_TAIL = math.log(1e5), 18.0, 14.0
RARE = 9.0  # a stream that often passes this is one whose model understates its tails
# Each time beyond what a sound model would have raises the bar by about a third. Lower it, and
# heavy-tailed streams alert for longer; raise it, and they go deaf sooner.
BAR_GROWTH = 0.3
OUTLIER_WEIGHT = 0.6  # an outlier raises the bar less, so that a few real faults leave it be
ORDINARY = 4.0  # a surprise below this, a p-value of 2%, is no news
# Surprise counts in full up to about this, and beyond it by its logarithm. Otherwise one wild
# reading would outweigh any number of improbable ones.
COMPRESSION = 2.5
# How far past its extremes each signal must go, as a share of them.
MARGINS = (0.25, 0.25, 0.4)
VECTOR_MARGIN = 0.1  # more for each feature of a vector, since any of them may be the one
UNEASE_STEPS = 16
FITTING = 1.7  # the mean surprise above which a model plainly fits badly
CALM = 10  # observations that end an incident
LONGEST_INCIDENT = 300  # by then it is the new normal, unless the model is pinned

DETECTOR, DETECTOR_SIZE = record(
    ("regime_tails", "f8"),  # how often each model's surprise was RARE
    ("dynamics_tails", "f8"),
    ("unease", "f8"),  # the recent mean surprise, which is 1 under a sound model
    ("surprise", SIGNAL),
    ("jumps", JUMPS),  # that began incidents
    ("last", "f8"),
    # The current incident, by the default line. A replay finds it again, which an alert could not.
    ("length", "i8"),
    ("calm", "i8"),
    ("is_excused", "i8"),  # it began during the warm-up
    ("adopted_at", "i8"),
)


class Evidence(NamedTuple):
    regime: float  # each model's surprise; NaN for a dynamics model that is not there
    dynamics: float
    dynamics_leads: bool
    has_modes: bool
    values: Floats  # the numeric features
    errors: Floats  # the dynamics model's, if there is one
    is_fault: bool  # someone has said so, and nothing may be learned from it


class Scores(NamedTuple):
    outlier: float
    unusual: float
    flatline: float
    unease: float
    since_adoption: float  # observations


def detector_size(features: int, has_dynamics: bool) -> int:
    """`features` counts only numbers."""
    return DETECTOR_SIZE + features * (RUNS_SIZE + 2 * SIGNAL_SIZE * has_dynamics)


@inner
def detect(memory: Floats, evidence: Evidence, stream: View, feed: View, incident: View) -> Scores:
    """Take in an observation, and note in `incident` what is oddest about it."""
    detector = records(memory, DETECTOR)[0]
    middle = DETECTOR_SIZE + len(evidence.values) * RUNS_SIZE
    surprise = evidence.regime
    # A vector's features drift apart from its regimes too easily to judge it by them.
    if len(evidence.errors) > 1 and evidence.dynamics_leads and not math.isnan(evidence.dynamics):
        surprise = evidence.dynamics
    surprise = max(surprise, 0.0)  # it may have rounded to just below

    runs, signals = records(memory[DETECTOR_SIZE:middle], RUNS), records(memory[middle:], SIGNAL)
    flat = _flatline(runs, evidence, stream.stuck, incident)
    is_scalar = len(evidence.values) == 1 and evidence.values[0] < SYMBOL_FLOOR
    # Such a stream is at one level or another, or caught on its way between. No model's tails
    # fit that, so only its level is judged.
    is_still = is_scalar and len(signals) > 0 and sits_still(runs[0])
    jump = evidence.values[0] - detector.last if is_scalar else math.nan
    detector.last = evidence.values[0] if is_scalar else detector.last

    unusual = _unusual(detector, signals, surprise, evidence, is_still, incident)
    outlier = (
        math.sqrt(surprise / GIVEN_TAIL) if feed.given else _outlier(detector, surprise, evidence)
    )
    if is_still:
        outlier = min(outlier, unusual) * (incident.window == 0)
    elif outlier > 0.5 and not feed.given and is_familiar(detector.jumps, jump):
        outlier = 0.5
    if outlier >= 1 and not (detector.length or evidence.is_fault):
        remember_jump(detector.jumps, jump)
    weight = 0.0 if evidence.is_fault else 1.0 if outlier < 1 else OUTLIER_WEIGHT
    detector.regime_tails += weight * (surprise > RARE)
    detector.dynamics_tails += weight * (evidence.dynamics > RARE)
    detector.unease += (min(surprise, ORDINARY) - detector.unease) / UNEASE_STEPS
    _follow_incident(detector, signals, max(outlier, unusual) >= 1, evidence.is_fault, feed)

    count = detector.surprise.count
    warm, is_excused = count > WARM_UP, detector.is_excused != 0
    return Scores(
        as_score(outlier) if (warm and not is_excused) or feed.given else 0.0,
        as_score(unusual) if warm and not is_excused else 0.0,
        as_score(flat) if warm and not feed.hold else 0.0,
        detector.unease,
        count - detector.adopted_at if detector.adopted_at else math.inf,
    )


@inner
def _follow_incident(
    detector: View, signals: View, is_hot: bool, is_fault: bool, feed: View
) -> None:
    """Keep what happens during an incident out of what later ones are compared with."""
    count = detector.surprise.count
    detector.calm = 0 if is_hot else detector.calm + 1
    detector.length += is_hot or detector.length > 0
    detector.is_excused |= is_hot and count < WARM_UP
    apart = detector.length > 0 and not detector.is_excused
    remember(detector.surprise, apart, is_fault)
    for i in range(len(signals)):
        remember(signals[i], apart, is_fault)
    has_lasted = detector.length >= LONGEST_INCIDENT and (feed.refits or detector.is_excused != 0)
    has_lasted &= not is_fault
    if detector.length and (detector.calm >= CALM or has_lasted):
        stays = has_lasted or detector.is_excused != 0
        settle(detector.surprise, stays)
        for i in range(len(signals)):
            settle(signals[i], stays)
        detector.adopted_at = count if has_lasted else detector.adopted_at
        detector.length = detector.is_excused = 0


@inner
def _outlier(detector: View, regime: float, evidence: Evidence) -> float:
    """Under a learned model.

    The bar rises with how often the tails have been passed, never with how far, so that one wild
    reading masks no other.
    """
    dynamics, leads = evidence.dynamics, evidence.dynamics_leads
    ratio = 0.0
    if not (leads and dynamics < ORDINARY):  # a drift beyond every state is fine if it was forecast
        ratio = regime / (REGIME_TAIL * _raised(detector, detector.regime_tails))
    if leads and dynamics > 0:
        ratio = max(ratio, dynamics / (DYNAMICS_TAIL * _raised(detector, detector.dynamics_tails)))
    return math.sqrt(ratio)


@inner
def _raised(detector: View, tails: float) -> float:
    """The factor by which a model's bar has risen."""
    excused = 3 + 3e-4 * detector.surprise.count  # a sound model passes RARE once in 8,000
    return math.exp(BAR_GROWTH * max(tails - excused, 0.0))


@inner
def _unusual(
    detector: View,
    signals: View,
    surprise: float,
    evidence: Evidence,
    is_still: bool,
    incident: View,
) -> float:
    # Where the regimes explain a stream, a long stay in one, or a jump between two, is no news.
    is_sound = evidence.has_modes or _raised(detector, detector.regime_tails) == 1
    explained = is_sound and not evidence.dynamics_leads
    is_vector = len(evidence.values) > 1
    compressed = math.log1p(surprise / COMPRESSION)
    beyond, incident.window = excess(
        detector.surprise, compressed, False, False, WINDOWS * (not is_still)
    )
    incident.signal = SURPRISE
    ratio = 1 + beyond - MARGINS[SURPRISE]
    for i in range(len(signals)):
        feature, kind = i // 2, LEVEL + i % 2
        x = evidence.values[feature] if kind == LEVEL else evidence.errors[feature]
        if not evidence.values[feature] < SYMBOL_FLOOR or math.isnan(x):
            continue
        windows = WINDOWS // 2 if explained and not is_still else WINDOWS
        if kind == ERROR and (is_still or explained):
            windows = 0
        beyond, w = excess(signals[i], x, True, is_vector or explained, windows)
        beyond += 1 - MARGINS[kind] - VECTOR_MARGIN * is_vector
        if beyond > ratio:
            ratio = beyond
            incident.signal = kind
            incident.window = w
            incident.odd_feature = feature
            incident.recent = signals[i].windows[w].recent
            incident.usual = signals[i].windows[w].centre
    return ratio


@inner
def _flatline(runs: View, evidence: Evidence, stuck: int, incident: View) -> float:
    """`stuck` is the feature that an open flatline alert is about."""
    values, ratio = evidence.values, 0.0
    incident.run = 0
    incident.stuck_run = SHORTEST_RUN * (len(values) > stuck)
    for feature in range(len(values)):
        if values[feature] < SYMBOL_FLOOR:
            share = flatness(runs[feature], values[feature], evidence.is_fault)
            if share > ratio:
                ratio = share
                incident.flat_feature = feature
                incident.run = runs[feature].length
            if feature == stuck:
                incident.stuck_run = runs[feature].length
    return ratio


@inner
def as_score(ratio: float) -> float:
    """0 for anything ordinary, and 1 where an alert opens by default."""
    return min(max(2 * ratio - 1, 0.0), 1000.0)
