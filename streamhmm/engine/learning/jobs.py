"""Refit jobs: cut from the engine, run anywhere, and turned into an entry when they return."""

from dataclasses import dataclass, field

import numpy as np

from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Outcome, Refitted, StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning.refit import refit
from streamhmm.engine.learning.timeline import in_time_order
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.history import Archive, with_archived
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE
from streamhmm.engine.step.replay import Progress, Rehearsal

MOST_POOLED_STREAMS = 64  # a shared model learns from a sample, so that a refit stays bounded
REHEARSALS_PER_JOB = 64


@dataclass(frozen=True)
class Task:
    """What is due: a refit of one stream's model, or a feed's, or rehearsals of a feed's."""

    feed: int
    stream: int | None = None
    rehearse: tuple[int, ...] = ()

    def owner(self, state: State) -> np.void:
        return state.owner(self.feed, self.stream)


@dataclass
class Member:
    row: int
    evictions: int  # of its row, when the job was cut
    name: str
    count: int
    clock: int
    recent: Observations


@dataclass
class Job:
    task: Task
    feed: Feed
    members: list[Member]
    count: int
    fitted: int
    current: bytes | None  # the document of the model that is running
    spellings: dict[float, str]
    replacement: bytes | None = None  # to run instead of refitting, as in a rollback


@dataclass
class Finding:
    outcome: Outcome
    note: str = ""
    model: StoredModel | None = None
    progress: list[Progress] = field(default_factory=list)  # of each member, under the model


def due_tasks(engine: Engine, now: int) -> list[Task]:
    """Everything that is due: streams with no model first, then those that have waited longest."""
    state = engine.state
    streams, feeds = state.streams[: len(state.names)], state.feed_rows
    tasks = []
    for feed in np.flatnonzero(feeds["shared"]).tolist():
        row = feeds[feed]
        following = streams["feed"] == feed
        stale = np.flatnonzero(streams["stale"] & following).tolist()
        if stale and row["model"] != NONE:
            groups = range(0, len(stale), REHEARSALS_PER_JOB)
            tasks += [Task(feed, rehearse=tuple(stale[i : i + REHEARSALS_PER_JOB])) for i in groups]
        elif row["count"] >= row["due"] and now >= row["not_before"] and following.any():
            tasks.append(Task(feed))
    due = (streams["count"] >= streams["due"]) & (streams["not_before"] <= now)
    rows = np.flatnonzero(due & (streams["feed"] != NONE))
    rows = rows[np.argsort(streams["fitted"][rows] / streams["count"][rows], kind="stable")]
    return tasks + list(map(Task, streams["feed"][rows].tolist(), rows.tolist()))


def cut(engine: Engine, task: Task) -> Job | None:
    """The job for a task; None if its streams have expired."""
    state, feed = engine.state, engine.state.feeds[task.feed]
    streams = state.streams[: len(state.names)]
    owner = task.owner(state)
    rows = list(task.rehearse) if task.stream is None else [task.stream]
    if not rows:
        rows = np.flatnonzero(streams["feed"] == task.feed).tolist()
        rng = np.random.default_rng(int(owner["count"]))
        rows = sorted(rng.permutation(rows)[:MOST_POOLED_STREAMS].tolist())
    members = [
        Member(
            row,
            state.evictions[row],
            state.names[row],
            int(streams[row]["count"]),
            int(streams[row]["clock"]),
            engine.history.recent(row, len(feed.columns), feed.window),
        )
        for row in rows
        if streams[row]["feed"] == task.feed
    ]
    if not members:
        return None
    model = state.models.get(int(owner["model"]))
    wordy = any(
        streams[member.row]["symbolic"] or streams[member.row]["symbols"] for member in members
    )
    counts = int(owner["count"]), int(owner["fitted"])
    return Job(
        task,
        feed,
        members,
        *counts,
        model.document if model else None,
        state.symbols if wordy else {},
    )


def work(job: Job, archive: Archive | None) -> Finding:
    """The slow part, which needs nothing of the engine."""
    feed = job.feed
    pasts = [
        in_time_order(
            with_archived(m.recent, archive, m.name, feed.columns, m.count, feed.window), m.clock
        )
        for m in job.members
    ]
    document = job.replacement or job.current
    predictor = Predictor.from_document(document) if document else None
    if predictor and predictor.regime.emission.feature_names != feed.features:
        return Finding("failed", "that model has other features than the feed now has")
    finding = Finding("rolled_back" if job.replacement else "rehearsed")
    if not job.replacement and not job.task.rehearse:
        held = job.count * sum(map(len, pasts)) / max(sum(m.count for m in job.members), 1)
        try:
            verdict = refit(
                feed, pasts, (job.count - job.fitted) / max(held, 1), predictor, job.spellings
            )
        except ValueError as error:
            return Finding("failed", str(error))
        predictor = verdict.predictor
        finding = Finding("accepted" if predictor else "rejected", verdict.note)
    if predictor is None:
        return finding
    finding.model = predictor.stored
    if job.task != Task(job.task.feed):  # a shared model's streams follow in jobs of their own
        rehearsal, first = Rehearsal(feed, predictor.stored), predictor.first_state()
        finding.progress = [rehearsal.begin(first) for _ in pasts]
        for progress, past in zip(finding.progress, pasts, strict=True):
            rehearsal.follow(progress, past)
    return finding


def conclude(engine: Engine, job: Job, finding: Finding, now: int) -> Refitted | None:
    """The entry for a finding, with each state brought up to what has arrived since."""
    state, task = engine.state, job.task
    only_lent_history = task == Task(task.feed)
    if not only_lent_history and any(state.evictions[m.row] != m.evictions for m in job.members):
        return None  # a stream expired meanwhile; the rest fall due again
    entry = Refitted(task.feed, task.stream, finding.outcome, job.count, now, note=finding.note)
    if task.rehearse:
        # If they failed, the streams start the model from its beginning.
        entry.outcome, entry.states = "rehearsed", {member.row: b"" for member in job.members}
    else:
        entry.model = finding.model
    if finding.model and finding.progress:
        rehearsal = Rehearsal(job.feed, finding.model)
        for member, progress in zip(job.members, finding.progress, strict=True):
            if missed := int(state.streams[member.row]["count"]) - member.count:
                rehearsal.follow(progress, engine.past(member.row, min(missed, job.feed.window)))
            entry.states[member.row] = progress.state.tobytes()
    return entry


def run_here(engine: Engine, task: Task, now: int) -> Refitted | None:
    """Do a task in this process, while the engine waits."""
    job = cut(engine, task)
    return conclude(engine, job, work(job, engine.history.archive), now) if job else None
