"""Reading a worker's data directory, whether or not the worker is running."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from streamhmm.base.topics import check_filter, matches
from streamhmm.cli.output import Output
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.inspection import model_summary, track_record
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.tables import NONE
from streamhmm.formats.frames import nested_frame, time_column, value_column
from streamhmm.formats.records import Record, encode, timestamp
from streamhmm.service.config.config import load_config
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.refits.scheduler import owner_name
from streamhmm.service.requests import find_owner
from streamhmm.storage.store import Store


@contextmanager
def opened(config: Path | None, data_dir: Path | None) -> Iterator[DurableEngine]:
    settings = load_config(config, {"data_dir": data_dir})
    with Store(settings.data_dir) as store:
        yield DurableEngine(store, settings.output)


def refit_records(durable: DurableEngine, name: str | None) -> list[Record]:
    state = durable.engine.state
    task = find_owner(state, name) if name else None
    refits = durable.store.journal.refits(
        owner_name(state, task.feed, task.stream) if task else None
    )
    running: dict[str, str | None] = {}
    for owner in {refit.owner for refit in refits}:
        try:
            running[owner] = _running(durable, owner)[1]
        except ValueError:  # its feed has left the configuration
            running[owner] = None
    records: list[Record] = []
    for refit in reversed(refits):
        if name or refit.version:
            is_running = refit.version is not None and running[refit.owner] == refit.version
            running[refit.owner] = None if is_running else running[refit.owner]
            record = {"name": refit.owner, "version": refit.version, "running": is_running}
            records.append(
                record | {"at": timestamp(refit.at), "outcome": refit.outcome, "note": refit.note}
            )
    return sorted(records, key=lambda record: (record["name"], record["at"]))


def version_of(durable: DurableEngine, name: str, version: str | None) -> Predictor:
    owner, running, document = _running(durable, name)
    if version not in (None, running):
        kept = {refit.version: refit.document for refit in durable.store.journal.refits(owner)}
        document = kept.get(version)
    if document is None:
        raise ValueError(f"{owner} has no {f'version {version}' if version else 'model yet'}")
    return Predictor.from_document(document)


def show(durable: DurableEngine, name: str, version: str | None) -> None:
    state, summary = durable.engine.state, model_summary(version_of(durable, name, version))
    if name in state.rows:
        summary |= track_record(state, state.rows[name])
    if not sys.stdout.isatty():
        print(encode({"name": name, **summary}).decode())
        return
    for key, value in summary.items():
        if key not in ("states", "transition") and value not in (None, []):
            shown = f"{value:.6g}" if isinstance(value, float) else value
            print(f"{key.replace('_', ' '):15} {shown}")
    Output(None).records([summary["states"]])


def observation_frames(durable: DurableEngine, streams: str) -> Iterator[pl.DataFrame]:
    """Each matching stream's history, in time order."""
    state = durable.engine.state
    rows = {
        name: row for name, row in sorted(state.rows.items()) if state.streams["feed"][row] != NONE
    }
    chosen = (
        [streams] if streams in rows else [n for n in rows if matches(check_filter(streams), n)]
    )
    if not chosen:
        raise ValueError(f"no stored stream matches {streams!r}")
    for name in chosen:
        past, feed = durable.engine.past(rows[name]), state.feeds[state.streams["feed"][rows[name]]]
        past = past[np.argsort(past.ts, kind="stable")]
        symbolic = bool((past.values[:, 0] >= SYMBOL_FLOOR).any())
        value = value_column(past.values, feed, symbolic, state.symbols)
        first = feed.dimensions
        extras = dict(zip(feed.columns[first:], past.values.T[first:], strict=True))
        columns = {"stream": name, "seq": past.key, "ts": time_column(past.ts), "value": value}
        yield nested_frame(extras | columns).select(*(columns | extras))


def _running(durable: DurableEngine, name: str) -> tuple[str, str | None, bytes | None]:
    """The owner that a name means, and its running model's version and document."""
    state = durable.engine.state
    task = find_owner(state, name)
    model = state.models.get(int(task.owner(state)["model"]))
    owner = owner_name(state, task.feed, task.stream)
    return (owner, model.version, model.document) if model else (owner, None, None)
