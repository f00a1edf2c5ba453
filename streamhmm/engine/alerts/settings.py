"""What a user can say about a feed's alerts."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from streamhmm.base.documents import Section
from streamhmm.base.times import MICROSECOND, Duration, TimeOfDay
from streamhmm.engine.alerts.book import Severity
from streamhmm.engine.alerts.kinds import KINDS

COMPARISONS = ("above", "at_least", "below", "at_most")


Probability = Annotated[float, Field(gt=0, lt=1)]
Limit = Annotated[float | str, Field(union_mode="left_to_right")]  # a number, or where to find one
# YAML reads a bare `on` or `off` as a truth value.
StateName = Annotated[
    str,
    BeforeValidator(lambda x: ("off", "on")[x] if isinstance(x, bool) else x),
    Field(min_length=1),
]


class Rule(Section):
    name: str = Field(min_length=1, max_length=100)
    state: StateName | None = None
    origin: StateName | None = Field(default=None, alias="from")
    to: StateName | None = None
    above: Limit | None = None
    at_least: Limit | None = None
    below: Limit | None = None
    at_most: Limit | None = None
    feature: str | None = None  # of a vector
    deadband: float = Field(default=0.0, ge=0)  # by which a reading must come back
    within: int | None = Field(default=None, ge=1, le=1000)  # steps of the forecast
    probability: Probability | None = None  # that opens it; one half by default
    lasting: Duration | None = Field(default=None, alias="for")
    between: tuple[TimeOfDay, TimeOfDay] | None = None
    severity: Severity = "warning"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(getattr(self, key) is not None for key in ("state", "to", *COMPARISONS)) != 1:
            raise ValueError(f"a rule needs exactly one of state, to, {', '.join(COMPARISONS)}")
        if self.origin and not self.to:
            raise ValueError("`from` goes with `to`")
        if self.states and ((self.within or 1) > 1 or self.feature or self.deadband):
            raise ValueError("`within`, `feature` and `deadband` go with a limit")
        return self

    @property
    def states(self) -> list[str]:
        """Those that it names."""
        return [name for name in (self.state, self.origin, self.to) if name]

    @cached_property
    def comparison(self) -> str:
        return next((key for key in COMPARISONS if getattr(self, key) is not None), "")

    @property
    def limit(self) -> float | str | None:
        return getattr(self, self.comparison, None)

    @property
    def is_upper(self) -> bool:
        return self.comparison in ("above", "at_least")

    @property
    def is_inclusive(self) -> bool:
        return self.comparison.startswith("at_")

    @property
    def wait(self) -> int:
        return self.lasting // MICROSECOND if self.lasting else 0


class AlertSettings(Section):
    sensitivity: Literal["off", "low", "medium", "high"] = "medium"
    silence: Literal["auto", "off"] | Duration = "auto"
    rules: tuple[Rule, ...] = Field(default=(), max_length=32)

    @field_validator("sensitivity", "silence", mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        return "off" if given in (False, "false") else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [*KINDS, *(rule.name for rule in self.rules)]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the name {name!r} is taken; each rule needs its own")
        return self
