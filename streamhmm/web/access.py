"""Who may read and change the worker over HTTP, and what a browser may do with the answers."""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import SecretStr

from streamhmm.service.config.config import Config, is_loopback
from streamhmm.service.host import Host

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def guard(host: Host, public: set[web.AbstractResource]) -> Middleware:
    """The `public` resources hold no data, and need no token."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        config = host.config
        # Any web page can point a name of its own at 127.0.0.1, and then read what is there.
        if (
            config.http
            and is_loopback(config.http.host)
            and not is_loopback(_host_name(request.host))
        ):
            raise web.HTTPForbidden(text="the Host header must be localhost or a loopback address")
        tokens = config.http_token, config.http_read_token
        needs_token = any(tokens) and request.match_info.route.resource not in public
        if needs_token and not any(_bears(request, token) for token in tokens):
            raise web.HTTPUnauthorized(
                text="send the worker's http_token as `Authorization: Bearer TOKEN`",
                headers={"WWW-Authenticate": "Bearer"},
            )
        is_write = request.method not in ("GET", "HEAD")
        if is_write and (refusal := why_read_only(request, config) or _foreign_page(request)):
            raise web.HTTPForbidden(text=refusal)
        return await handler(request)

    return check


def why_read_only(request: web.Request, config: Config) -> str | None:
    if config.http_token:
        return None if _bears(request, config.http_token) else "this token can only read"
    if config.http_open or config.http_read_token:
        return "changes need an http_token, and this worker has none"
    # A proxy on this machine brings strangers to a loopback address.
    is_proxied = any(name in request.headers for name in ("Forwarded", "X-Forwarded-For"))
    if is_proxied:
        return "changes through a proxy need an http_token, and this worker has none"
    return None


def _foreign_page(request: web.Request) -> str | None:
    """Browsers say where a request comes from, and other clients say nothing."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_own = origin is None or origin.partition("://")[2] == request.host
    if site == "same-origin" or (site in (None, "none") and is_own):
        return None
    return "a page from another origin cannot make changes"


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def _bears(request: web.Request, token: SecretStr | None) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if not token or scheme.lower() != "bearer":
        return False
    borne = given.strip().encode(errors="surrogateescape")
    return hmac.compare_digest(borne, token.get_secret_value().encode())
