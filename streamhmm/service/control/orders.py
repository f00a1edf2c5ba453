"""Carrying out an operator's orders. Each is one commit, so it survives a kill and replays."""

from typing import assert_never

from streamhmm.base.times import now
from streamhmm.base.topics import check_filter, selects
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.control import planning
from streamhmm.engine.entries import Entry
from streamhmm.service.control.periods import in_words, mute_of, period_of
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log
from streamhmm.service.oncall.mutes import has_ended
from streamhmm.storage.duties import Acknowledged, Action, Duty, Muted
from streamhmm.storage.journal import Commit
from streamhmm.storage.requests import (
    Ack,
    Delete,
    Exclude,
    Mark,
    Mute,
    Order,
    Rename,
    Reset,
    Unmute,
)

MOST_MUTES = 1000


class Unknown(ValueError):
    """What an order names is not here. In a cluster, another partition may have it."""


def carry_out(durable: DurableEngine, order: Order) -> str:
    """Returns what was done. The engine must be idle, and no checkpoint on its way to disk."""
    moment = now()
    change, what = _plan(durable, order, moment)
    commit = Commit(moment, action=Action(what, order.origin))
    if isinstance(change, Duty):
        commit.duty = change
    else:
        commit.entry = change
    durable.enter(commit)
    log.info("%s, asked by %s", what, order.origin)
    return what


def _plan(durable: DurableEngine, order: Order, moment: int) -> tuple[Entry | Duty, str]:
    engine = durable.engine
    mutes = [mute for mute in durable.desk.mutes if not has_ended(mute, moment)]
    match order:
        case Ack():
            alert, _ = _alert(durable, order.id)
            return Acknowledged(alert.id), f"Acknowledged {_named(alert)}"
        case Mark():
            alert, ended = _alert(durable, order.id)
            entry = planning.mark(engine, alert, ended, order.verdict, moment)
            return entry, f"Marked {_named(alert)} as {order.verdict}"
        case Mute():
            if len(mutes) >= MOST_MUTES:
                raise ValueError(f"there are {MOST_MUTES:,} mutes already")
            mute = mute_of(order, engine.feeds, moment)
            return Muted([*(m for m in mutes if m != mute), mute]), f"Muted {in_words(mute)}"
        case Unmute():
            if all(mute.filter != order.filter for mute in mutes):
                muted = ", ".join(dict.fromkeys(mute.filter for mute in mutes)) or "nothing"
                raise Unknown(f"there is no mute of {order.filter!r}; muted are: {muted}")
            return Muted([m for m in mutes if m.filter != order.filter]), f"Unmuted {order.filter}"
        case Exclude():
            zones = {n: engine.stream(n).feed.settings.timezone for n in _streams(durable, order)}
            spans = {zone: period_of(order.start, order.end, zone) for zone in {*zones.values()}}
            periods = [(name, *spans[zone]) for name, zone in zones.items()]
            verb = "Included again" if order.undo else "Excluded"
            what = f"{verb} {order.start} to {order.end} of {order.stream}"
            return planning.exclude(engine, periods, order.undo), what
        case Reset():
            return planning.reset(engine, known(durable, order.stream)), f"Reset {order.stream}"
        case Rename():
            renamed = planning.rename(engine, known(durable, order.stream), order.to)
            return renamed, f"Renamed {order.stream} to {order.to}"
        case Delete():
            return planning.delete(engine, known(durable, order.stream)), f"Deleted {order.stream}"
    assert_never(order)


def known(durable: DurableEngine, name: str) -> str:
    if name not in durable.engine.streams:
        raise Unknown(f"there is no stream called {name!r}")
    return name


def _streams(durable: DurableEngine, order: Exclude) -> list[str]:
    if order.stream in durable.engine.streams:
        return [order.stream]
    filter = check_filter(order.stream)
    return [n for n in durable.engine.streams if selects(filter, n)] or [known(durable, filter)]


def _alert(durable: DurableEngine, id: str) -> tuple[Alert, int | None]:
    """As it fired, and when it resolved."""
    records = [*durable.engine.open_alerts, *durable.alert_log.all()]
    found = {a.status: a for a in records if a.id == id and a.stream in durable.engine.streams}
    if "firing" not in found:
        raise Unknown(f"there is no alert with the id {id!r}")
    return found["firing"], found["resolved"].ts if "resolved" in found else None


def _named(alert: Alert) -> str:
    return f"alert {alert.id} ({alert.kind} on {alert.stream})"
