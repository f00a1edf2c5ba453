"""The list of emission families, and the kernels that dispatch on a packed model's family."""

from streamhmm.hmm.emissions import (
    categorical,
    correlated,
    gaussian,
    negative_binomial,
    poisson,
    student,
)
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.regression import emission as regression
from streamhmm.hmm.kernels.compiling import Floats, copy, inner, kernel
from streamhmm.hmm.kernels.layout import Packed, Work, header_of, parameters_of, workspace

FAMILIES: dict[str, type[Emission]] = {
    "categorical": categorical.Categorical,
    "poisson": poisson.Poisson,
    "negative_binomial": negative_binomial.NegativeBinomial,
    "gaussian": gaussian.Gaussian,
    "student_t": student.Student,
    "regression": regression.Regression,
}


def family_named(name: object) -> type[Emission]:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {name!r:.40}")
    return FAMILIES[name]


@kernel
def log_likelihoods(model: Packed, columns: Floats, out: Floats) -> None:
    """log p(row | state) for each state and step: 0 if the row is missing, -inf if impossible.

    `columns` is the rows transposed, and `out` is flat, state by state: loops run over time.
    """
    header = header_of(model)
    parameters = parameters_of(model).emission
    if header.family == gaussian.CODE:
        gaussian.log_likelihoods(header, parameters, columns, out)
    elif header.family == regression.CODE:
        regression.log_likelihoods(model, columns, out)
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


@inner
def locate(model: Packed, work: Work) -> None:
    """Set each feature's location and scale by state, given the row's earlier features."""
    header = header_of(model)
    parameters = parameters_of(model).emission
    room = workspace(work)
    if header.family == regression.CODE:
        regression.locate(model, room.row, room.locations, room.scales)
    elif header.family == correlated.CODE:
        correlated.locate(header, parameters, room.row, room.locations, room.scales)
    else:  # they are fixed, and the parameters begin with them
        size = header.states * header.features
        copy(parameters[:size], room.locations)
        copy(parameters[size : 2 * size], room.scales)
