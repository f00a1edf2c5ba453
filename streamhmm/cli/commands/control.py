"""Commands for whoever is on call. They work whether or not the worker is running."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from streamhmm.cli.commands.options import ConfigFile, DataDir, Out
from streamhmm.storage import requests

app = Typer()
alerts = Typer(name="alerts", help="List, acknowledge and mark alerts.", no_args_is_help=True)
streams = Typer(
    name="streams",
    help="List, reset, rename and delete streams, or exclude a period.",
    no_args_is_help=True,
)
notify = Typer(name="notify", help="Try the destinations of notifications.", no_args_is_help=True)
for group in (alerts, streams, notify):
    app.add_typer(group)

Id = Annotated[str, Argument(metavar="ID", help="As `alerts list` and notifications give it.")]
Name = Annotated[str, Argument(metavar="NAME", help="The stream.")]
Filter = Annotated[str, Argument(metavar="FILTER", help="Which streams, such as icu/#.")]


@alerts.command("list")
def list_alerts(
    firing: Annotated[bool, Option("--firing", help="Only those that are open.")] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
    output: Out = None,
) -> None:
    """Recent alerts, the newest last.

    Example: streamhmm alerts list --firing
    """
    from streamhmm.cli.actions.control import show

    show("alerts", config, data_dir, output, lambda alert: not (firing and alert["ended"]))


@alerts.command()
def ack(id: Id, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """Say that someone is seeing to an alert, which ends its reminders.

    Example: streamhmm alerts ack 5d41402abc4b2a76
    """
    from streamhmm.cli.actions.control import order

    order(requests.Ack(id), config, data_dir)


@alerts.command()
def mark(
    id: Id,
    verdict: Annotated[Literal["normal", "fault"], Argument(metavar="normal|fault")],
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """The like of a normal one stops alerting. A fault is never learned.

    Example: streamhmm alerts mark 5d41402abc4b2a76 fault
    """
    from streamhmm.cli.actions.control import order

    order(requests.Mark(id, verdict), config, data_dir)


@alerts.command()
def mutes(config: ConfigFile = None, data_dir: DataDir = None, output: Out = None) -> None:
    """The mutes that are in force or planned.

    Example: streamhmm alerts mutes
    """
    from streamhmm.cli.actions.control import show

    show("mutes", config, data_dir, output)


@app.command()
def actions(config: ConfigFile = None, data_dir: DataDir = None, output: Out = None) -> None:
    """What people have done to alerts and streams, when, and from where.

    Example: streamhmm actions
    """
    from streamhmm.cli.actions.control import show

    show("actions", config, data_dir, output)


@app.command()
def mute(
    filter: Filter,
    lasting: Annotated[str | None, Option("--for", metavar="DURATION", help="Such as 2h.")] = None,
    kind: Annotated[
        list[str] | None,
        Option("--kind", metavar="KIND", help="Only this kind or rule; may be repeated."),
    ] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="By default, now.")] = None,
    between: Annotated[
        tuple[str, str] | None, Option(metavar="HH:MM HH:MM", help="Only in these hours.")
    ] = None,
    days: Annotated[
        str | None, Option("--days", metavar="DAYS", help="Only on these, as in sat,sun.")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="By default, the feed's.")] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Notify nobody of some alerts, for a while or on a schedule. They are still recorded.

    Example: streamhmm mute 'plant/#' --for 2h --kind silence
    """
    from streamhmm.cli.actions.control import order

    kinds, weekdays = tuple(kind or ()), (days,) if days else ()
    order(
        requests.Mute(filter, kinds, lasting, start, between, weekdays, timezone), config, data_dir
    )


@app.command()
def unmute(filter: Filter, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """End every mute that was given this filter.

    Example: streamhmm unmute 'plant/#'
    """
    from streamhmm.cli.actions.control import order

    order(requests.Unmute(filter), config, data_dir)


@streams.command("list")
def list_streams(config: ConfigFile = None, data_dir: DataDir = None, output: Out = None) -> None:
    """Every stream, with its state, its open alerts and its excluded periods.

    Example: streamhmm streams list
    """
    from streamhmm.cli.actions.control import show

    show("streams", config, data_dir, output)


@streams.command()
def reset(name: Name, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """Learn afresh, as after a sensor is replaced. The old readings stay for `export`.

    Example: streamhmm streams reset plant/pump
    """
    from streamhmm.cli.actions.control import order

    order(requests.Reset(name), config, data_dir)


@streams.command()
def rename(
    name: Name,
    new: Annotated[str, Argument(metavar="NEW", help="The name that its new topic gives it.")],
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Give a stream another name, with its history, model and alerts.

    Example: streamhmm streams rename plant/pump plant/pump-north
    """
    from streamhmm.cli.actions.control import order

    order(requests.Rename(name, new), config, data_dir)


@streams.command()
def delete(name: Name, config: ConfigFile = None, data_dir: DataDir = None) -> None:
    """Forget a stream, with its history, retained messages and Home Assistant device.

    Example: streamhmm streams delete plant/old-pump
    """
    from streamhmm.cli.actions.control import order

    order(requests.Delete(name), config, data_dir)


@streams.command()
def exclude(
    name: Annotated[str, Argument(metavar="NAME", help="A stream, or a filter such as icu/#.")],
    start: Annotated[str, Option("--from", metavar="TIME", help="In the feed's zone, or `now`.")],
    end: Annotated[str, Option("--to", metavar="TIME", help="Included; a date is the whole day.")],
    undo: Annotated[bool, Option("--undo", help="Include the period again.")] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Leave a period, past or planned, out of learning and alerts.

    Example: streamhmm streams exclude icu/north --from 2026-03-01 --to 2026-03-14
    """
    from streamhmm.cli.actions.control import order

    order(requests.Exclude(name, start, end, undo), config, data_dir)


@notify.command("test")
def test_destinations(
    config: Annotated[Path, Argument(metavar="CONFIG", help="The configuration file.")],
) -> None:
    """Send a test message to each destination.

    Example: streamhmm notify test streamhmm.yaml
    """
    from streamhmm.cli.actions.notify import try_destinations

    try_destinations(config)
