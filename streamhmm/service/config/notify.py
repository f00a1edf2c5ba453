"""Where notifications go. No error raised here quotes a URL, since they hold secrets."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from streamhmm.base.documents import Section
from streamhmm.base.times import Duration, Wait
from streamhmm.base.topics import check_filter, selects
from streamhmm.engine.alerts.book import Alert, Severity

_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class Destination(Section):
    url: SecretStr | None = None
    url_file: Path | None = None
    name: str | None = Field(default=None, min_length=1, max_length=100)
    streams: Annotated[tuple[Annotated[str, AfterValidator(check_filter)], ...], _ONE_OR_MORE] = ()
    kinds: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    severity: Severity = "warning"  # the least that it gets
    group_wait: Wait = timedelta(seconds=10)
    repeat: Duration | None = None  # between reminders of what nobody has acknowledged

    @model_validator(mode="before")
    @classmethod
    def _bare_url(cls, given: Any) -> Any:
        if isinstance(given, dict) and any("/" in str(key) for key in given):
            raise ValueError("a key looks like part of a URL; put the URL in quotes after `url:`")
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give either `url` or `url_file`")
        return self

    def read_url(self) -> str:
        try:
            url = (
                self.url.get_secret_value()
                if self.url
                else Path(self.url_file or "").read_text("utf-8-sig")
            )
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise ValueError(f"cannot read url_file {self.url_file}: {cause}") from None
        if not re.fullmatch(r"[a-zA-Z0-9]{1,32}://[^\n]+", url := url.strip()):
            raise ValueError("expected one URL, such as ntfys://ntfy.example.org/wards")
        return url

    def wants(self, alert: Alert) -> bool:
        return (
            self.severity in ("warning", alert.severity)
            and alert.kind in (self.kinds or (alert.kind,))
            and any(selects(filter, alert.stream) for filter in self.streams or ("#",))
        )


def names_of(destinations: Sequence[Destination]) -> list[str]:
    """What logs and the store call them. A name outlasts a mended URL, and so do its notices."""
    seen, names = Counter[str](), []
    for destination in destinations:
        name = destination.name or destination.read_url().partition(":")[0].lower()
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names
