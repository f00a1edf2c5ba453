"""The API's writes: each is an operator's order, as JSON."""

from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamhmm.service.control.orders import Unknown
from streamhmm.service.host import Host
from streamhmm.storage import requests
from streamhmm.transport.protocol import BrokerError
from streamhmm.web.queries import check_started

ORDERS: dict[str, Any] = {
    "alerts/ack": requests.Ack,
    "alerts/mark": requests.Mark,
    "mute": requests.Mute,
    "unmute": requests.Unmute,
    "streams/exclude": requests.Exclude,
    "streams/reset": requests.Reset,
    "streams/rename": requests.Rename,
    "streams/delete": requests.Delete,
}
LONGEST_BODY = 30_000


def write_routes(host: Host) -> list[web.RouteDef]:
    return [web.post(f"/api/{path}", _handler(host, kind)) for path, kind in ORDERS.items()]


def _handler(host: Host, kind: type[requests.Order]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        check_started(host)
        try:
            order = msgspec.json.decode(await request.read(), type=kind)
            order.origin = f"HTTP from {request.remote}"
            return web.json_response({"done": await host.carry_out(order)})
        except Unknown as error:
            raise web.HTTPNotFound(text=str(error)) from None
        except (ValueError, msgspec.DecodeError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except BrokerError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None

    return handle
