"""Where the NATS servers are, and what a cluster's streams and subjects are called."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, field_validator, model_validator
from pydantic_settings import NoDecode

from streamhmm.base.times import Duration
from streamhmm.transport.settings import Credentials

CLIENT_PORT = 4222


class NatsSettings(Credentials):
    servers: Annotated[tuple[str, ...], NoDecode] = Field(min_length=1)
    name: str = "streamhmm"  # so that several clusters can share the servers

    @field_validator("servers", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("servers")
    @classmethod
    def _complete(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        servers = tuple(dict.fromkeys(map(_complete_url, urls)))
        if len({urlsplit(server).scheme for server in servers}) > 1:
            raise ValueError("either every server is tls:// or none is")
        return servers

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
            raise ValueError("use up to 32 small letters, digits and _, beginning with a letter")
        return name

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("ca_file and cert_file need tls:// servers")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.servers[0].startswith("tls:")

    def subject(self, *tokens: object) -> str:
        """One of the cluster's own, which no feed's topic can be."""
        return ".".join(map(str, (f"${self.name}", *tokens)))

    def input(self, partition: int) -> str:
        """The stream of a partition's observations."""
        return self.named("in", partition)

    def named(self, *words: object) -> str:
        """A stream or a bucket."""
        return "-".join(map(str, (self.name, *words)))


class ClusterSettings(NatsSettings):
    partitions: int = Field(default=8, ge=1, le=1024)
    replicas: int | None = Field(default=None, ge=1, le=5)  # by default 3, or 1 with fewer servers
    backlog: ByteSize = Field(default=ByteSize(500_000_000), ge=10_000)  # of each partition
    lease: Duration = Field(default=timedelta(seconds=6), ge=timedelta(seconds=1))
    upload_every: Duration = timedelta(seconds=10)  # at most; less often as a store grows
    publish_via: Literal["nats", "mqtt"] = "nats"

    @property
    def lease_seconds(self) -> float:
        return self.lease.total_seconds()

    @property
    def beat_seconds(self) -> float:
        """Between a worker's renewals, of which several can fail before a lease runs out."""
        return self.lease_seconds / 6


def _complete_url(url: str) -> str:
    """No error quotes it, since it may hold a password."""
    if "@" in url:
        raise ValueError("give `username` and `password` as keys of their own, not in a URL")
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        host, port = parts.hostname or "", parts.port
        if parts.scheme in ("nats", "tls") and re.fullmatch(r"[\w.:-]+", host) and port != 0:
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port or CLIENT_PORT}"
    except ValueError:
        pass
    raise ValueError("a server is written nats://HOST:PORT, or tls://HOST:PORT")
