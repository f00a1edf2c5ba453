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
from streamhmm.hmm.kernels.compiling import Floats, inner, kernel
from streamhmm.hmm.kernels.layout import (
    FAMILY,
    FEATURES,
    LOCATIONS,
    ROW,
    SCALES,
    STATES,
    model_parts,
)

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
def log_likelihoods(model: Floats, columns: Floats, out: Floats) -> None:
    """log p(row | state) for each state and step: 0 if the row is missing, -inf if impossible.

    `columns` is the rows transposed, and `out` is flat, state by state: loops run over time.
    """
    family, parameters = model[FAMILY], model_parts(model)[2]
    if family == gaussian.CODE:
        gaussian.log_likelihoods(model, parameters, columns, out)
    elif family == regression.CODE:
        regression.log_likelihoods(model, parameters, columns, out)
    elif family == categorical.CODE:
        categorical.log_likelihoods(model, parameters, columns, out)
    elif family == poisson.CODE:
        poisson.log_likelihoods(model, parameters, columns, out)
    elif family == negative_binomial.CODE:
        negative_binomial.log_likelihoods(model, parameters, columns, out)
    elif family == student.CODE:
        student.log_likelihoods(model, parameters, columns, out)
    else:
        correlated.log_likelihoods(model, parameters, columns, out)


@inner
def locate(model: Floats, work: Floats) -> None:
    """Set each feature's location and scale by state, given the work row's earlier features."""
    family, parameters = model[FAMILY], model_parts(model)[2]
    if family == regression.CODE:
        regression.locate(model, parameters, work[ROW], work[LOCATIONS], work[SCALES])
    elif family == correlated.CODE:
        correlated.locate(model, parameters, work[ROW], work[LOCATIONS], work[SCALES])
    else:  # they are fixed, and the parameters begin with them
        size = int(model[STATES] * model[FEATURES])
        for i in range(size):
            work[LOCATIONS, i], work[SCALES, i] = parameters[i], parameters[size + i]
