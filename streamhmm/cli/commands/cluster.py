"""Commands that set up a cluster and look at it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer()
cluster = Typer(help="Share the streams among several workers, on NATS.", no_args_is_help=True)
app.add_typer(cluster, name="cluster")
Config = Annotated[
    Path | None, Argument(metavar="[CONFIG]", help="The workers' configuration file.")
]


@cluster.command()
def init(
    config: Config = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Write a file for each server instead."),
    ] = None,
    wait: Annotated[
        float, Option(metavar="SECONDS", min=0, help="How long to wait for the servers.")
    ] = 120,
    offline: Annotated[
        bool, Option("--offline", help="Give only the configuration, without connecting.")
    ] = False,
) -> None:
    """Print the servers' configuration, and create the streams and buckets once they run with it.

    It is safe to run again, as after adding a feed.

    Example: streamhmm cluster init config/cluster.yaml -o nats
    """
    import asyncio

    from streamhmm.cli.actions.cluster import initialise
    from streamhmm.service.config.config import load_config

    asyncio.run(initialise(load_config(config), output, None if offline else wait))


@cluster.command()
def status(config: Config = None) -> None:
    """Show each partition's owner and lag.

    Example: streamhmm cluster status config/cluster.yaml
    """
    import asyncio

    from streamhmm.cli.actions.cluster import show_status
    from streamhmm.service.config.config import load_config

    asyncio.run(show_status(load_config(config)))


@cluster.command()
def alerts(config: Config = None) -> None:
    """Print the alerts that the servers keep, oldest first, as JSON Lines.

    Example: streamhmm cluster alerts config/cluster.yaml
    """
    import asyncio

    from streamhmm.cli.actions.cluster import print_alerts
    from streamhmm.service.config.config import load_config

    asyncio.run(print_alerts(load_config(config)))
