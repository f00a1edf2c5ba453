"""Commands that answer questions about a file."""

from typing import Annotated

from typer import Option, Typer

from streamhmm.cli.commands.options import (
    HISTORY,
    File,
    FileOptions,
    History,
    Model,
    OptionalModel,
    Out,
    Quantiles,
    reads_files,
)

app = Typer()


@app.command()
@reads_files
def filter(
    file: File,
    options: FileOptions,
    model: OptionalModel = None,
    quantiles: Quantiles = None,
    steps: Annotated[
        int | None, Option(metavar="H", help="Forecast this many steps ahead.")
    ] = None,
    alerts: Annotated[
        bool, Option("--alerts", help="Print the alerts in place of results.")
    ] = False,
    output: Out = None,
) -> None:
    """Run the worker's engine over a file and print its result records.

    Example: streamhmm filter beds.csv --value occupied --time date --stream ward
    """
    from streamhmm.cli.actions import analysis
    from streamhmm.cli.following import pieces
    from streamhmm.cli.output import Output

    out, forecast = (
        Output(output),
        {"quantiles": quantiles and quantiles.split(","), "steps": steps},
    )
    for loaded in pieces(file, options, model, forecast, follow=output is None):
        (analysis.alerted if alerts else analysis.filtered)(loaded, out.in_zone_of([loaded.feed]))


@app.command()
@reads_files
def backtest(
    file: File,
    options: FileOptions,
    steps: Annotated[int, Option(metavar="H", min=1, max=1000, help="The longest horizon.")] = 7,
    model: OptionalModel = None,
    history: History = HISTORY,
    per_stream: Annotated[bool, Option("--per-stream", help="A row for each stream too.")] = False,
    rules: Annotated[
        bool, Option("--rules", help="Score the warnings of the feed's rules instead.")
    ] = False,
    output: Out = None,
) -> None:
    """How forecasts would have done, by horizon: interval coverage, and skill against the naive.

    Example: streamhmm backtest beds.csv --value occupied --steps 7
    """
    from streamhmm.cli.actions.backtest import backtest
    from streamhmm.cli.actions.backtest_rules import backtest_rules
    from streamhmm.cli.loading import load
    from streamhmm.cli.output import Output
    from streamhmm.engine.learning.pinball import LEVELS

    out, forecast = Output(output), {"quantiles": LEVELS, "steps": 1}
    loaded = load(file, options, model, forecast=forecast)
    out.frames(
        [backtest_rules(loaded, history) if rules else backtest(loaded, steps, history, per_stream)]
    )


@app.command()
@reads_files
def smooth(file: File, options: FileOptions, model: Model, output: Out = None) -> None:
    """Each row's belief and state, given the whole series.

    Example: streamhmm smooth beds.csv --model icu.yaml -o smoothed.csv
    """
    from streamhmm.cli.actions import analysis
    from streamhmm.cli.loading import load
    from streamhmm.cli.output import Output

    out, loaded = Output(output), load(file, options, model)
    out.in_zone_of([loaded.feed]).frames([analysis.smoothed(loaded)])


@app.command()
@reads_files
def decode(file: File, options: FileOptions, model: Model, output: Out = None) -> None:
    """Each row's state on the most likely path.

    Example: streamhmm decode power.csv --model machine.yaml
    """
    from streamhmm.cli.actions import analysis
    from streamhmm.cli.loading import load
    from streamhmm.cli.output import Output

    out, loaded = Output(output), load(file, options, model)
    out.in_zone_of([loaded.feed]).frames([analysis.decoded(loaded)])


@app.command()
@reads_files
def score(file: File, options: FileOptions, model: Model, output: Out = None) -> None:
    """Each stream's log-likelihood.

    Example: streamhmm score beds.csv --model icu.yaml --stream ward
    """
    from streamhmm.cli.actions import analysis
    from streamhmm.cli.loading import load
    from streamhmm.cli.output import Output

    Output(output).frames([analysis.scored(load(file, options, model))])


@app.command()
@reads_files
def forecast(
    file: File,
    options: FileOptions,
    steps: Annotated[int, Option(metavar="H", min=1, max=10_000, help="How many steps ahead.")] = 1,
    model: OptionalModel = None,
    quantiles: Quantiles = None,
    above: Annotated[
        str | None, Option(metavar="LIMIT", help="Add the probability of having gone above this.")
    ] = None,
    below: Annotated[str | None, Option(metavar="LIMIT", help="The same, for going below.")] = None,
    total: Annotated[
        bool, Option("--total", help="Add the sum so far, with its own range.")
    ] = False,
    output: Out = None,
) -> None:
    """What follows each stream of a file.

    Example: streamhmm forecast beds.csv --steps 7 --above 40
    """
    from streamhmm.cli.actions import analysis
    from streamhmm.cli.loading import load
    from streamhmm.cli.output import Output

    out = Output(output)
    wanted = {"quantiles": quantiles and quantiles.split(","), "above": above, "below": below}
    asked = {"steps": min(steps, 1000), "total": total or None}
    loaded = load(file, options, model, forecast=wanted | asked)
    out.in_zone_of([loaded.feed]).records([analysis.forecasts(loaded, steps)])
