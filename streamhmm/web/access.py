"""Who may read the worker over HTTP, and what a browser may do with the answers."""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamhmm.service.config.config import Config, is_loopback

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def check_exposure(config: Config) -> None:
    if config.http and not (is_loopback(config.http.host) or config.http_token or config.http_open):
        raise ValueError(
            f"serving HTTP on {config.http.host} shows every stream to whoever can reach it; "
            "set http_token (STREAMHMM_HTTP_TOKEN), or http_open: true (STREAMHMM_HTTP_OPEN=true) "
            "to do without one"
        )


def guard(config: Config, public: set[web.AbstractResource]) -> Middleware:
    """The `public` resources hold no data, and need no token."""
    local = config.http and is_loopback(config.http.host)
    token = config.http_token and config.http_token.get_secret_value().encode()

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any web page can point a name of its own at 127.0.0.1, and then read what is there.
        if local and not _names_loopback(request.host):
            raise web.HTTPForbidden(text="the Host header must be localhost or a loopback address")
        needs_token = request.match_info.route.resource not in public
        if token and needs_token and not hmac.compare_digest(_bearer(request), token):
            raise web.HTTPUnauthorized(
                text="send the worker's http_token as `Authorization: Bearer TOKEN`",
                headers={"WWW-Authenticate": "Bearer"},
            )
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


def _bearer(request: web.Request) -> bytes:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return given.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""
