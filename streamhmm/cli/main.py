"""The `streamhmm` command. Each command imports what it needs only when it runs."""

import gc
import os
import select
import sys
from typing import Annotated

import typer

from streamhmm.cli.commands import (
    analysis,
    broker,
    cluster,
    control,
    history,
    models,
    report,
    versions,
    worker,
)
from streamhmm.cli.systems import check_system

app = typer.Typer(
    help="Hidden-state estimates, forecasts and alerts for live MQTT feeds.\n\nTry: streamhmm demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (worker, control, broker, analysis, report, models, history, versions, cluster):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamhmm {version('streamhmm')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if context.invoked_subcommand in ("run", "demo", "cluster", *_names(broker.app)):
        check_system()


def _names(group: typer.Typer) -> list[str]:
    return [command.callback.__name__ for command in group.registered_commands if command.callback]


def _reader_has_left(error: BaseException | None) -> bool:
    """As in `streamhmm filter | head`. Typer turns that into an exit with status 1."""
    while error and not isinstance(error, BrokenPipeError):
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__context__
    if error is None or not hasattr(select, "poll"):
        return error is not None
    output = select.poll()  # since the broken pipe may be a broker's socket
    output.register(1, select.POLLERR)
    return bool(output.poll(0))


def main() -> None:
    # Imports and batches make objects by the thousand, and each collection would visit them all.
    gc.set_threshold(50_000)
    # We spread work over the cores ourselves, and BLAS's idle threads would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            app(prog_name="streamhmm")
        finally:
            sys.stdout.flush()
    except BaseException as error:
        if _reader_has_left(error):
            os._exit(0)
        if not isinstance(error, ValueError | OSError):
            raise
        named = isinstance(error, OSError) and error.filename
        sys.exit(f"error: {error.filename}: {error.strerror}" if named else f"error: {error}")  # type: ignore[union-attr]
    finally:
        gc.freeze()  # or collecting numba's objects delays the exit by a quarter of a second
