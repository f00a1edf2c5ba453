"""Opening and resolving a stream's alerts by their scores, so that one incident is one alert."""

from streamhmm.engine.alerts.detector import FLATLINE, OUTLIER, UNUSUAL, Scores
from streamhmm.engine.alerts.flatline import SHORTEST_RUN
from streamhmm.hmm.kernels.compiling import inner
from streamhmm.hmm.kernels.layout import View

CALM_TO_RESOLVE = 10  # observations
CALM_TO_FORGET = 50  # until then, only something worse is a new incident
LONGEST_OPEN = 300  # by then it is the new normal, even under a model that cannot adapt
LINGERING = 1.7  # the mean surprise at which a given model plainly still fits badly
WORSE, FAR_WORSE = 1.5, 2.0  # times the last incident's peak score
NEARLY_FLAT = 4  # identical readings, which may be about to become a flatline


@inner
def life_cycle(stream: View, feed: View, incident: View, scores: Scores) -> None:
    """The alert is of whichever kind saw the incident first."""
    is_outlier = scores.outlier >= feed.alert_line
    is_flat = scores.flatline >= feed.alert_line
    score = max(scores.outlier, scores.unusual)
    opened = stream.open & (OUTLIER | UNUSUAL | FLATLINE)
    if stream.open & FLATLINE and incident.stuck_run < SHORTEST_RUN // 2:
        incident.resolved |= FLATLINE
    kind = OUTLIER if is_outlier else UNUSUAL if score >= feed.alert_line else 0
    if kind == UNUSUAL and incident.run >= NEARLY_FLAT and not opened:
        kind = 0  # wait for the plainer name
    worse = is_outlier or score > WORSE * stream.peak
    # A spike that dwarfs a lingering incident is another one.
    settled = opened == UNUSUAL and stream.count - stream.opened_at >= CALM_TO_RESOLVE
    if is_outlier and settled and score > FAR_WORSE * stream.peak:
        incident.opened |= OUTLIER
    elif is_flat and not opened:
        incident.opened |= FLATLINE
        stream.stuck = incident.flat_feature
    elif kind and not opened and stream.calm >= (CALM_TO_RESOLVE if worse else CALM_TO_FORGET):
        incident.opened |= kind
        stream.peak = 0.0
        stream.opened_at = stream.count
    # A given model's bar for outliers never rises, so an incident lasts while it fits badly.
    lingers = feed.given and stream.calm < CALM_TO_RESOLVE and scores.unease > LINGERING
    if kind or is_flat or lingers:
        stream.calm = 0
        stream.peak = max(stream.peak, score)
    else:
        stream.calm = min(stream.calm + 1, CALM_TO_FORGET)
    outlasted = stream.count - stream.opened_at >= LONGEST_OPEN and not is_flat
    if stream.calm >= CALM_TO_RESOLVE or outlasted:
        incident.resolved |= opened & (OUTLIER | UNUSUAL)
    stream.open = (stream.open | incident.opened) & ~incident.resolved
