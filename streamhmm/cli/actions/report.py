"""Running a file through the engine, and gathering what each stream's page shows."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from streamhmm.cli.actions.analysis import run
from streamhmm.cli.loading import Loaded, note
from streamhmm.engine.alerts.book import Alert
from streamhmm.formats.records import Record, timestamp
from streamhmm.service.control.listings import incidents
from streamhmm.web.diagnostics import diagnose
from streamhmm.web.summaries import stream_summary
from streamhmm.web.views import MOST_OBSERVATIONS, StreamPage

MOST_STREAMS = 100
MOST_IN_ALL = 100_000  # observations, so that the file opens quickly


def stream_pages(loaded: Loaded, steps: int) -> list[Record]:
    engine, pieces = loaded.engine, []
    alerts, versions = defaultdict[str, list[Alert]](list), defaultdict[int, list[Record]](list)
    for results, _ in run(loaded, report=False):
        pieces.append(results.rows)
        for alert in results.alerts:
            alerts[alert.stream].append(alert)
        # No model changes within a piece, so each stream's first row tells of any new one.
        for row in results.rows[np.unique(results.rows["stream"], return_index=True)[1]]:
            if model := results.models.get(int(row["model"])):
                _note_version(versions[int(row["stream"])], model.version, row, loaded)
    if not pieces:
        raise ValueError("there are no rows to report on")
    names, rows = engine.names[:MOST_STREAMS], np.concatenate(pieces)
    limit = min(MOST_OBSERVATIONS, MOST_IN_ALL // len(names))
    if len(names) < len(engine.names):
        note(f"the report shows the first {len(names)} of {len(engine.names)} streams")
    if np.bincount(loaded.batch.stream).max() > limit:
        note(f"the charts show each stream's last {limit} rows")

    def page(row: int, name: str, results: NDArray[np.void]) -> Record:
        view = StreamPage(engine.stream(name), limit)
        history = view.history()
        return {
            "stream": name,
            "latest": stream_summary(engine.stream(name)),
            "alerts": incidents(alerts[name]),
            "history": history,
            "states": view.states(),
            "forecast": view.forecast(steps),
            "model": view.model(),
            "refits": versions[row][::-1],
            "diagnostics": diagnose(results, history),
        }

    return [page(row, name, rows[rows["stream"] == row]) for row, name in enumerate(names)]


def _note_version(versions: list[Record], version: str, first: np.void, loaded: Loaded) -> None:
    if not versions or versions[-1]["version"] != version:
        versions.append(
            {
                "at": timestamp(int(first["ts"])),
                "outcome": "given" if loaded.feed.model and not versions else "accepted",
                "version": version,
                "note": f"from observation {first['seq']}",
            }
        )
