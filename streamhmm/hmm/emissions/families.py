"""The list of emission families, and the kernels that dispatch on a packed model's family."""

import math
from typing import Any

from streamhmm.base.documents import parse
from streamhmm.hmm.emissions import (
    categorical,
    correlated,
    gaussian,
    negative_binomial,
    poisson,
    student,
)
from streamhmm.hmm.emissions.bands import baseline
from streamhmm.hmm.emissions.bands import emission as bands
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.mixture import Mixed
from streamhmm.hmm.emissions.regression import emission as regression
from streamhmm.hmm.kernels.compiling import Floats, copy, inner, kernel
from streamhmm.hmm.kernels.layout import (
    Packed,
    View,
    Work,
    header_of,
    mixing_of,
    parameters_of,
    workspace,
)

FAMILIES: dict[str, type[Emission]] = {
    "categorical": categorical.Categorical,
    "poisson": poisson.Poisson,
    "negative_binomial": negative_binomial.NegativeBinomial,
    "gaussian": gaussian.Gaussian,
    "student_t": student.Student,
    "mixture": Mixed,
    "regression": regression.Regression,
    "bands": bands.Bands,
}


def family_named(name: object) -> type[Emission]:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {name!r:.40}")
    return FAMILIES[name]


def emission_from(given: Any) -> Emission:
    """A model file's `emission`, of whichever family it names."""
    if isinstance(given, Emission):
        return given
    if not isinstance(given, dict):
        raise ValueError("expected keys and values, beginning with `family`")
    family = str(given.get("family")).lower()
    return parse(family_named(family), given | {"family": family})


@kernel
def log_likelihoods(model: Packed, columns: Floats, out: Floats) -> None:
    """log p(row | state) for each state and step: 0 if the row is missing, -inf if impossible.

    `columns` is the rows transposed, and `out` is flat, state by state: loops run over time.
    It needs room for each component.
    """
    header = header_of(model)
    parameters = parameters_of(model).emission
    if header.family == gaussian.CODE:
        gaussian.log_likelihoods(header, parameters, columns, out)
    elif header.family == regression.CODE:
        regression.log_likelihoods(model, columns, out)
    elif header.family == baseline.CODE:
        bands.log_likelihoods(model, columns, out)
    elif header.family == categorical.CODE:
        categorical.log_likelihoods(header, parameters, columns, out)
    elif header.family == poisson.CODE:
        poisson.log_likelihoods(header, parameters, columns, out)
    elif header.family == negative_binomial.CODE:
        negative_binomial.log_likelihoods(header, parameters, columns, out)
    elif header.family == student.CODE:
        student.log_likelihoods(header, parameters, columns, out)
    else:
        correlated.log_likelihoods(header, parameters, columns, out)
    if header.components > header.states:
        _add_components(model, columns.shape[1], out)
    if header.outermost:
        _give_the_tails_to_the_outermost(header, columns[0], out)


@inner
def _add_components(model: Packed, steps: int, out: Floats) -> None:
    """In place, since no state comes after its first component."""
    owners, weights = mixing_of(model)
    for c in range(len(owners)):
        log_weight, state = math.log(weights[c]), out[int(owners[c]) * steps :]
        is_first = c == 0 or owners[c - 1] != owners[c]
        for t in range(steps):
            part, rest = out[c * steps + t] + log_weight, -math.inf if is_first else state[t]
            state[t] = max(part, rest)
            if min(part, rest) > state[t] - 40:  # or it would change nothing
                state[t] += math.log1p(math.exp(-abs(part - rest)))


@inner
def _give_the_tails_to_the_outermost(header: View, values: Floats, out: Floats) -> None:
    """Beyond an outermost state's level, no other fits as well, and the less so the further out."""
    steps, last = len(values), header.states - 1
    for t in range(steps):
        side = int(values[t] > header.edges[1])
        if side or values[t] < header.edges[0]:
            z = min(abs(values[t] - header.edges[side]) / header.edge_spreads[side], 1e6)
            most = out[side * last * steps + t] - 0.5 * z * z
            for k in range(header.outermost, header.states):
                i = (last - k if side else k) * steps + t
                out[i] = min(out[i], most)


@inner
def locate(model: Packed, work: Work) -> None:
    """Set each feature's location and scale by component, given the row's earlier features."""
    header = header_of(model)
    parameters = parameters_of(model).emission
    room = workspace(work)
    if header.family == regression.CODE:
        regression.locate(model, room.row, room.locations, room.scales)
    elif header.family == baseline.CODE:
        bands.locate(model, room.row, room.locations, room.scales)
    elif header.family == correlated.CODE:
        correlated.locate(header, parameters, room.row, room.locations, room.scales)
    else:  # they are fixed, and the parameters begin with them
        size = header.components * header.features
        copy(parameters[:size], room.locations)
        copy(parameters[size : 2 * size], room.scales)
