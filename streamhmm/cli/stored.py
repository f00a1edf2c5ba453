"""Reading a worker's data directory, whether or not the worker is running."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from streamhmm.cli.output import Output
from streamhmm.engine.inspection import model_summary, track_record
from streamhmm.engine.observations import SYMBOL_FLOOR
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.tables import NONE
from streamhmm.formats.frames import nested_frame, time_column, value_column
from streamhmm.formats.records import Record, encode, timestamp
from streamhmm.service.config import load_config
from streamhmm.service.keeper import Keeper
from streamhmm.service.refits import owner_name
from streamhmm.service.requests import find_owner
from streamhmm.storage.store import Store
from streamhmm.transport.topics import check_filter, matches


@contextmanager
def opened(config: Path | None, data_dir: Path | None) -> Iterator[Keeper]:
    settings = load_config(config, {"data_dir": data_dir})
    with Store(settings.data_dir) as store:
        yield Keeper(store, settings.output)


def refit_records(keeper: Keeper, name: str | None) -> list[Record]:
    state = keeper.engine.state
    task = find_owner(state, name) if name else None
    refits = keeper.store.journal.refits(
        owner_name(state, task.feed, task.stream) if task else None
    )
    running: dict[str, str | None] = {}
    for owner in {refit.owner for refit in refits}:
        try:
            running[owner] = _running(keeper, owner)[1]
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


def version_of(keeper: Keeper, name: str, version: str | None) -> Predictor:
    owner, running, document = _running(keeper, name)
    if version not in (None, running):
        kept = {refit.version: refit.document for refit in keeper.store.journal.refits(owner)}
        document = kept.get(version)
    if document is None:
        raise ValueError(f"{owner} has no {f'version {version}' if version else 'model yet'}")
    return Predictor.from_document(document)


def show(keeper: Keeper, name: str, version: str | None) -> None:
    state, summary = keeper.engine.state, model_summary(version_of(keeper, name, version))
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


def observation_frames(keeper: Keeper, streams: str) -> Iterator[pl.DataFrame]:
    """Each matching stream's history, in time order."""
    state = keeper.engine.state
    rows = {
        name: row for name, row in sorted(state.rows.items()) if state.streams["feed"][row] != NONE
    }
    chosen = (
        [streams] if streams in rows else [n for n in rows if matches(check_filter(streams), n)]
    )
    if not chosen:
        raise ValueError(f"no stored stream matches {streams!r}")
    for name in chosen:
        past, feed = keeper.engine.past(rows[name]), state.feeds[state.streams["feed"][rows[name]]]
        past = past[np.argsort(past.ts, kind="stable")]
        symbolic = bool((past.values[:, 0] >= SYMBOL_FLOOR).any())
        value = value_column(past.values, feed, symbolic, state.symbols)
        first = feed.dimensions
        extras = dict(zip(feed.columns[first:], past.values.T[first:], strict=True))
        columns = {"stream": name, "seq": past.key, "ts": time_column(past.ts), "value": value}
        yield nested_frame(extras | columns).select(*(columns | extras))


def _running(keeper: Keeper, name: str) -> tuple[str, str | None, bytes | None]:
    """The owner that a name means, and its running model's version and document."""
    state = keeper.engine.state
    task = find_owner(state, name)
    model = state.models.get(int(task.owner(state)["model"]))
    owner = owner_name(state, task.feed, task.stream)
    return (owner, model.version, model.document) if model else (owner, None, None)
