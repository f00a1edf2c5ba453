"""The command that turns a file into a page."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from streamhmm.cli.commands.options import (
    HISTORY,
    File,
    FileOptions,
    History,
    OptionalModel,
    reads_files,
)

app = Typer()


@app.command()
@reads_files
def report(
    file: File,
    options: FileOptions,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ] = Path("report.html"),
    model: OptionalModel = None,
    steps: Annotated[
        int, Option(metavar="H", min=1, max=1000, help="Forecast this many steps ahead.")
    ] = 20,
    history: History = HISTORY,
) -> None:
    """Write the dashboard's page for a file, with fit diagnostics, as one HTML document.

    Example: streamhmm report beds.csv --value occupied --time date -o report.html
    """
    from streamhmm.cli.actions.report import stream_pages
    from streamhmm.cli.loading import load, note
    from streamhmm.web.diagnostics import LEVELS
    from streamhmm.web.document import report_document

    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{output}: a report is HTML, so its name must end in .html")
    loaded = load(file, options, model, forecast={"quantiles": LEVELS, "steps": 1})
    title = "standard input" if str(file) == "-" else file.name
    pages = stream_pages(loaded, steps, history)
    document = report_document(title, loaded.feed.settings.timezone, pages)
    output.write_text(document, encoding="utf-8")
    note(f"wrote {output}")
