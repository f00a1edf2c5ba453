"""What every kind of destination can do, and finding the kind for a URL."""

from collections.abc import Sequence
from typing import Protocol

from streamhmm.service.config.notify import Destination
from streamhmm.service.oncall.desk import Notice


class Undelivered(OSError):
    """Its text is safe to log."""


class Sender(Protocol):
    # Seconds between repeats of every open alert, for a destination that forgets them.
    refresh: float | None

    async def send(self, notices: Sequence[Notice], dashboard: str | None) -> None:
        """Raises `Undelivered`."""


def sender_for(destination: Destination) -> Sender:
    """Each is imported only if it is needed, since Apprise takes a moment."""
    url = destination.read_url()
    if url.lower().startswith(("alertmanager://", "alertmanagers://")):
        from streamhmm.service.oncall.alertmanager import Alertmanager

        return Alertmanager(url)
    from streamhmm.service.oncall.apprise_service import AppriseService

    return AppriseService(url)
