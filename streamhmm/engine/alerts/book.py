"""The alerts that are open, and the words for them."""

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


class AlertBook:
    """One incident is one `firing` and one `resolved`, with the same id."""

    def __init__(self, alerts: list[Alert] | None = None) -> None:
        self.open = {(alert.stream, alert.kind): alert for alert in alerts or ()}

    def fire(self, stream: str, kind: str, seq: int, ts: int, message: str) -> Alert:
        identity = hashlib.blake2b(repr((stream, kind, seq)).encode(), digest_size=8).hexdigest()
        alert = self.open[stream, kind] = Alert(identity, stream, kind, "firing", seq, ts, message)
        return alert

    def resolve(
        self, stream: str, kind: str, seq: int, ts: int, why: str = "Back to normal"
    ) -> Alert:
        alert = self.open.pop((stream, kind))
        message = f"{why}. It was: {alert.message}"
        return structs.replace(alert, status="resolved", seq=seq, ts=ts, message=message)
