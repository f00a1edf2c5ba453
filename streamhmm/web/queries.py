"""What a request asks for, or an HTTP error that says what is wrong with it."""

from aiohttp import web

from streamhmm.engine.state import State
from streamhmm.service.keeper import Keeper
from streamhmm.service.worker import Worker
from streamhmm.web.summaries import followed_row


def started(worker: Worker) -> Keeper:
    if not worker.started:
        raise web.HTTPServiceUnavailable(
            text="the worker is starting", headers={"Retry-After": "1"}
        )
    return worker.keeper


def number(request: web.Request, name: str, default: int, least: int, most: int) -> int:
    given = request.query.get(name, str(default))
    if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
        raise web.HTTPBadRequest(text=f"`{name}` is a whole number from {least} to {most}")
    return int(given)


def known_stream(state: State, request: web.Request) -> int:
    if (name := request.query.get("stream")) is None:
        raise web.HTTPBadRequest(text="name a stream, as in ?stream=ward/icu")
    if (row := followed_row(state, name)) is None:
        raise web.HTTPNotFound(text=f"there is no stream called {name!r}")
    return row
