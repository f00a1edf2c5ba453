"""Sending through Apprise: mail, chat, pagers and webhooks."""

import asyncio
import logging
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import apprise

from streamhmm.service.oncall.desk import Notice
from streamhmm.service.oncall.letters import Letter, letter
from streamhmm.service.oncall.senders import Undelivered

# These show text as it is, or have it escaped by Apprise. Many chats find markup in any text.
LITERAL = {"JSON", "XML", "Form", "E-Mail", "ntfy", "Pager Duty"}
_MENTION_OR_MARKUP = re.compile(r"[@<*`~|]|\](?=[(\[])|(?<!\w)_")
PATIENCE = 60  # seconds

for _library in ("apprise", "urllib3"):  # their warnings quote URLs and tokens
    logging.getLogger(_library).propagate = False


class AppriseService:
    refresh: float | None = None

    def __init__(self, url: str) -> None:
        self._url = url
        if self._service() is None:
            raise ValueError("Apprise cannot use this URL; see its page for that service")

    async def send(self, notices: Sequence[Notice], dashboard: str | None) -> None:
        """On a thread that nothing else queues for, and that does not hold up an exit."""
        done = Future[None]()

        def work() -> None:
            if not done.set_running_or_notify_cancel():
                return
            try:
                self._send(notices, dashboard)
                done.set_result(None)
            except Undelivered as error:
                done.set_exception(error)
            except Exception as error:  # its text may hold the URL
                done.set_exception(Undelivered(f"Apprise raised {type(error).__name__}"))

        threading.Thread(target=work, daemon=True).start()
        await asyncio.wrap_future(done)

    def _service(self) -> Any:
        return apprise.Apprise.instantiate(self._url)

    def _send(self, notices: Sequence[Notice], dashboard: str | None) -> None:
        service = self._service()
        name = str(service.service_name)
        if name == "Pager Duty":
            # It has incidents, which a message would open and only their key can resolve.
            over = {notice.alert.id: notice for notice in notices if notice.alert.outcome}
            for id, notice in over.items():
                service.action, service.dedup = "resolve", id
                _deliver(service, letter([notice], dashboard))
            if not (notices := [notice for notice in notices if notice.alert.id not in over]):
                return
            service.action, first = "trigger", notices[0].alert.id
            service.dedup = first if len(notices) == 1 else f"group-{first}"
        room = service.body_maxlen * 2 // 3  # the rest is for a title and for escapes
        _deliver(service, letter(notices, dashboard, room, str if name in LITERAL else _defused))


def _defused(text: str) -> str:
    """With a space of no width wherever a chat would see a mention or markup begin."""
    return _MENTION_OR_MARKUP.sub("\\g<0>\u200b", text)


def _deliver(service: Any, message: Letter) -> None:
    result = apprise.Apprise(service).notify(
        message.body, message.title, message.tone, body_format="text", timeout=PATIENCE
    )
    if not result:
        raise Undelivered(_cause(" ".join(entry.message for entry in result.logs())))


def _cause(said: str) -> str:
    """In our words, since Apprise's may hold a secret."""
    if status := re.search(r"error=(\d{3})\b", said):
        return f"it answered with status {status[1]}"
    if "connection" in said.lower():
        return "it cannot be reached, or refused the connection"
    return "it did not take the message"
