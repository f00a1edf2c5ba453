"""Sending to Prometheus's Alertmanager, which groups and routes alerts by their labels."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from streamhmm.base.times import now, to_datetime
from streamhmm.formats.records import encode
from streamhmm.service.oncall.desk import Notice
from streamhmm.service.oncall.letters import link
from streamhmm.service.oncall.senders import Undelivered

PORT = 9093
LIFETIME = 3600_000_000  # of an alert that is not repeated; a worker's restart must not end it


class Alertmanager:
    refresh: float | None = 60.0

    def __init__(self, url: str) -> None:
        try:
            given = URL(url)
            is_secure = given.scheme.endswith("s")
            base = given.with_scheme("https" if is_secure else "http")
            base = base.with_port(given.explicit_port or (443 if is_secure else PORT))
        except ValueError:
            raise ValueError("Alertmanager is written alertmanager://HOST:PORT") from None
        self._url = base / "api/v2/alerts"

    async def send(self, notices: Sequence[Notice], dashboard: str | None) -> None:
        # It knows an alert by its labels alone, so only the newest of those can be said.
        newest = {(n.alert.stream, n.alert.kind): n for n in notices}
        body = encode([_posted(notice, dashboard) for notice in newest.values()])
        headers, timeout = {"Content-Type": "application/json"}, aiohttp.ClientTimeout(30)
        try:
            async with aiohttp.request(
                "POST",
                self._url,
                data=body,
                headers=headers,
                timeout=timeout,
                allow_redirects=False,
            ) as answer:
                status = answer.status
        except (aiohttp.ClientError, TimeoutError):
            raise Undelivered("it cannot be reached") from None
        if status != HTTPStatus.OK:
            raise Undelivered(f"it answered with status {status}")


def _posted(notice: Notice, dashboard: str | None) -> dict[str, Any]:
    alert = notice.alert
    labels = {"stream": alert.stream, "kind": alert.kind, "severity": alert.severity}
    annotations = {"summary": alert.message, "id": alert.id, "outcome": alert.outcome}
    return {
        "labels": {"alertname": alert.kind, **labels},
        "annotations": {key: text for key, text in annotations.items() if text},
        "startsAt": to_datetime(notice.at),
        "endsAt": to_datetime(notice.at if alert.outcome else now() + LIFETIME),
        **({"generatorURL": link(dashboard, alert)} if dashboard else {}),
    }
