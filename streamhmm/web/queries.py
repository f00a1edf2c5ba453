"""What a request asks for, or an HTTP error that says what is wrong with it."""

import math
from collections.abc import Sequence

from aiohttp import web

from streamhmm.base.times import now
from streamhmm.engine.stream_view import StreamView
from streamhmm.service.control.periods import moment_of, period_of
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.web.directory import SORTS, Wanted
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


def one_of(request: web.Request, name: str, options: Sequence[str]) -> str | None:
    if (given := request.query.get(name)) not in (None, *options):
        raise web.HTTPBadRequest(text=f"`{name}` is {', '.join(options[:-1])} or {options[-1]}")
    return given


def paging(request: web.Request) -> tuple[int, int]:
    return number(request, "offset", 0, 0, 10**9), number(request, "limit", 50, 1, 200)


def wanted_streams(request: web.Request) -> Wanted:
    def ago(name: str) -> int | None:
        is_given = name in request.query
        return now() - number(request, name, 0, 0, 10**10) * 1_000_000 if is_given else None

    sort = one_of(request, "sort", [*SORTS, *(f"-{key}" for key in SORTS)])
    return Wanted(
        search=request.query.get("search", ""),
        sort=sort and sort.removeprefix("-"),
        reverse=bool(sort and sort.startswith("-")),
        alert=request.query.get("alert"),
        state=request.query.get("state"),
        risk=_probability(request, "risk"),
        heard_after=ago("heard_within"),
        heard_before=ago("quiet_for"),
    )


def _probability(request: web.Request, name: str) -> float | None:
    if name not in request.query:
        return None
    try:
        given = float(request.query[name])
    except ValueError:
        given = math.nan
    if not 0 <= given <= 1:
        raise web.HTTPBadRequest(text=f"`{name}` is a probability, from 0 to 1")
    return given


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
