"""`streamhmm models`: the versions that a store keeps."""

import sys

from streamhmm.cli.output import Output
from streamhmm.engine.episodes import episodes_of
from streamhmm.engine.feeds import Feed
from streamhmm.engine.learning.owners import find_owner, owners
from streamhmm.engine.predictor import Predictor
from streamhmm.formats.records import Record, encode, episode_records, timestamp
from streamhmm.service.durability.durable_engine import DurableEngine

MOST_READINGS = 20_000  # that episodes are taken from
LISTED = 10  # episodes, on a terminal


def refit_records(durable: DurableEngine, name: str | None) -> list[Record]:
    known = owners(durable.engine)
    refits = durable.store.journal.refits(find_owner(durable.engine, name).key if name else None)
    running = {key: owner.running.version for key, owner in known.items() if owner.running}
    records: list[Record] = []
    for refit in reversed(refits):
        if is_running := refit.version is not None and running.get(refit.owner) == refit.version:
            del running[refit.owner]  # it may have run before, too
        if name or refit.version:
            records.append(
                {
                    "name": known[refit.owner].name if refit.owner in known else refit.owner,
                    "version": refit.version,
                    "running": is_running,
                    "at": timestamp(refit.at),
                    "outcome": refit.outcome,
                    "note": refit.note,
                }
            )
    return sorted(records, key=lambda record: (record["name"], record["at"]))


def feed_of(durable: DurableEngine, name: str) -> Feed:
    return durable.engine.feeds[find_owner(durable.engine, name).task.feed]


def version_of(durable: DurableEngine, name: str, version: str | None) -> Predictor:
    owner = find_owner(durable.engine, name)
    kept = {refit.version: refit.document for refit in durable.store.journal.refits(owner.key)}
    if owner.running:
        kept[None] = kept[owner.running.version] = owner.running.document
    if (document := kept.get(version)) is None:
        raise ValueError(f"{owner.name} has no {f'version {version}' if version else 'model yet'}")
    return Predictor.from_document(document)


def show(durable: DurableEngine, name: str, version: str | None) -> None:
    summary = version_of(durable, name, version).summary()
    if name in durable.engine.streams:
        summary |= durable.engine.stream(name).track_record
        if (model := durable.engine.stream(name).model) and model.version == summary["version"]:
            stream = durable.engine.stream(name).detached(MOST_READINGS)
            episodes = episodes_of(stream, stream.history(durable.store.archive))
            summary["episodes"] = episode_records(model.states, episodes)
    if not sys.stdout.isatty():
        print(encode({"name": name, **summary}).decode())
        return
    for key, value in summary.items():
        if key not in ("states", "transition", "episodes") and value not in (None, []):
            shown = f"{value:.6g}" if isinstance(value, float) else value
            print(f"{key.replace('_', ' '):15} {shown}")
    out = Output(None).in_zone_of([feed_of(durable, name)])
    out.records([summary["states"]])
    if found := summary.get("episodes"):
        print("\nTime in each state")
        out.records([[{"state": state, **own} for state, own in found["states"].items()]])
        print("\nThe last episodes")
        out.records([found["stays"][:LISTED]])
