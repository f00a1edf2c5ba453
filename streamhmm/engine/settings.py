"""What a user can say about a feed, and the limits on all of them."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from streamhmm.base.documents import Section
from streamhmm.base.holidays import holiday_days
from streamhmm.base.times import Duration, StepsOrDuration, Zone
from streamhmm.base.topics import placeholders, template_filter
from streamhmm.engine.alerts.settings import AlertSettings, Limit, Probability
from streamhmm.hmm.arrays import Names
from streamhmm.hmm.emissions.base import MAX_FEATURES
from streamhmm.hmm.emissions.families import family_named


def _family(name: str) -> str:
    family_named(name)
    return name


def _region(name: str) -> str:
    holiday_days(name)
    return name


class RefitSettings(Section):
    every: StepsOrDuration | None = None  # by default, often at first and then less so
    window: int = Field(default=8000, ge=30, le=1_000_000)  # observations to learn from


class LearnSettings(Section):
    """Choices that a feed without a model otherwise makes from its data."""

    family: Annotated[str, AfterValidator(_family)] | None = None
    # How many, or their names in rising order of level.
    states: (
        Annotated[int, Field(ge=1, le=64)]
        | Annotated[Names, Field(min_length=1, max_length=64)]
        | None
    ) = None
    seasons: Annotated[tuple[StepsOrDuration, ...], Field(max_length=4)] | None = None
    dynamics: bool = True  # whether a second model forecasts from recent levels and seasons
    pool: bool = False  # one model for all the feed's streams


class ForecastSettings(Section):
    quantiles: tuple[Probability, ...] = Field(default=(0.05, 0.5, 0.95), max_length=99)
    steps: int = Field(default=1, ge=1, le=1000)
    above: Limit | None = None  # adds the probability of having gone above it by each step
    below: Limit | None = None
    total: bool = False  # adds the sum so far to each step
    inputs: dict[str, str] = Field(default_factory=dict)  # where each one's coming values are


class Part(Section):
    """Where a joined feed finds one of its features."""

    topic: str  # a level in braces, such as {room}, matches anything and goes into the name
    value: str | None = None
    time: str | None = None

    @property
    def filter(self) -> str:
        return template_filter(self.topic)


class FeedSettings(Section):
    topic: str  # of a joined feed, the filter that its streams' names match
    name: str | None = None
    value: str | Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_FEATURES)] | None = (
        None
    )
    join: Annotated[dict[str, Part], Field(max_length=MAX_FEATURES)] = Field(default_factory=dict)
    max_age: Duration = timedelta(minutes=10)
    inputs: tuple[str, ...] = Field(default=(), max_length=16)
    time: str | None = None
    stream: str | None = None
    interval: Duration | None = None
    hold: bool = False
    revisions: bool = False
    timezone: Zone = "UTC"
    kind: Literal["level", "counter", "angle"] | None = None  # a counter is recognised without it
    range: tuple[Limit | None, Limit | None] = (None, None)  # of possible readings
    holidays: Annotated[str, AfterValidator(_region)] | None = None
    model: Path | None = None
    learn: LearnSettings = LearnSettings()
    refit: RefitSettings | None = RefitSettings()  # None, written `false`, pins the model
    forecast: ForecastSettings = ForecastSettings()
    alerts: AlertSettings = AlertSettings()

    @property
    def filters(self) -> list[str]:
        """What it subscribes to."""
        return [part.filter for part in self.join.values()] or [self.topic]

    @model_validator(mode="before")
    @classmethod
    def _named_join(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("join")):
            return given
        if not isinstance(name := given.get("name"), str):
            raise ValueError(
                "a feed with `join` needs a `name` for its streams, such as room/{room}"
            )
        if given.get("topic", template_filter(name)) != template_filter(name):
            raise ValueError("a feed has a `topic` or a `join`, not both")
        return given | {"topic": template_filter(name)}

    @field_validator("refit", mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        switches: dict[str, Any] = {
            "false": None,
            "no": None,
            "off": None,
            "true": {},
            "yes": {},
            "on": {},
        }
        return switches.get(str(given).lower(), given) if isinstance(given, str | bool) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model and self.learn != LearnSettings():
            raise ValueError("`learn` is for feeds without a `model`")
        if self.hold and not self.interval:
            raise ValueError("`hold` needs an `interval`, at which the last value counts again")
        if isinstance(self.value, tuple) and len(set(self.value)) < len(self.value):
            raise ValueError("`value` lists a field twice")
        low, high = self.range
        if isinstance(low, float) and isinstance(high, float) and low >= high:
            raise ValueError("`range` is the least and then the most that a reading can be")
        for name in self.forecast.inputs.keys() - set(self.inputs):
            raise ValueError(f"`forecast.inputs` names {name!r}, which is not among `inputs`")
        if self.join:
            self._check_join()
        return self

    def _check_join(self) -> None:
        limits = [*self.range, *(rule.limit for rule in self.alerts.rules)]
        if (
            self.value
            or self.stream
            or self.inputs
            or self.revisions
            or any(isinstance(one, str) for one in limits)
        ):
            raise ValueError(
                "`join` goes without `value`, `stream`, `inputs`, `revisions` "
                "and limits from the payload"
            )
        if len(self.join) < 2:
            raise ValueError("`join` needs at least two features")
        wanted = set(placeholders(self.name or ""))
        for feature, part in self.join.items():
            if set(placeholders(part.topic)) != wanted or {"+", "#"} & set(part.topic):
                raise ValueError(
                    f"the topic of {feature!r} must have the same {{levels}} as `name`, "
                    "and no + or #"
                )


class Limits(Section):
    """Past one of these, a message is refused."""

    payload_bytes: int = Field(default=1 << 20, ge=1)
    nesting: int = Field(default=32, ge=1, le=200)
    observations_per_message: int = Field(default=10_000, ge=1)
    symbols: int = Field(default=1000, ge=1)  # that one stream may introduce
    symbol_length: int = Field(default=200, ge=1)
    name_length: int = Field(default=1000, ge=1, le=10_000)
    streams: int = Field(default=1_000_000, ge=1)
