"""Opening and resolving a stream's alerts by their scores, so that one incident is one alert."""

from streamhmm.engine.alerts.detector import CALM, FITTING, Scores
from streamhmm.engine.alerts.flatline import SHORTEST_RUN
from streamhmm.engine.alerts.kinds import FLATLINE, OFF_SCHEDULE, OUTLIER, STUCK, UNUSUAL
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View

CALM_TO_FORGET = 50  # observations, until which only something worse is a new incident
LASTING = 30  # observations; if an incident that long ends at a refit, it is the model that moved
WORSE, FAR_WORSE = 1.5, 2.0  # times the last incident's peak score
STILL_THERE = 0.6  # the share of the last readings that show a shift to have stayed
NEARLY_FLAT = 4  # identical readings, which may be about to become a flatline


@inner
def follow_shift(stream: View, incident: View, numbers: Floats) -> None:
    """After an observation: whether the readings are still where the last incident took them."""
    if incident.opened & (OUTLIER | UNUSUAL):
        value = numbers[incident.feature] if len(numbers) else 0.0
        stream.odd_feature, stream.beyond = incident.feature, 0.0
        stream.side = 1.0 * (value > incident.high) - 1.0 * (value < incident.low)
        near = 2 * (incident.high - incident.low)  # so that another mode is not past it
        stream.edge = (
            max(incident.high, value - near) if stream.side > 0 else min(incident.low, value + near)
        )
    elif stream.odd_feature < len(numbers):
        is_beyond = (numbers[stream.odd_feature] - stream.edge) * stream.side > 0
        stream.beyond += (is_beyond - stream.beyond) / (CALM / 2)


@inner
def life_cycle(stream: View, feed: View, incident: View, scores: Scores) -> None:
    """The alert is of whichever kind saw the incident first, unless a plainer one follows."""
    is_outlier = scores.outlier >= feed.alert_line
    is_flat = scores.flatline >= feed.alert_line
    score = max(scores.outlier, scores.unusual)
    opened = stream.open & (OUTLIER | UNUSUAL | FLATLINE)
    explained = (stream.open | incident.opened) & (STUCK | OFF_SCHEDULE)
    if stream.open & FLATLINE and incident.stuck_run < SHORTEST_RUN // 2:
        incident.resolved |= FLATLINE
    kind = OUTLIER if is_outlier else UNUSUAL if score >= feed.alert_line else 0
    is_hot = kind != 0 or is_flat
    if kind == UNUSUAL and incident.run >= NEARLY_FLAT and not opened:
        kind, is_hot = 0, is_flat  # wait for the plainer name
    worse = is_outlier or score > WORSE * stream.peak
    age = stream.count - stream.opened_at
    # A spike in a lingering incident is another one, if it is the first or dwarfs the rest.
    dwarfs = is_outlier and age >= CALM and (opened == UNUSUAL or score > FAR_WORSE * stream.peak)
    dwarfs &= not opened & FLATLINE  # the reading that ends one is bound to surprise
    is_new = stream.calm >= (CALM if worse else CALM_TO_FORGET) and not (opened or explained)
    if incident.opened & STUCK:
        incident.closed |= opened & UNUSUAL
    elif is_flat and not (opened & ~UNUSUAL or explained):
        incident.closed |= opened
        incident.opened |= FLATLINE
        stream.stuck = incident.flat_feature
    elif kind and (dwarfs or is_new):
        incident.closed |= opened & kind
        incident.opened |= kind
        stream.peak = 0.0
        stream.opened_at = stream.count
    # A given model's bar for outliers never rises, so an incident lasts while it fits badly.
    if is_hot or (feed.given and stream.calm < CALM and scores.unease > FITTING):
        stream.calm = 0
        stream.peak = max(stream.peak, score)
        stream.hot_model = stream.model
    else:
        stream.calm = min(stream.calm + 1, CALM_TO_FORGET)
    is_still_there = stream.beyond > STILL_THERE
    if stream.calm >= CALM and not (stream.at_fault & opened and is_still_there):
        incident.resolved |= opened & (OUTLIER | UNUSUAL)
        refitted = stream.model != stream.hot_model and age >= LASTING
        if refitted or scores.since_adoption <= age or is_still_there:
            incident.adopted |= opened & (OUTLIER | UNUSUAL) & ~stream.at_fault
