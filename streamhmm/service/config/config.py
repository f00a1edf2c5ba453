"""The worker's configuration: a file, then STREAMHMM_* variables, then flags."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from streamhmm.base.documents import Section, check_keys, parse, read_document
from streamhmm.base.times import Duration
from streamhmm.base.topics import check_filter, matches
from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import FeedSettings, Limits
from streamhmm.formats.decoder import Decoder
from streamhmm.formats.predictor_file import load_feed
from streamhmm.service.config.cluster import ClusterSettings
from streamhmm.service.config.notify import Destination
from streamhmm.service.config.sections import LogSettings, NatsOutputSettings, OutputSettings
from streamhmm.storage.settings import StorageSettings
from streamhmm.transport import subjects
from streamhmm.transport.settings import BrokerSettings

_BROKER_FILES = ("password_file", "ca_file", "cert_file", "key_file")
# YAML takes an unquoted password that starts with * or ! for an alias or a tag, and repeats it.
_YAML_NAME = re.compile(r"(undefined alias|for the tag|tag handle) .*")


class Address(NamedTuple):
    host: str
    port: int


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Origin:
    """Where settings came from, which does not make two configurations differ."""

    file: Path | None = field(default=None, compare=False)
    broker_flag: bool = field(default=False, compare=False)
    login_in_flag: bool = field(default=False, compare=False)


class Config(Section):
    broker: BrokerSettings = BrokerSettings()
    cluster: ClusterSettings | None = None
    data_dir: Path = Path("streamhmm-data")
    http: Address | None = Address("127.0.0.1", 9464)
    http_token: SecretStr | None = None
    http_read_token: SecretStr | None = None  # it changes nothing
    http_open: bool = False  # serve beyond loopback without a token
    http_url: str | None = Field(default=None, pattern=r"^https?://[^\s#]+$")  # for links to it
    output: OutputSettings = Field(default=OutputSettings(), validate_default=True)
    feeds: tuple[FeedSettings, ...] = Field(default=(), max_length=10_000)
    notify: tuple[Destination, ...] = Field(default=(), max_length=100)
    storage: StorageSettings = StorageSettings()
    limits: Limits = Limits()
    refit_timeout: Duration = timedelta(minutes=10)
    log: LogSettings = LogSettings()
    _origin: Origin = Origin()

    @field_validator("broker", mode="before")
    @classmethod
    def _broker_keys(cls, given: Any) -> Any:
        return check_keys(BrokerSettings, given)

    @field_validator("cluster", mode="before")
    @classmethod
    def _cluster_keys(cls, given: Any) -> Any:
        return check_keys(ClusterSettings, given)

    @field_validator("output")
    @classmethod
    def _for_the_transport(cls, output: OutputSettings, info: ValidationInfo) -> OutputSettings:
        return NatsOutputSettings(**output.model_dump()) if info.data.get("cluster") else output

    @field_validator("http", mode="before")
    @classmethod
    def _address(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if given.lower() in ("off", "false", "no"):
            return None
        try:
            parts = urlsplit(f"//:{given}" if given.isdigit() else f"//{given}")
            if parts.port is not None:
                return Address(parts.hostname or "127.0.0.1", parts.port)
        except ValueError:
            pass
        raise ValueError(f"expected HOST:PORT or off, not {given!r}")

    @field_validator("http_token", "http_read_token", "http_url", mode="before")
    @classmethod
    def _token(cls, given: Any) -> Any:
        return given or None  # an empty variable is an unset one, not a token that anyone knows

    @field_validator("notify", mode="before")
    @classmethod
    def _destinations(cls, given: Any) -> Any:
        """The environment can give a list of URLs, or one destination's keys."""
        if isinstance(given, str):
            return given.split()
        if isinstance(given, dict):
            return list(given.values()) if all(map(str.isdigit, given)) else [given]
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_topics()
        self._check_cluster()
        return self

    def checked(self) -> Self:
        """After a copy with changes, which pydantic does not validate."""
        self._check_topics()
        self._check_cluster()
        self.check_exposure()
        return self

    def check_exposure(self) -> None:
        is_guarded = self.http_token or self.http_read_token or self.http_open
        if self.http and not (is_loopback(self.http.host) or is_guarded):
            raise ValueError(
                f"serving HTTP on {self.http.host} shows every stream to whoever can reach it; "
                "set http_token (STREAMHMM_HTTP_TOKEN), or http_open: true "
                "(STREAMHMM_HTTP_OPEN=true) to do without one"
            )

    def _check_topics(self) -> None:
        seen = set()
        for feed in self.feeds:
            for filter in map(check_filter, [feed.topic, *feed.filters]):
                if self.output.owns(filter):
                    raise ValueError(f"the feed {filter} is the worker's own output")
            if (identity := (feed.topic, feed.name or feed.value)) in seen:
                raise ValueError(f"two feeds read the same from {feed.topic}; give each a `name`")
            seen.add(identity)

    def _check_cluster(self) -> None:
        if self.cluster:
            output = self.output
            if output.home_assistant and self.cluster.publish_via != "mqtt":
                raise ValueError(
                    "home_assistant needs retained messages: set cluster.publish_via: mqtt"
                )
            own = [output.prefix, *[output.discovery_prefix] * output.home_assistant]
            subjects.check_routable([f for feed in self.feeds for f in feed.filters], own)
            for feed in self.feeds:
                if (
                    len({part.topic for part in feed.join.values()}) > 1
                    and self.cluster.partitions > 1
                ):
                    raise ValueError(
                        f"the feed {feed.name} joins topics that the servers would put in "
                        "different partitions; run it on a single worker, or with `partitions: 1`"
                    )

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def source(self) -> str:
        """Where observations come from: safe to log."""
        return f"the cluster {self.cluster.name}" if self.cluster else self.broker.address

    def load_feeds(self) -> list[Feed]:
        """With their model files read and their expressions checked."""
        feeds = []
        for settings in self.feeds:
            try:
                feeds.append(load_feed(settings))
                feeds[-1].check_runs()
                Decoder(feeds[-1:], self.limits, matches)
            except ValueError as error:
                raise ValueError(f"feed {settings.topic}: {error}") from None
        return feeds


