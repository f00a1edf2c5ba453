"""Opening and resolving a stream's alerts."""

import math

from streamhmm.engine.tables import Row
from streamhmm.hmm.compiled import inner

KINDS = ("outlier",)
OUTLIER = 1
DETECTOR_SIZE = 0
OUTLIER_P = 1e-5
CALM_TO_RESOLVE = 5


@inner
def watch(stream: Row, result: Row, incident: Row) -> None:
    p_value = result.p_value
    result.anomaly_score = max(0.0, min(-math.log10(p_value + 1e-300), 300.0) - 2)
    if p_value < OUTLIER_P:
        stream.calm = 0
        incident.opened = OUTLIER & ~stream.open
        stream.open |= OUTLIER
    else:
        stream.calm += 1
        if stream.calm >= CALM_TO_RESOLVE:
            incident.resolved, stream.open = stream.open, 0
