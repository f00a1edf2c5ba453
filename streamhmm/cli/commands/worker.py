"""Commands that run the worker or look after it."""

import signal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from streamhmm.cli.commands.options import Broker, ConfigFile, DataDir, Http

app = Typer()


@app.command()
def run(
    config: Annotated[
        Path | None, Argument(metavar="[CONFIG]", help="The configuration file.")
    ] = None,
    broker: Broker = None,
    topic: Annotated[
        list[str] | None, Option(metavar="FILTER", help="Subscribe to this; may be repeated.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this model instead of learning one.")
    ] = None,
    data_dir: DataDir = None,
    http: Http = None,
    log_format: Annotated[str | None, Option(metavar="FORMAT", help="text or json.")] = None,
) -> None:
    """Run the worker. SIGHUP reloads its configuration.

    Example: streamhmm run --broker mqtt://localhost --topic 'sensors/#'
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until it has read the file for the first time
    from streamhmm.cli.actions.worker import run_worker

    flags: dict[str, Any] = {"broker": {"url": broker}, "data_dir": data_dir, "http": http}
    flags |= {"log": {"format": log_format}, "feeds": [{"topic": t} for t in topic or ()] or None}
    run_worker(config, flags, model)


@app.command()
def demo(
    http: Http = None,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", min=0, help="Stop after this long.")
    ] = None,
) -> None:
    """Run an embedded broker, the worker and simulated feeds, and show the results.

    Example: streamhmm demo --duration 30
    """
    from streamhmm.cli.actions.worker import run_demo

    run_demo(http, duration)


@app.command()
def check(
    config: Annotated[Path, Argument(metavar="CONFIG", help="The configuration file.")],
) -> None:
    """Validate a configuration and its models without connecting.

    Example: streamhmm check config/streamhmm.yaml
    """
    from streamhmm.service.config.config import load_config
    from streamhmm.service.oncall.notifier import load_routes

    settings = load_config(config)
    feeds, routes = settings.load_feeds(), load_routes(settings)
    if not feeds:
        raise ValueError(f"{config}: there are no `feeds`")
    for feed in feeds:
        model = (
            feed.model and f"{feed.model.emission.family} model of {', '.join(feed.model.states)}"
        )
        if feed.exported and feed.exported.dynamics:
            model = f"{model}, with its dynamics"
        pinned = "" if feed.settings.refit else ", pinned"
        print(f"{feed.settings.topic}: {model or 'learns its own model'}{pinned}")
    if routes:
        print(f"It notifies {', '.join(routes)}")
    print(f"{config} is valid")


@app.command()
def backup(
    target: Annotated[
        Path, Argument(metavar="TARGET", help="A new folder, which is a data directory itself.")
    ],
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Copy a data directory consistently, even while its worker runs.

    Example: streamhmm backup /backups/monday --data-dir streamhmm-data
    """
    from streamhmm.service.config.config import load_config
    from streamhmm.storage.store import Store

    with Store(load_config(config, {"data_dir": data_dir}).data_dir) as store:
        store.back_up(target)
    print(f"Copied {store.directory} to {target}")


@app.command()
def compile() -> None:
    """Compile the kernels now, so that later commands need not wait for them.

    Example: streamhmm compile
    """
    from streamhmm.engine.warm_up import warm_up_everything

    warm_up_everything()
