"""Giving effect to late, revised and imported readings, by running their streams again.

Such a reading only marks its stream. Each `Ticked` entry then takes some of the marked streams, and
makes each what it would be had its readings come in time order, under the model that it has now.
"""

from collections.abc import Callable

import numpy as np

from streamhmm.engine.alerts import retraction
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.control.twin import Twin
from streamhmm.engine.entries import Refitted
from streamhmm.engine.ingest.observations import REVISION, Past
from streamhmm.engine.learning.timeline import as_lived
from streamhmm.engine.state.history import behind_lates
from streamhmm.engine.state.rows import NONE, SCHEDULE, STREAM
from streamhmm.engine.state.tables import Tables
from streamhmm.engine.step.scoring import SCORED
from streamhmm.engine.step.slices import observation_cost
from streamhmm.hmm.kernels.layout import View

Reader = Callable[[int], Past]  # of that many of a stream's last observations, as they arrived

BUDGET = 200_000  # for one entry, in the microseconds of `slices.py`
TWIN_COST = 1500  # before it has taken any observation
RULE_READINGS = 32  # the newest, at which rules are checked again
SAME_BELIEF = 1e-3
MINUTE = 60_000_000
OWN_PAUSE, SHARED_PAUSE = MINUTE, 10 * MINUTE  # between the refits that revisions call for

# What a stream does not take from its twin, since its readings alone do not decide it.
_ITS_OWN = (
    *(name for name, _ in SCHEDULE),
    *("packed", "memory", "last_values", "feed", "symbols", "stale", "symbolic", "numeric"),
    *("lates", "late_clock", "left_clock", "amended", "corrected", "corrected_at", "imported"),
    *("heard", "lag", "gaps", "last_reading", "longest_gap", "usual_gap"),
    *("misses", "open", "hot_model", "precedents", "at_fault", "odd_slot"),
)
_TIMETABLE = ("resting_label", "is_active", "slot", "watched", "active")
_INCIDENT = ("calm", "stuck", "opened_at", "peak", "odd_feature", "side", "edge", "beyond")


def chosen(tables: Tables) -> list[int]:
    """The marked streams that one entry has time for, those least lately corrected first."""
    rows, spent = tables.out_of_order(), 0.0
    rows = rows[np.argsort(tables.streams["corrected_at"][rows], kind="stable")]
    taken = []
    for row in map(int, rows):
        taken.append(row)
        if (spent := spent + _cost(tables, row)) >= BUDGET:
            break
    return taken


def correct(tables: Tables, row: int, read: Reader, now: int) -> list[Alert]:
    """Returns the alerts that it has closed."""
    stream = tables.streams[row]
    corrected = int(stream["corrected"])
    # First, so that one which fails is not tried again at every tick.
    stream["amended"] = min(stream["amended"], stream["count"])
    stream["corrected"], stream["corrected_at"] = stream["count"], now
    stream["imported"] &= stream["model"] == NONE  # its track record waits for a model
    feed = tables.feeds[stream["feed"]]
    arrived = behind_lates(read, feed.window)
    if _has_learned_a_mistake(tables, row, arrived, corrected):
        _refit_soon(tables, row, now)
    past = as_lived(arrived, int(stream["clock"]))
    is_whole = len(arrived) == stream["count"] - stream["origin"] and len(past) <= feed.window
    if not (len(past) and past.ts[-1] == stream["clock"]):  # its newest reading is not kept
        return []
    if feed.model and not is_whole and not _explains_belief(tables, row, arrived, corrected):
        return []
    twin = _run(tables, row, past[-feed.window :], is_whole)
    alerts = retraction.retract(tables, row, twin.tables, now)
    if not is_whole:
        _lend_older_past(stream, twin.stream, int(past.ts[-feed.window :][0]))
    _take_over(tables, row, twin, is_whole)
    return alerts


def after_refit(tables: Tables, entry: Refitted) -> None:
    """A refit's memories lack the corrections that were made while it ran, so mark those again."""
    for row in entry.memories:
        stream = tables.streams[row]
        if entry.stream is not None:
            stream["corrected"] = min(stream["corrected"], entry.count)
        elif stream["corrected_at"] > entry.at - MINUTE:  # the entry's count is its feed's
            stream["corrected"] = 0


