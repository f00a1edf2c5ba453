"""Keeping score of a stream's forecasts, from the prediction that `judge` left in `work`."""

from streamhmm.engine.state.tables import Row
from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.emissions.distributions import mean
from streamhmm.hmm.inference.mixture import mixture_quantile
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import (
    DEGREES,
    DISTRIBUTION,
    LOCATIONS,
    SCALES,
    model_parts,
)

MEMORY = 1000  # observations
MISSES_MEMORY = 30


@inner
def track(
    stream: Row,
    p_value: float,
    model: Floats,
    belief: Floats,
    keys: Floats,
    values: Floats,
    previous: Floats,
    work: Floats,
) -> None:
    """Was it in the 90% interval, and nearer the forecast than the last value was?

    A vector's skill is that of its first feature.
    """
    covered = p_value >= 0.1
    stream.scored += 1
    gain = 1 / min(stream.scored, MEMORY)
    stream.coverage += gain * (covered - stream.coverage)
    stream.misses += ((not covered) - stream.misses) / MISSES_MEMORY
    if len(keys):
        likeliest, best = 0, 0.0
        for symbol in range(len(keys)):
            probability = symbol_probability(model_parts(model)[2], belief, symbol)
            if probability > best:
                likeliest, best = symbol, probability
        error, naive = 1.0 * (keys[likeliest] != values[0]), 1.0 * (previous[0] != values[0])
    else:
        expected = expected_value(model, belief, 0, work)
        error, naive = abs(values[0] - expected), abs(values[0] - previous[0])
    if error + naive < 1e101 and stream.count > 1:  # neither is missing, nor a stray symbol
        stream.error += gain * (error - stream.error)
        stream.naive_error += gain * (naive - stream.naive_error)


@inner
def expected_value(model: Floats, belief: Floats, feature: int, work: Floats) -> float:
    kind, first, total = int(model[DISTRIBUTION]), feature * len(belief), 0.0
    for k in range(len(belief)):
        location, scale = work[LOCATIONS, first + k], work[SCALES, first + k]
        total += belief[k] * mean(kind, model[DEGREES], location, scale)
    return total


@inlined
def expected_range(incident: Row, model: Floats, belief: Floats, work: Floats) -> None:
    """The 90% interval of the feature at fault."""
    kind, first = int(model[DISTRIBUTION]), incident.feature * len(belief)
    locations, scales = work[LOCATIONS, first:], work[SCALES, first:]
    incident.low = mixture_quantile(kind, model[DEGREES], belief, locations, scales, 0.05)
    incident.high = mixture_quantile(kind, model[DEGREES], belief, locations, scales, 0.95)
