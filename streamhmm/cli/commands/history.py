"""Commands that put observations into a worker's history and take them out."""

from typing import Annotated

from typer import Option, Typer

from streamhmm.cli.commands.options import ConfigFile, DataDir, File, FileOptions, Out, reads_files

app = Typer()


@app.command("import")
@reads_files
def import_file(
    file: File,
    options: FileOptions,
    topic: Annotated[
        str | None,
        Option(
            metavar="T",
            help="The live topic; {column} takes each row's value. An export needs none.",
        ),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Load past data under the live streams' names, so that they start with a model.

    It raises no alerts, is safe to run twice, and works whether or not the worker is running.

    Example: streamhmm import beds.csv --config icu.yaml --topic 'icu/{ward}' --value occupied
    """
    from streamhmm.cli.actions.history import import_history

    if options.config is None:
        raise ValueError("import needs the worker's configuration: give --config")
    import_history(file, options, topic, data_dir)


@app.command()
def export(
    stream: Annotated[str, Option(metavar="FILTER", help="Which streams, such as icu/+.")] = "#",
    results: Annotated[
        bool, Option("--results", help="Each reading's state, range and scores, as published.")
    ] = False,
    forecasts: Annotated[
        bool, Option("--forecasts", help="The forecasts ahead, as published, and what happened.")
    ] = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
    output: Out = None,
) -> None:
    """Write the observations that a worker holds, or what it published of them.

    Example: streamhmm export --config icu.yaml --stream 'icu/+' -o beds.parquet
    """
    from streamhmm.cli.actions.export import observation_frames, published_frames
    from streamhmm.cli.output import Output
    from streamhmm.cli.stores import opened

    if results and forecasts:
        raise ValueError("--results and --forecasts are different tables; give one of them")
    out = Output(output)
    with opened(config, data_dir) as durable:
        out.in_zone_of(durable.engine.feeds)
        if results or forecasts:
            out.frames(published_frames(durable, stream, "results" if results else "forecasts"))
        else:
            out.frames(observation_frames(durable.engine, stream))
