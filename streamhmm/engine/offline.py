"""The engine over a whole file, refitting on the worker's schedule but without racing it."""

from collections.abc import Iterator

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning.jobs import Task, due_tasks, run_here
from streamhmm.engine.results import Results

CHUNK = 1 << 16


def run_through(
    engine: Engine,
    batch: Observations,
    report: bool = True,
    arrival: int = NO_TIME,
    chunk: int = CHUNK,
) -> Iterator[Results]:
    """The batch's results, in pieces. The data's own times stand in for the wall clock."""
    done = 0
    while done < len(batch):
        results = engine.step(batch[done : done + chunk], arrival, report, stop_at_refit=True)
        done += len(results)
        yield results
        if results.refit_due:
            last, now = results.rows[-1], int(batch.ts[done - 1])
            feed = int(last["feed"])
            shared = engine.feeds[feed].shared
            _settle(engine, [Task(feed, None if shared else int(last["stream"]))], now)
            if shared:
                _settle(engine, [task for task in due_tasks(engine, now) if task.replay], now)


def _settle(engine: Engine, tasks: list[Task], now: int) -> None:
    for task in tasks:
        if entry := run_here(engine, task, now):
            engine.apply(entry, now)
