"""The alerts that are open."""

import hashlib
from typing import Literal

from msgspec import Struct, structs


class Alert(Struct, frozen=True):
    id: str
    stream: str
    kind: str
    status: Literal["firing", "resolved"]
    seq: int
    ts: int
    message: str


class Spell(Struct, frozen=True):
    """A stream's time in the state that a rule watches, before it has lasted long enough."""

    stream: str
    rule: str
    since: int  # by the observations' clock
    deadline: int  # by ours


class AlertBook:
    """One incident is one `firing` and one `resolved`, with the same id."""

    def __init__(self, alerts: list[Alert], spells: list[Spell]) -> None:
        self.open = {(alert.stream, alert.kind): alert for alert in alerts}
        self.spells = {(spell.stream, spell.rule): spell for spell in spells}

    def fire(self, stream: str, kind: str, seq: int, ts: int, message: str) -> Alert:
        digest = hashlib.blake2b(repr((stream, kind, seq, ts)).encode(), digest_size=8)
        alert = Alert(digest.hexdigest(), stream, kind, "firing", seq, ts, message)
        self.open[stream, kind] = alert
        self.spells.pop((stream, kind), None)
        return alert

    def resolve(self, stream: str, kind: str, seq: int, ts: int, why: str = "Over") -> Alert:
        return resolved(self.open.pop((stream, kind)), seq, ts, why)


def resolved(alert: Alert, seq: int, ts: int, why: str) -> Alert:
    message = f"{why}. It began: {alert.message}"
    return structs.replace(alert, status="resolved", seq=seq, ts=ts, message=message)
