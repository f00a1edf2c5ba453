"""Who is owed which alerts, and what people have done about them: a fold over the journal."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct

from streamhmm.engine.alerts.book import Alert, renamed
from streamhmm.service.oncall.mutes import is_muted
from streamhmm.storage.duties import (
    Acknowledged,
    Action,
    Duty,
    Enlisted,
    Mute,
    Muted,
    Notified,
    Released,
)

MOST_NOTICES = 100_000  # that wait for a destination; then the oldest tenth go
MOST_ACTIONS = 1000


class Notice(Struct, frozen=True):
    at: int  # when it fell due
    alert: Alert
    timezone: str = "UTC"  # its feed's, once it is on its way


class Desk(Struct):
    """Notices are numbered as they come, and each destination has a cursor among them."""

    mutes: list[Mute] = []
    held: dict[str, Alert] = {}  # by id, the open alerts that nobody was told of, being muted
    acknowledged: dict[str, int] = {}  # when, by id
    notices: list[Notice] = []
    first: int = 0  # the number of the oldest that is kept
    cursors: dict[str, int] = {}
    actions: list[tuple[int, Action]] = []
    changes: int = 0  # that no replay of observations would make again
    raised: dict[str, int] = {}  # when each alert opened, by our clock and by id

    @property
    def end(self) -> int:
        return self.first + len(self.notices)

    def owed(self, cursor: int) -> list[Notice]:
        return self.notices[max(cursor - self.first, 0) :]

    def note(self, alerts: Iterable[Alert], now: int) -> None:
        for alert in alerts:
            if alert.status == "firing":
                self.raised[alert.id] = now
            if alert.status == "firing" and is_muted(self.mutes, alert, now):
                self.held[alert.id] = alert
            elif not self.held.pop(alert.id, None):
                self._post(alert, now)

    def apply(self, duty: Duty, now: int) -> None:
        self.changes += 1
        match duty:
            case Acknowledged(alert):
                self.acknowledged.setdefault(alert, now)
            case Muted(mutes):
                self.mutes = mutes
            case Released(ids):
                for released in filter(None, (self.held.pop(id, None) for id in ids)):
                    self._post(released, now)
            case Enlisted(names):  # a new one is told nothing of the past
                self.cursors = {name: self.cursors.get(name, self.end) for name in names}
            case Notified(name, through) if name in self.cursors:
                self.cursors[name] = through
        self._drop_before(min(self.cursors.values(), default=self.end))

    def record(self, action: Action, now: int) -> None:
        self.actions = [*self.actions[1 - MOST_ACTIONS :], (now, action)]

    def outlasting(self, now: int) -> list[str]:
        """The held alerts that are no longer muted, and that nobody has seen to meanwhile."""
        return [
            id
            for id, alert in self.held.items()
            if id not in self.acknowledged and not is_muted(self.mutes, alert, now)
        ]

    def rename(self, names: Mapping[str, str]) -> None:
        self.held = {id: renamed(alert, names) for id, alert in self.held.items()}

    def keep_only(self, ids: Container[str]) -> None:
        self.acknowledged = {id: at for id, at in self.acknowledged.items() if id in ids}
        self.raised = {id: at for id, at in self.raised.items() if id in ids}

    def _post(self, alert: Alert, now: int) -> None:
        if self.cursors:
            self.notices.append(Notice(now, alert))
        if len(self.notices) > MOST_NOTICES:
            self._drop_before(self.first + MOST_NOTICES // 10)

    def _drop_before(self, number: int) -> None:
        del self.notices[: max(number - self.first, 0)]
        self.first = max(number, self.first)
