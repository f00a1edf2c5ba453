"""Refit jobs: made from the engine, run anywhere, and turned into an entry when they return."""

from dataclasses import dataclass, field

import numpy as np

from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Outcome, Refitted, StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning.refit import refit
from streamhmm.engine.learning.routine import is_search_due
from streamhmm.engine.learning.timeline import as_lived
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.durable import LAYOUT
from streamhmm.engine.state.history import Archive, Recent
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.step.replay import Replay
from streamhmm.hmm.kernels.layout import View

MOST_POOLED_STREAMS = 64  # a shared model learns from a sample, so that a refit stays bounded
SLIPPING = 0.3  # of recent readings outside the 90% interval
REPLAYS_PER_JOB = 64  # so that other refits need not wait for all of a feed's streams


@dataclass(frozen=True)
class Task:
    """What is due: a refit of a stream's or a feed's model, or replays under a feed's new one."""

    feed: int
    stream: int | None = None
    replay: tuple[int, ...] = ()

    def owner(self, engine: Engine) -> View:
        return engine.tables.owner(self.feed, self.stream)

    def is_due(self, engine: Engine) -> bool:
        """Still: it may have been done while it queued, or its stream may have gone."""
        owner = self.owner(engine)
        return bool(self.replay or owner["count"] >= owner["due"])


@dataclass
class Member:
    """A stream, as it was when a job was made."""

    row: int
    generation: int
    clock: int
    recent: Recent

    def past(self, archive: Archive | None, count: int) -> Past:
        return as_lived(self.recent.newest(archive, count), self.clock)[-count:]


@dataclass
class Job:
    task: Task
    edition: int  # of the feeds
    feed: Feed
    members: list[Member]
    count: int
    fitted: int
    current: bytes | None  # the document of the model that is running
    spellings: dict[float, str]
    tainted: bool  # the running model must go, however well it does
    is_routine: bool  # no search is due, and its forecasts have been doing well
    replacement: bytes | None = None  # to run instead of refitting, as in a rollback


@dataclass
class Finding:
    outcome: Outcome
    note: str = ""
    model: StoredModel | None = None
    packed: bytes = b""
    replays: list[Replay] = field(default_factory=list)  # of each member, under the model


def due_tasks(engine: Engine, now: int) -> list[Task]:
    """Everything that is due: streams with no model first, then those that have waited longest."""
    streams, feeds = engine.tables.streams, engine.tables.feed_rows
    tasks = []
    for feed in np.flatnonzero(feeds["shared"]).tolist():
        row = feeds[feed]
        following = streams["feed"] == feed
        stale = np.flatnonzero(streams["stale"] & following).tolist()
        if stale and row["model"] != NONE:
            groups = range(0, len(stale), REPLAYS_PER_JOB)
            tasks += [Task(feed, replay=tuple(stale[i : i + REPLAYS_PER_JOB])) for i in groups]
        elif row["count"] >= row["due"] and now >= row["not_before"] and following.any():
            tasks.append(Task(feed))
    due = (streams["count"] >= streams["due"]) & (streams["not_before"] <= now)
    rows = np.flatnonzero(due & (streams["feed"] != NONE))
    rows = rows[np.argsort(streams["fitted"][rows] / streams["count"][rows], kind="stable")]
    return tasks + list(map(Task, streams["feed"][rows].tolist(), rows.tolist()))


