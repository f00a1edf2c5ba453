"""Where the broker is, and how to prove who we are."""

from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class BrokerSettings(BaseModel):
    """No error raised here quotes the URL: a mistyped one may still hold a password."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    # A user name or a WebSocket's query string is sometimes an access token.
    url: str = Field(default="mqtt://localhost:1883", repr=False)
    username: str | None = Field(default=None, repr=False)
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # trusted in place of the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None  # not needed if cert_file holds the key too
    client_id: str | None = Field(default=None, min_length=1)
    keepalive: int = Field(default=30, ge=1, le=65535)  # seconds

    @model_validator(mode="before")
    @classmethod
    def _move_credentials_out_of_url(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("url"), str):
            return given
        url = given["url"].strip()
        scheme, rest = url.split("://", 1) if "://" in url else ("mqtt", url)
        # Split by hand, because people do not escape the `/`, `#` and `@` in their passwords.
        credentials, _, location = rest.rpartition("@")
        username, _, password = credentials.partition(":")
        settings = {**given, "url": f"{scheme.lower()}://{location}"}
        if username and settings.get("username") is None:
            settings["username"] = unquote(username)
        if password and settings.get("password") is None:
            settings["password"] = SecretStr(unquote(password))
        return settings

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        scheme = url.partition("://")[0]
        if scheme not in DEFAULT_PORTS:
            raise ValueError("the URL must start with mqtt://, mqtts://, ws:// or wss://")
        try:
            parts = urlsplit(url)
            valid = bool((parts.hostname or "").encode("idna")) and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("the URL must name a host, and any port must be from 1 to 65535")
        if scheme.startswith("mqtt") and (parts.path.strip("/") or parts.query):
            raise ValueError("only ws:// and wss:// URLs have a path; topics are set separately")
        return url

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and self.username is None:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("ca_file and cert_file need an mqtts:// or wss:// URL")
        return self

    @property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or DEFAULT_PORTS[self.scheme]

    @property
    def uses_tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websocket_path(self) -> str | None:
        """What to ask the web server for; None on a plain connection."""
        if self.scheme not in ("ws", "wss"):
            return None
        parts = urlsplit(self.url)
        return (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")

    @property
    def address(self) -> str:
        """Scheme, host and port: safe to log."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"
