"""`streamhmm models`: the versions that a worker keeps. They work while it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from streamhmm.cli.commands.options import ConfigFile, DataDir, Out
from streamhmm.storage import requests

app = Typer(
    name="models", help="List, show, export and roll back a worker's models.", no_args_is_help=True
)
Name = Annotated[
    str, Argument(metavar="NAME", help="A stream, or the topic of a feed with a shared model.")
]
Version = Annotated[
    str | None, Argument(metavar="[VERSION]", help="By default, the one that is running.")
]


@app.command("list")
def list_versions(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show each refit of this one.")
    ] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
    output: Out = None,
) -> None:
    """Every kept version, or every recent refit of one stream or feed.

    Example: streamhmm models list hospital/north/icu
    """
    from streamhmm.cli.actions import versions
    from streamhmm.cli.output import Output
    from streamhmm.cli.stores import opened

    with opened(config, data_dir) as durable:
        feeds = [versions.feed_of(durable, name)] if name else durable.engine.feeds
        Output(output).in_zone_of(feeds).records([versions.refit_records(durable, name)])


@app.command()
def show(
    name: Name, version: Version = None, config: ConfigFile = None, data_dir: DataDir = None
) -> None:
    """A model's states (level, spread, usual duration), and the stream's coverage and skill.

    Example: streamhmm models show hospital/north/icu
    """
    from streamhmm.cli.actions import versions
    from streamhmm.cli.stores import opened

    with opened(config, data_dir) as durable:
        versions.show(durable, name, version)


@app.command()
def export(
    name: Name,
    version: Version = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="A .yaml or .json file.")
    ] = None,
    regime: Annotated[bool, Option("--regime", help="Only the model of its states.")] = False,
    dynamics: Annotated[bool, Option("--dynamics", help="Only the dynamics model.")] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Write a version's whole predictor, for Python, --model or a feed's `model`.

    Example: streamhmm models export hospital/north/icu -o icu.yaml
    """
    from streamhmm.cli.actions import versions
    from streamhmm.cli.output import write_model
    from streamhmm.cli.stores import opened
    from streamhmm.formats.predictor_file import PredictorFile

    if regime and dynamics:
        raise ValueError("give --regime or --dynamics, or neither for the whole predictor")
    with opened(config, data_dir) as durable:
        predictor = versions.version_of(durable, name, version)
        feed = versions.feed_of(durable, name)
    if not (regime or dynamics):
        write_model(PredictorFile.of(predictor, name, feed), output)
    elif model := predictor.dynamics if dynamics else predictor.regime:
        write_model(model, output)
    else:
        raise ValueError(f"{name} has no dynamics model")


@app.command()
def rollback(
    name: Name,
    version: Annotated[
        str | None, Argument(metavar="[VERSION]", help="By default, the one before.")
    ] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Run an earlier version again, until a refit beats it.

    Example: streamhmm models rollback hospital/north/icu 3f9a1c
    """
    from streamhmm.cli.actions.control import order

    order(requests.Rollback(name, version), config, data_dir)
