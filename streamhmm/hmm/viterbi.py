"""The most likely path of states, and the probability of any path."""

import math

import numpy as np

from streamhmm.hmm.compiled import Floats, Ints, copy, inner, kernel
from streamhmm.hmm.filtering import likelihood_blocks
from streamhmm.hmm.series import START, STAY, Links


def best_path(
    model: Floats, log_initial: Floats, log_moves: Floats, rows: Floats, links: Links
) -> Ints:
    scores, path = np.empty((len(rows), len(log_initial))), np.empty(len(rows), dtype=np.int64)
    for block, logs in likelihood_blocks(model, rows):
        _extend(log_initial, log_moves, logs, links, block.start, scores)
    _trace_back(np.ascontiguousarray(log_moves.T), links, scores, path)
    return path


def path_log_probability(
    model: Floats, log_initial: Floats, log_moves: Floats, rows: Floats, links: Links, path: Ints
) -> float:
    total = np.where(links == START, log_initial[path], log_moves[np.roll(path, 1), path]).sum()
    for block, logs in likelihood_blocks(model, rows):
        total += np.take_along_axis(logs, path[block, None], axis=1).sum()
    return float(total)


@kernel
def _extend(
    log_initial: Floats, log_moves: Floats, logs: Floats, links: Links, first: int, scores: Floats
) -> None:
    """Score the best path into each state. Which one it was is worked out again on the way back."""
    states = len(log_initial)
    for n in range(len(logs)):
        t = first + n
        score = scores[t]
        if links[t] == START:
            copy(log_initial, score)
        elif links[t] == STAY:
            copy(scores[t - 1], score)
        else:
            for j in range(states):
                score[j] = -math.inf
            for i in range(states):
                before = scores[t - 1, i]
                for j in range(states):
                    through = before + log_moves[i, j]
                    score[j] = through if through > score[j] else score[j]
        # As in filtering, an impossible observation is followed if it can be, or else ignored.
        best = _best_sum(score, logs[n])[1]
        if best > -math.inf:
            for j in range(states):
                score[j] += logs[n, j] - best
        elif _best_sum(logs[n], logs[n])[1] > -math.inf:
            copy(logs[n], score)


@kernel
def _trace_back(log_arrivals: Floats, links: Links, scores: Floats, path: Ints) -> None:
    for t in range(len(path) - 1, -1, -1):
        best = -math.inf
        if t + 1 < len(path) and links[t + 1] == STAY:
            path[t], best = path[t + 1], 0.0
        elif t + 1 < len(path) and links[t + 1] != START:
            path[t], best = _best_sum(scores[t], log_arrivals[path[t + 1]])
        if best == -math.inf:
            path[t] = _best_sum(scores[t], scores[t])[0]


@inner
def _best_sum(first: Floats, second: Floats) -> tuple[int, float]:
    place, best = 0, -math.inf
    for i in range(len(first)):
        if first[i] + second[i] > best:
            place, best = i, first[i] + second[i]
    return place, best