def _cost(tables: Tables, row: int) -> float:
    """From nothing but what is stored, so that a replay of the journal chooses alike."""
    stream = tables.streams[row]
    feed = tables.feeds[stream["feed"]]
    model = tables.models.stored.get(int(stream["model"]))
    states, readings = len(model.states) if model else 0, min(int(stream["count"]), feed.window)
    filtering = 2 + states**2 / 500 + states * feed.dimensions**3 / 1000
    cost: float = TWIN_COST + readings * filtering * (10 if feed.settings.hold else 1)
    if retraction.has_rules_at_stake(tables, row):
        cost += min(readings, RULE_READINGS) * observation_cost(feed, states)
    return cost


def _explains_belief(tables: Tables, row: int, arrived: Past, corrected: int) -> bool:
    """Whether what is left of history, taken as the stream took it, gives the belief that it has.

    If not, the belief rests on readings that are gone, and is worth more than the correction.
    """
    twin, belief = Twin(tables, row), tables.belief(row)
    twin.follow(as_lived(arrived[arrived.seq <= corrected], int(tables.streams[row]["clock"])))
    twin.follow(arrived[arrived.seq > corrected])
    found = twin.tables.belief(0)
    return belief is None or (found is not None and np.allclose(found, belief, atol=SAME_BELIEF))


def _run(tables: Tables, row: int, past: Past, is_whole: bool) -> Twin:
    twin, stream = Twin(tables, row), tables.streams[row]
    twin.stream["count"] = stream["count"] - len(past)  # so that both end on the same `seq`
    if not is_whole:  # a limit may have stood since before this past
        limits = slice(int(tables.feed_rows[stream["feed"]]["columns"]), None)
        twin.last_values[limits] = tables.last_values[int(stream["last_values"])][limits]
    if not retraction.has_rules_at_stake(tables, row):
        twin.follow(past)
        return twin
    newest = past[-RULE_READINGS:]
    twin.follow(past[:-RULE_READINGS])
    if len(newest) < len(past) or not is_whole:
        retraction.assume_rules(tables, row, twin.tables, int(newest.ts[0]))
    twin.follow_with_rules(newest)
    return twin


def _lend_older_past(stream: View, twin: View, start: int) -> None:
    """Tell a twin what the stream knows of the time before the twin's first reading."""
    for label, since in (("label", "since"), ("sure_label", "sure_since")):
        if twin[label] == stream[label] and twin[since] <= start:
            twin[since] = min(twin[since], stream[since])
    if not twin["came_from"] and twin["sure_label"] == stream["sure_label"]:
        twin["came_from"] = stream["came_from"]
    if twin["scored"] >= SCORED:
        twin["scored"] = max(twin["scored"], stream["scored"])


def _take_over(tables: Tables, row: int, twin: Twin, is_whole: bool) -> None:
    stream, own = tables.streams[row], twin.tables
    # An incident that only the twin has seen was never announced, so it must not mute the next.
    is_unannounced = bool(twin.stream["open"] & ~stream["open"])
    kept = {*_ITS_OWN, *_TIMETABLE * (not is_whole), *_INCIDENT * is_unannounced}
    for field in set(STREAM.names or ()) - kept:
        stream[field] = twin.stream[field]
    tables.last_values[int(stream["last_values"])][:] = twin.last_values
    if stream["model"] != NONE:
        tables.run(row, int(stream["model"]), own.memories[int(twin.stream["memory"])])
    for field in ("log_likelihood", "p_value", "anomaly_score"):
        tables.latest[row][field] = own.latest[0][field]


def _has_learned_a_mistake(tables: Tables, row: int, arrived: Past, corrected: int) -> bool:
    """Whether a reading that the last refit saw has been revised since."""
    stream = tables.streams[row]
    feed, fitted = tables.feeds[stream["feed"]], int(stream["fitted"])
    is_new = (arrived.flags & REVISION > 0) & (arrived.seq > max(corrected, fitted))
    if feed.shared:  # it is not known how much of each stream that saw
        return bool(is_new.any())
    return bool(np.isin(arrived.ts[is_new], arrived.ts[arrived.seq <= fitted]).any())


def _refit_soon(tables: Tables, row: int, now: int) -> None:
    position = int(tables.streams[row]["feed"])
    feed = tables.feeds[position]
    owner = tables.owner(position, None if feed.shared else row)
    if feed.settings.refit and owner["fitted"] > owner["origin"] and not owner["tainted"]:
        pause = SHARED_PAUSE if feed.shared else OWN_PAUSE
        owner["relearned"] = owner["not_before"] = max(now, owner["relearned"] + pause)
        owner["tainted"], owner["due"] = True, owner["count"]