class _Environment(BaseSettings, Config, env_prefix="STREAMHMM_", env_nested_delimiter="__"):  # type: ignore[misc,unused-ignore]
    http: str = ""  # type: ignore[assignment]
    notify: dict[str, Any] | list[Any] | str = ""  # type: ignore[assignment]


def load_config(path: Path | None = None, flags: dict[str, Any] | None = None) -> Config:
    try:
        document = _anchored(read_document(path), path.parent) if path else {}
        config = parse(
            Config, _merged(_merged(document, EnvSettingsSource(_Environment)()), flags or {})
        )
    except (ValueError, SettingsError) as error:
        cause = _YAML_NAME.sub(r"\1; put the value in quotes", str(error))
        raise ValueError(f"{path}: {cause}" if path else cause) from None
    url = ((flags or {}).get("broker") or {}).get("url")
    config._origin = Origin(path and path.resolve(), bool(url), "@" in (url or ""))
    return config


def _anchored(document: Any, folder: Path) -> dict[str, Any]:
    """With each path taken from the file's own folder."""
    if not isinstance(document, dict):
        raise ValueError("expected keys and values, such as `feeds:`")
    document.setdefault("data_dir", "streamhmm-data")
    feeds, notify = document.get("feeds"), document.get("notify")
    places: list[tuple[Any, str]] = [(document, "data_dir")]
    places += [(document.get(name), key) for name in ("broker", "cluster") for key in _BROKER_FILES]
    places += [(feed, "model") for feed in feeds] if isinstance(feeds, list) else []
    places += [(one, "url_file") for one in (notify if isinstance(notify, list) else [notify])]
    for section, key in places:
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = folder / Path(section[key]).expanduser()
    return {key: value for key, value in document.items() if value is not None}


def _merged(under: Any, over: Any) -> Any:
    if not isinstance(over, dict):
        return under if over is None else over
    if isinstance(under, list) and all(map(str.isdigit, over)):  # as in STREAMHMM_NOTIFY__0__URL
        return list(_merged({str(n): one for n, one in enumerate(under)}, over).values())
    under = under if isinstance(under, dict) else {}
    return under | {
        key: _merged(under.get(key), value) for key, value in over.items() if value is not None
    }
