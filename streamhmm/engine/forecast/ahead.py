"""The kernels that look several steps ahead, by analogues or by direct regressions."""

from typing import NamedTuple

from streamhmm.engine.forecast.analogues import (
    NEIGHBOUR,
    NEIGHBOUR_SIZE,
    NEIGHBOURS,
    find_neighbours,
    library_of,
    mode_of,
    sequel,
    summarise_sample,
)
from streamhmm.engine.forecast.bounds import bounded, bounds_of, keep_to
from streamhmm.engine.forecast.direct import (
    DIRECT,
    FIT,
    FIT_SIZE,
    error_at,
    locate_ahead,
    score_on_path,
)
from streamhmm.engine.forecast.profiles import ORIGIN_SIZE, set_origin
from streamhmm.engine.step.layout import Running, running_of
from streamhmm.hmm.emissions.distributions import ANSCOMBE, ROOT_STUDENT, unroot
from streamhmm.hmm.emissions.regression.regressors import feature_past
from streamhmm.hmm.inference.implied import mean_beliefs
from streamhmm.hmm.kernels.compiling import Floats, inner, kernel
from streamhmm.hmm.kernels.layout import Filter, Work, filter_memory, header_of
from streamhmm.hmm.kernels.special import ndtri
from streamhmm.hmm.kernels.views import records, scratch


class Ahead(NamedTuple):
    """What is asked for, and room for the answers. The features are the models'."""

    levels: Floats
    inputs: Floats  # by step; NaN where they are not known
    normals: Floats  # by path and feature; see `score_on_path`
    beliefs: Floats  # by step, like the next
    summaries: Floats  # each feature's mean and quantiles
    paths: Floats  # by path, step and feature


@inner
def by_analogues(
    running: Running, levels: Floats, steps: int, out: Floats, summaries: Floats, paths: Floats
) -> bool:
    """Returns whether it could. `out` and `summaries` are flat, and `paths` may have no room."""
    nearest = records(scratch(NEIGHBOURS * NEIGHBOUR_SIZE), NEIGHBOUR)
    if not (
        len(running.analogues) and find_neighbours(running.analogues, running.moment[0], nearest)
    ):
        return False
    library, sample = library_of(running.analogues), scratch(NEIGHBOURS)
    states = len(library.modes)
    for step in range(steps):
        belief = out[step * states : (step + 1) * states]
        for k in range(states):
            belief[k] = 0.0
        for n in range(NEIGHBOURS):
            sample[n] = x = sequel(library, running.moment[0], nearest[n], step + 1)
            belief[mode_of(library, x)] += 1 / NEIGHBOURS
            if len(paths):
                paths[n * steps + step] = x
        summarise_sample(sample, levels, summaries[step * (1 + len(levels)) :])
    return True


@kernel
def look_by_analogues(
    packed: Floats,
    memory: Floats,
    work: Work,
    levels: Floats,
    beliefs: Floats,
    summaries: Floats,
    paths: Floats,
) -> bool:
    running = running_of(packed, memory, work)
    steps = len(summaries) // (1 + len(levels))
    return by_analogues(running, levels, steps, beliefs, summaries, paths)


@kernel
def look_directly(packed: Floats, memory: Floats, work: Work, ahead: Ahead) -> None:
    running = running_of(packed, memory, work)
    model, own, _ = running.dynamics
    header, past = header_of(model), filter_memory(model, own).past
    width = records(running.direct, DIRECT)[0].regressors
    size, is_counts = 1 + len(ahead.levels), header.distribution == ROOT_STUDENT
    known, blend = scratch(ORIGIN_SIZE + width), scratch(FIT_SIZE + width)
    fit, scores = records(blend, FIT)[0], scratch(len(ahead.levels))
    for n in range(len(scores)):
        scores[n] = ndtri(ahead.levels[n], 0)
    for step in range(len(ahead.summaries)):
        for d in range(header.features):
            set_origin(model, past, running.profiles, d, step + 1, ahead.inputs[step], known)
            horizon = step + 1 + int(feature_past(model, past, d)[0].skipped)
            centre, scale = locate_ahead(running.direct, d, horizon, known, blend)
            summary = ahead.summaries[step, d * size :]
            summary[0] = centre + scale * fit.mean
            if is_counts:  # the mean of a square
                spread = scale * (error_at(fit, 1.0) - error_at(fit, -1.0)) / 2
                summary[0] = max(max(summary[0], 0.0) ** 2 + spread**2 - ANSCOMBE, 0.0)
            for n in range(len(scores)):
                z = centre + scale * error_at(fit, scores[n])
                summary[1 + n] = unroot(z) if is_counts else z
            for path in range(len(ahead.paths)):
                z = centre + scale * error_at(fit, score_on_path(fit, ahead.normals[path, d], step))
                ahead.paths[path, step, d] = unroot(z) if is_counts else z


@kernel
def follow_paths(
    packed: Floats, memory: Floats, spare: Floats, work: Work, paths: Floats, beliefs: Floats
) -> None:
    """The regime model's mean belief at each step, if the readings go along those paths."""
    model, own, room = running_of(packed, memory, work).regime
    mean_beliefs(Filter(model, spare[: len(own)], room), own, paths, beliefs)


@kernel
def set_bounds(
    packed: Floats,
    memory: Floats,
    work: Work,
    given: tuple[float, float],
    ahead: Ahead,
    out: Floats,
) -> None:
    """Keep summaries and paths within each feature's bounds, and write those."""
    running, size = running_of(packed, memory, work), 1 + len(ahead.levels)
    for d in range(len(out)):
        bounds = bounds_of(running.extremes, int(running.sources[d]), given)
        out[d, 0], out[d, 1], out[d, 2] = bounds.low, bounds.high, bounds.is_whole
        for step in range(len(ahead.summaries)):
            keep_to(bounds, ahead.summaries[step, d * size : (d + 1) * size])
            for path in range(len(ahead.paths)):
                ahead.paths[path, step, d] = bounded(ahead.paths[path, step, d], bounds)


@kernel
def share_passing(paths: Floats, d: int, limit: float, side: float, out: Floats) -> None:
    """By each step. `side` is 1 for above, and -1 for below."""
    for path in range(len(paths)):
        has_passed = False
        for step in range(len(out)):
            has_passed |= side * (paths[path, step, d] - limit) > 0
            out[step] += has_passed / len(paths)
