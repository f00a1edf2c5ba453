"""Which state a stream is in, since when, for how much longer, and when that has surely changed."""

import math

from streamhmm.engine.step.layout import Running
from streamhmm.hmm.inference.phases import steps_left
from streamhmm.hmm.kernels.compiling import argmax, inner
from streamhmm.hmm.kernels.layout import View, filter_memory

SURE = 0.95  # belief
SURE_READINGS = 5  # for which a state must have been the likeliest, where no belief gets that high
PACE_GAIN = 0.1
REGULAR = 0.7  # the share of gaps that must be near the usual one, for steps to mean a time


@inner
def note_gap(stream: View, gap: int) -> None:
    """Follow the usual time between readings. A wild gap moves it no more than a mild one."""
    if gap > 0:
        stream.pace = stream.pace or gap
        ratio = gap / stream.pace
        stream.pace *= min(max(ratio, 0.5), 2.0) ** PACE_GAIN
        stream.irregular += PACE_GAIN * ((not 2 / 3 < ratio < 1.5) - stream.irregular)


@inner
def step_length(stream: View, feed: View) -> float:
    """0 if it has no usual one."""
    return float(feed.interval or (stream.pace if stream.irregular < 1 - REGULAR else 0.0))


@inner
def note_state(stream: View, result: View, running: Running, is_redone: bool) -> None:
    """After an update. States are known by their labels, which outlast a refit."""
    belief = filter_memory(running.regime.model, running.regime.memory).belief
    state = argmax(belief)
    label = running.labels[state]
    if is_redone:
        stream.label, stream.since = stream.label_before, stream.since_before
    stream.label_before, stream.since_before = stream.label, stream.since
    if label != stream.label:
        stream.label, stream.since = label, result.ts
        stream.in_state = 0
    stream.in_state = min(stream.in_state + 1, SURE_READINGS)
    if label != stream.sure_label and (belief[state] >= SURE or stream.in_state == SURE_READINGS):
        for k in range(len(belief)):
            if running.labels[k] == stream.sure_label:
                result.left = k
        result.lasted = (stream.since - stream.sure_since) / 1e6
        stream.came_from = stream.sure_label
        stream.sure_label, stream.sure_since = label, stream.since


@inner
def report_stay(stream: View, feed: View, result: View, running: Running) -> None:
    model, memory, _ = running.regime
    result.state = argmax(filter_memory(model, memory).belief)
    # They differ only after a refit that no observation has yet followed.
    result.since = stream.since if running.labels[result.state] == stream.label else stream.clock
    step = step_length(stream, feed)
    result.stay_seconds = steps_left(model, memory, result.state) * step / 1e6 if step else math.nan
