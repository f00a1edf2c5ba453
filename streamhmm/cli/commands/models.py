"""Commands that make models and use them without data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from streamhmm.cli.commands.options import FileOptions, Model, Out, reads_files

app = Typer()
FAMILIES = (
    "categorical, poisson, negative_binomial, gaussian, student_t, mixture, regression or bands."
)


@app.command()
@reads_files
def fit(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Each stream of each file is a sequence.")
    ],
    options: FileOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="A .yaml or .json file.")
    ] = None,
    family: Annotated[str | None, Option(metavar="NAME", help=FAMILIES)] = None,
    states: Annotated[int | None, Option(metavar="K", help="How many states.")] = None,
    labels: Annotated[
        str | None, Option(metavar="COLUMN", help="Known states: fit by counting.")
    ] = None,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Improve this model.")] = None,
    seed: Annotated[int, Option(help="Of the restarts.")] = 0,
    restarts: Annotated[int, Option(help="First guesses to try.")] = 8,
    max_iter: Annotated[int, Option(help="The most EM iterations.")] = 500,
    diagonal: Annotated[
        bool, Option("--diagonal", help="Treat a vector's features as independent.")
    ] = False,
    stays: Annotated[bool, Option("--stays", help="Also learn how long each state lasts.")] = False,
    priors: Annotated[bool, Option(help="Weak priors (MAP), or plain maximum likelihood.")] = True,
) -> None:
    """Learn a model with EM, choosing whatever is not given.

    Example: streamhmm fit beds.csv --value occupied --states 3 -o icu.yaml
    """
    from streamhmm.cli.actions.models import fit_files
    from streamhmm.cli.output import check_folder, write_model

    check_folder(output)
    search = {"seed": seed, "restarts": restarts, "max_iter": max_iter, "diagonal": diagonal}
    search |= {"states": states, "stays": stays} | ({} if priors else {"priors": None})  # type: ignore[arg-type]
    model = fit_files(files, options, family, labels, start, search)
    write_model(model, output)


@app.command()
def sample(
    model: Model,
    count: Annotated[
        int, Option("-n", metavar="N", min=1, max=100_000_000, help="How many observations.")
    ] = 100,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same series.")] = None,
    output: Out = None,
) -> None:
    """Simulate a series from a model.

    Example: streamhmm sample --model umbrella.yaml -n 1000 --seed 0 -o weather.csv
    """
    import polars as pl

    from streamhmm.cli.output import Output
    from streamhmm.formats.predictor_file import PredictorFile, load_model

    out, hmm = Output(output), load_model(model)
    if isinstance(hmm, PredictorFile):
        hmm = hmm.predictor.regime
    values, states = hmm.sample(count, seed)
    features, inputs = hmm.emission.feature_names, hmm.emission.input_names
    table = pl.DataFrame(
        dict(zip(hmm.emission.column_names, values.reshape(count, -1).T, strict=True))
    )
    value = table[list(features)].to_struct() if features else table["value"]
    state = pl.Series(hmm.states).gather(states)
    out.frames(
        [pl.DataFrame({"value": value, **{name: table[name] for name in inputs}, "state": state})]
    )
