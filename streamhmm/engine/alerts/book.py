"""The alerts that are open."""

import hashlib
from collections.abc import Mapping
from typing import Literal, TypeVar

from msgspec import Struct, structs

Severity = Literal["warning", "critical"]
# Only the first is good news. What is adopted goes on, and is now taken as normal.
Ending = Literal["recovered", "adopted", "closed"]


class Sign(Struct, frozen=True, omit_defaults=True):
    """What an alert was about, so that the like of it can be known again."""

    lead: int = 0  # the time for which it had been building up
    feature: int = 0
    value: float = 0.0
    expected: tuple[float, float] | None = None  # of a number
    state: float = 0.0  # its label
    steps: float = 0.0  # in that state, or at that value
    is_cycling: bool = False
    slot: int = 0  # of the timetable
    is_active: bool = False


NO_SIGN = Sign()


class Alert(Struct, frozen=True):
    id: str
    stream: str
    kind: str
    status: Literal["firing", "resolved"]
    seq: int
    ts: int
    message: str
    severity: Severity = "warning"
    outcome: Ending | None = None
    sign: Sign = NO_SIGN

    @property
    def onset(self) -> int:
        return self.ts - self.sign.lead


class Spell(Struct, frozen=True):
    """A time for which a rule has held, before it may open."""

    stream: str
    rule: str
    since: int  # by the observations' clock
    deadline: int  # by ours
    message: str = ""


class AlertBook:
    """One incident is one `firing` and one `resolved`, with the same id."""

    def __init__(self, alerts: list[Alert], spells: list[Spell]) -> None:
        self.open = {(alert.stream, alert.kind): alert for alert in alerts}
        self.spells = {(spell.stream, spell.rule): spell for spell in spells}

    def fire(
        self,
        stream: str,
        kind: str,
        seq: int,
        ts: int,
        message: str,
        severity: Severity = "warning",
        sign: Sign = NO_SIGN,
    ) -> Alert:
        digest = hashlib.blake2b(repr((stream, kind, seq, ts)).encode(), digest_size=8)
        alert = Alert(
            digest.hexdigest(), stream, kind, "firing", seq, ts, message, severity, None, sign
        )
        self.open[stream, kind] = alert
        self.spells.pop((stream, kind), None)
        return alert

    def resolve(
        self,
        stream: str,
        kind: str,
        seq: int,
        ts: int,
        outcome: Ending = "recovered",
        why: str = "Over",
    ) -> Alert:
        return resolved(self.open.pop((stream, kind)), seq, ts, why, outcome)

    def close_all(self, seqs: Mapping[str, int], ts: int, why: str) -> list[Alert]:
        """All that some streams have open. `seqs` has each one's `seq`."""
        self.spells = {key: spell for key, spell in self.spells.items() if key[0] not in seqs}
        ending = [(stream, kind) for stream, kind in self.open if stream in seqs]
        return [
            self.resolve(stream, kind, seqs[stream], ts, "closed", why) for stream, kind in ending
        ]

    def rename(self, names: Mapping[str, str]) -> None:
        alerts = [renamed(alert, names) for alert in self.open.values()]
        spells = [renamed(spell, names) for spell in self.spells.values()]
        self.open = {(alert.stream, alert.kind): alert for alert in alerts}
        self.spells = {(spell.stream, spell.rule): spell for spell in spells}


OfAStream = TypeVar("OfAStream", Alert, Spell)


def renamed(one: OfAStream, names: Mapping[str, str]) -> OfAStream:
    return structs.replace(one, stream=names.get(one.stream, one.stream))


def resolved(alert: Alert, seq: int, ts: int, why: str, outcome: Ending = "closed") -> Alert:
    message = f"{why}. It began: {alert.message}"
    return structs.replace(
        alert, status="resolved", seq=seq, ts=ts, message=message, outcome=outcome
    )