def make_job(engine: Engine, task: Task) -> Job | None:
    """None if the task's streams have gone."""
    tables, feed = engine.tables, engine.feeds[task.feed]
    streams, owner = tables.streams, task.owner(engine)
    rows = list(task.replay) if task.stream is None else [task.stream]
    if not rows:
        rows = np.flatnonzero(streams["feed"] == task.feed).tolist()
        rng = np.random.default_rng(int(owner["count"]))
        rows = sorted(rng.permutation(rows)[:MOST_POOLED_STREAMS].tolist())
    rows = [row for row in rows if streams[row]["feed"] == task.feed]
    if not rows:
        return None
    members = [
        Member(
            row,
            tables.generations[row],
            int(streams[row]["clock"]),
            engine.window(row, feed.window),
        )
        for row in rows
    ]
    model = tables.models.stored.get(int(owner["model"]))
    return Job(
        task,
        tables.edition,
        feed,
        members,
        int(owner["count"]),
        int(owner["fitted"]),
        model.document if model else None,
        tables.symbols.of(rows),
        bool(owner["tainted"]),
        task.stream is not None and _is_routine(owner, feed),
    )


def _is_routine(stream: View, feed: Feed) -> bool:
    count, fitted = (int(stream[field] - stream["origin"]) for field in ("count", "fitted"))
    return bool(stream["misses"] < SLIPPING) and not is_search_due(count, fitted, feed.window)


def work(job: Job, archive: Archive | None) -> Finding:
    """The slow part, which needs nothing of the engine."""
    try:
        return _work(job, [member.past(archive, job.feed.window) for member in job.members])
    except ValueError as error:
        return Finding("failed", str(error))


def _work(job: Job, pasts: list[Past]) -> Finding:
    document = job.replacement or job.current
    predictor = Predictor.from_document(document) if document else None
    finding = Finding("rolled_back" if job.replacement else "replayed")
    if not job.replacement and not job.task.replay:
        held = job.count * sum(map(len, pasts)) / max(sum(m.recent.count for m in job.members), 1)
        new_share = (job.count - job.fitted) / max(held, 1)
        current = predictor if predictor and job.feed.fits(predictor) else None
        verdict = refit(
            job.feed, pasts, new_share, current, job.spellings, job.tainted, job.is_routine
        )
        predictor = verdict.predictor
        finding = Finding("accepted" if predictor else "rejected", verdict.note)
    if predictor is None:
        return finding
    job.feed.check_fits(predictor)
    finding.model = predictor.stored
    finding.packed = predictor.packed.tobytes()
    if job.task != Task(job.task.feed):  # a shared model's streams follow in jobs of their own
        for past in pasts:
            finding.replays.append(Replay(job.feed, predictor))
            finding.replays[-1].follow(past)
    return finding


def conclude(engine: Engine, job: Job, finding: Finding, now: int) -> Refitted | None:
    """The entry for a finding, with each memory brought up to what has arrived since.

    None if it has come too late. Whatever is still wanted then falls due again.
    """
    if not _still_holds(engine, job):
        return None
    task = job.task
    entry = Refitted(task.feed, task.stream, finding.outcome, job.count, now, finding.note)
    entry.layout = LAYOUT
    if task.replay:
        # If they failed, the engine tries for itself.
        entry.outcome = "replayed"
        entry.memories = {member.row: b"" for member in job.members}
    else:
        entry.model, entry.packed = finding.model, finding.packed
    for member, replay in zip(job.members, finding.replays, strict=False):
        if missed := int(engine.tables.streams[member.row]["count"]) - member.recent.count:
            replay.follow(engine.past(member.row, min(missed, job.feed.window)))
        entry.memories[member.row] = replay.memory.tobytes()
    return entry


def _still_holds(engine: Engine, job: Job) -> bool:
    """Whether the feed, the running model and the streams are the ones that the job was for."""
    tables, task = engine.tables, job.task
    if job.edition != tables.edition:
        return False
    model = tables.models.stored.get(int(task.owner(engine)["model"]))
    if (model and model.document) != job.current:
        return False
    only_lent_history = task == Task(task.feed) and job.tainted == task.owner(engine)["tainted"]
    return only_lent_history or all(tables.generations[m.row] == m.generation for m in job.members)


def run_here(engine: Engine, task: Task, now: int) -> Refitted | None:
    """Do a task in this process, while the engine waits."""
    job = make_job(engine, task)
    return conclude(engine, job, work(job, engine.history.archive), now) if job else None
