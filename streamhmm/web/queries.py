"""What a request asks for, or an HTTP error that says what is wrong with it."""

from aiohttp import web

from streamhmm.engine.stream_view import StreamView
from streamhmm.service.control.periods import moment_of, period_of
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.web.spans import Span
from streamhmm.web.summaries import find_stream


def check_started(host: Host) -> None:
    if not host.started:
        raise web.HTTPServiceUnavailable(
            text="the worker is starting", headers={"Retry-After": "1"}
        )


def number(request: web.Request, name: str, default: int, least: int, most: int) -> int:
    given = request.query.get(name, str(default))
    if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
        raise web.HTTPBadRequest(text=f"`{name}` is a whole number from {least} to {most}")
    return int(given)


def span(request: web.Request, zone: str) -> Span:
    """Times without a zone are in the given one, and a date as `to` means all of that day."""

    def read(name: str) -> int | None:
        if (text := request.query.get(name)) is None:
            return None
        try:
            return period_of(text, text, zone)[1] if name == "to" else moment_of(text, zone)
        except ValueError:
            raise web.HTTPBadRequest(
                text=f"`{name}` is a time, like 2026-03-01T09:30:00Z"
            ) from None

    last = 10**6 * number(request, "last", 0, 1, 10**11) if "last" in request.query else None
    return Span(read("from"), read("to"), read("at"), last, number(request, "thin", 0, 0, 1) == 1)


def known_stream(host: Host, request: web.Request) -> tuple[DurableEngine, StreamView]:
    if (name := request.query.get("stream")) is None:
        raise web.HTTPBadRequest(text="name a stream, as in ?stream=ward/icu")
    if (found := find_stream(host, name)) is None:
        where = "" if host.partitions is None else " in this worker's partitions"
        raise web.HTTPNotFound(text=f"there is no stream called {name!r}{where}")
    return found
