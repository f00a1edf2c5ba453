"""Where the broker is, and how to prove who we are."""

import ssl
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from streamhmm.transport.protocol import BrokerRefusal

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class Credentials(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    username: str | None = Field(default=None, repr=False)  # it is sometimes an access token
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # trusted in place of the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None  # not needed if cert_file holds the key too

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and self.username is None:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    def read_password(self) -> str | None:
        """Read for each connection, so that a password can be rotated without a restart."""
        if path := self.password_file:
            try:
                return path.read_text(encoding="utf-8").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", "it is not UTF-8 text")
                raise BrokerRefusal(f"cannot read password_file {path}: {cause}") from None
        return self.password.get_secret_value() if self.password else None

    def tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise BrokerRefusal(f"cannot use ca_file {self.ca_file}: {error.strerror}") from None
        if self.ca_file:
            # From Python 3.13 it would also demand extensions that few home-made authorities have.
            # The chain, the dates and the host name are verified all the same.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert_file:
            try:
                # Without a password argument, an encrypted key would prompt on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except OSError as error:
                raise BrokerRefusal(
                    f"cannot use cert_file {self.cert_file} with the unencrypted key in "
                    f"{self.key_file or self.cert_file}: {error.strerror}"
                ) from None
        return context


class BrokerSettings(Credentials):
    """No error raised here quotes the URL: a mistyped one may still hold a password."""

    url: str = Field(default="mqtt://localhost:1883", repr=False)  # its query may hold a token
    client_id: str | None = Field(default=None, min_length=1)
    keepalive: int = Field(default=30, ge=1, le=65535)  # seconds
    alpn: str | None = Field(default=None, pattern=r"^[!-~]{1,255}$")  # a protocol to offer in TLS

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
        if scheme == "nats":
            raise ValueError("this is the MQTT broker; NATS servers go in `cluster.servers`")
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
    def _check_tls(self) -> Self:
        if (self.ca_file or self.cert_file or self.alpn) and not self.uses_tls:
            raise ValueError("alpn, ca_file and cert_file need an mqtts:// or wss:// URL")
        return self

    def tls_context(self) -> ssl.SSLContext:
        context = super().tls_context()
        if self.alpn:
            context.set_alpn_protocols([self.alpn])
        return context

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
