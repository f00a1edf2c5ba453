"""Logs on standard error, as text or as a JSON object per line."""

import json
import logging
import time
from contextvars import ContextVar
from datetime import UTC, datetime

from streamhmm.service.config.sections import LogSettings

log = logging.getLogger("streamhmm")
subject = ContextVar("subject", default="")  # what a task's lines begin with


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), subject.get() + record.getMessage()
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            fields = {"ts": moment, "level": level, "message": message}
            return json.dumps(fields | ({"traceback": trace} if trace else {}))
        return f"{moment} {level:7} {printable(message)}" + (f"\n{trace}" if trace else "")


def printable(text: str) -> str:
    """So that a topic or a payload can neither forge a line nor drive the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def set_up_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(settings.level.upper())


class Throttle:
    """Allows a burst, and then a steady rate."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._burst, self._rate = burst, per_second
        self._tokens, self._checked = float(burst), time.monotonic()

    def allows(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._checked) * self._rate, self._burst)
        self._checked, allowed = now, self._tokens >= 1
        self._tokens -= allowed
        return allowed
