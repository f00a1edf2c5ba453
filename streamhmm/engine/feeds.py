"""A feed: its settings, the model it was given, and what follows from the two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from streamhmm.base.topics import disjoint
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.forecast.calendar import HOLIDAY
from streamhmm.engine.ingest.observations import reading_of
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.settings import FeedSettings, RefitSettings
from streamhmm.engine.step.gauge import PLAIN, Gauge
from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM

MOST_FORECAST_NUMBERS = 120_000  # so that none takes more than a moment to work out and write


@dataclass(frozen=True)
class Feed:
    """Some topics, and how their streams are read, modelled and watched."""

    settings: FeedSettings
    model: HMM | None = None
    exported: Predictor | None = None  # where a whole one was given; `model` is then its regime

    def __post_init__(self) -> None:
        self._check_limits_and_rules()
        if self.model is None:
            return
        wanted = self.model.emission.feature_names
        value = self.settings.value or tuple(self.settings.join) or None
        if self.settings.join and set(self.settings.join) != set(wanted):
            raise ValueError(
                f"`join` must have the model's features: {', '.join(wanted) or 'it has none'}"
            )
        count = len(value) if isinstance(value, tuple) else 1
        if value is not None and count != max(len(wanted), 1):
            takes = f"the features {', '.join(wanted)}" if wanted else "one value"
            raise ValueError(f"the model takes {takes}, but {count} are given")
        inputs = self.model.emission.input_names
        if self.exported:
            if not self.fits(self.exported):
                raise ValueError(
                    "the predictor was learned with other `inputs`, `holidays` or `kind`"
                )
        elif self.settings.inputs and len(self.settings.inputs) != len(inputs):
            raise ValueError(
                f"the model takes {len(inputs)} inputs, not {len(self.settings.inputs)}"
            )

    def _check_limits_and_rules(self) -> None:
        forecast = self.settings.forecast
        if (forecast.above, forecast.below) != (None, None) and (self.features or self.symbolic):
            raise ValueError("`forecast.above` and `below` need a single numeric value")
        if self._is_gauged and (self.features or self.family == "categorical"):
            raise ValueError(f"`kind: {self.settings.kind}` needs a single numeric value")
        if self.settings.range != (None, None) and self.symbolic:
            raise ValueError("symbols have no `range`")
        for rule in self.settings.alerts.rules:
            if rule.states:
                if self._named_states and (problems := self.idle_rules(self._named_states)):
                    raise ValueError(problems[0])
            elif self.symbolic:
                raise ValueError(f"rule {rule.name!r}: symbols cannot pass a limit")
            elif rule.feature not in (self.features or (None,)):
                features = ", ".join(self.features)
                raise ValueError(
                    f"rule {rule.name!r}: `feature` is for vectors, and one of theirs ({features})"
                )

    @property
    def _is_gauged(self) -> bool:
        return self.settings.kind in ("counter", "angle")

    @property
    def _named_states(self) -> tuple[str, ...]:
        """Those of every stream, where that is known beforehand."""
        told = self.settings.learn.states
        return self.model.states if self.model else told if isinstance(told, tuple) else ()

    def idle_rules(self, states: tuple[str, ...]) -> list[str]:
        """A sentence for each rule that names a state which is not among these."""
        return [
            f"The rule {rule.name!r} names {name!r}, but the states are {', '.join(states)}."
            for rule in self.settings.alerts.rules
            for name in rule.states
            if name not in states
        ]

    def feature_of(self, rule: Rule) -> int:
        return self.features.index(rule.feature) if rule.feature else 0

    def limit(self, given: float | str | None, last_values: Floats) -> float:
        """A fixed limit, or the last that a stream sent; NaN if there is none."""
        if not isinstance(given, str):
            return np.nan if given is None else given
        return float(last_values[len(self.modelled) + self.limits.index(given)])

    def check_runs(self) -> None:
        """Before a worker takes it on."""
        if self.features and (
            self.symbolic
            or self.family == "bands"
            or family_named(self.family or "gaussian").counts_only
        ):
            raise ValueError(f"the {self.family} family takes one value, not several")
        self.check_steps(self.horizon)

    def check_steps(self, steps: int) -> None:
        numbers = steps * self.dimensions * max(1 + len(self.settings.forecast.quantiles), 6)
        if numbers > MOST_FORECAST_NUMBERS:
            raise ValueError(
                f"{steps} steps of {self.dimensions} features, with their quantiles, are more than "
                f"a forecast can hold ({MOST_FORECAST_NUMBERS:,} numbers); ask for fewer"
            )

    def with_quantiles(self, levels: tuple[float, ...]) -> "Feed":
        forecast = self.settings.forecast.model_copy(update={"quantiles": levels})
        return replace(self, settings=self.settings.model_copy(update={"forecast": forecast}))

    @cached_property
    def features(self) -> tuple[str, ...]:
        """A vector's names; empty for a scalar."""
        if self.model:
            return self.model.emission.feature_names
        return self.fields if len(self.fields) > 1 else ()

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The `value` expressions, in the model's order if they are its features' names."""
        value = self.settings.value or tuple(self.settings.join)
        fields = (value,) if isinstance(value, str) else value
        wanted = self.model.emission.feature_names if self.model else ()
        return wanted if {field.strip('"') for field in fields} == set(wanted) else fields

    @cached_property
    def quantities(self) -> dict[str, str]:
        """What it measures: for each of an observation's columns, where the payload has that."""
        if self.settings.join:
            return {
                name: f"{part.topic} {part.value or 'value'}"
                for name, part in self.settings.join.items()
            }
        columns = self.features or ("value",)
        return dict(
            zip(columns, [field.strip('"') for field in self.fields] or columns, strict=True)
        )

    def reads(self, quantities: Mapping[str, str]) -> bool:
        """Whether a history of those is its own. A vector may have gained or lost features."""
        shared = self.quantities.keys() & quantities.keys()
        return bool(shared) and all(self.quantities[name] == quantities[name] for name in shared)

    def likeness(self, other: "Feed") -> tuple[bool, ...]:
        """Greater for a feed that is more likely to be this one, edited."""
        ours, theirs = self.settings, other.settings
        return ours.name == theirs.name, self.fields == other.fields, ours.topic == theirs.topic

    def features_but(self, unseen: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(name for d, name in enumerate(self.features) if d not in unseen)

    @property
    def dimensions(self) -> int:
        """The numbers in an observation."""
        return len(self.features) or 1

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        named = self.model.emission.input_names if self.model and not self.exported else ()
        return self.settings.inputs or named

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """What an observation holds. History is kept under these names."""
        return self.modelled + self.limits

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The columns that models read."""
        return (self.features or ("value",)) + self.inputs

    @cached_property
    def limits(self) -> tuple[str, ...]:
        """The expressions for limits that come in the payload."""
        forecast = self.settings.forecast
        given = [forecast.above, forecast.below, *(r.limit for r in self.settings.alerts.rules)]
        given += self.settings.range
        return (*dict.fromkeys(limit for limit in given if isinstance(limit, str)), *self.coming)

    @cached_property
    def coming(self) -> tuple[str, ...]:
        """Those for the inputs' values at the steps ahead, input by input."""
        lists = self.settings.forecast.inputs.values()
        return tuple(f"({found})[{step}]" for found in lists for step in range(self.horizon))

    @cached_property
    def model_inputs(self) -> tuple[str, ...]:
        """Those that its learned models take."""
        learned = self.exported or not self.model
        return self.inputs + (HOLIDAY,) * bool(self.settings.holidays and learned)

    @property
    def learns_dynamics(self) -> bool:
        """A given predictor's dynamics are refitted, but a given model gains none."""
        return bool(self.predictor.dynamics) if self.predictor else self.settings.learn.dynamics

    @cached_property
    def level_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.settings.forecast.quantiles))

    @cached_property
    def spellings(self) -> dict[float, str]:
        """The given model's symbols, by their readings."""
        symbols = self.model.emission.symbol_names if self.model else ()
        return {reading_of(symbol): symbol for symbol in symbols}

    @property
    def family(self) -> str | None:
        """Of its regime models, if that is not left to each stream."""
        return self.model.emission.kind.family if self.model else self.settings.learn.family

    @cached_property
    def symbolic(self) -> bool | None:
        """Whether its readings are symbols; None if each stream is to find out."""
        if self.family is None:
            return False if self.features or self._is_gauged else None
        return self.family == "categorical"

    @cached_property
    def looks_ahead(self) -> bool:
        """Whether its results and rules need more than the next observation's distribution."""
        forecast = self.settings.forecast
        further = (forecast.steps, forecast.above, forecast.below) != (1, None, None)
        return further or bool(self.settings.alerts.rules)

    @cached_property
    def horizon(self) -> int:
        """The most steps ahead that its results or its rules look."""
        return max(
            [self.settings.forecast.steps, *(r.within or 1 for r in self.settings.alerts.rules)]
        )

    def fits(self, predictor: Predictor) -> bool:
        features = predictor.regime.emission.feature_names
        inputs = {len(model.emission.input_names) for model in predictor.models}
        return (
            features == self.features_but(predictor.unseen)
            and len(features) + len(predictor.unseen) == len(self.features)
            and inputs <= {0, len(self.model_inputs)}
            and self.settings.kind in (None, predictor.gauge.kind)
        )

    def check_fits(self, predictor: Predictor) -> None:
        if not self.fits(predictor):
            raise ValueError(
                "that model has other features, inputs or `kind` than the feed now has"
            )

    def result_size(self, model: StoredModel) -> int:
        """The numbers in a result: two beliefs, and a forecast."""
        forecast = self.dimensions * (1 + len(self.settings.forecast.quantiles))
        return 2 * len(model.states) + (len(model.symbols) or forecast)

    @property
    def copies(self) -> int:
        """Of a stream's memory: a revision needs that from before the reading which it replaces."""
        return 1 + self.settings.revisions

    def with_room(self, memory: Floats) -> Floats:
        return np.concatenate([memory] * self.copies)

    def suffix(self, rank: int) -> str:
        """What it adds to a topic to name a stream, when `rank` earlier feeds match that topic."""
        if self.settings.name:
            return f"/{self.settings.name}"
        return f"/{','.join(self.fields) or rank + 1}" if rank else ""

    @property
    def shared(self) -> bool:
        return self.model is not None or self.settings.learn.pool

    @property
    def window(self) -> int:
        return (self.settings.refit or RefitSettings()).window

    @cached_property
    def predictor(self) -> Predictor | None:
        if self.exported or not self.model:
            return self.exported
        return Predictor(self.model, gauge=self._given_gauge(self.model))

    def _given_gauge(self, model: HMM) -> Gauge:
        """A given model of a counter is of its rise in one `interval`, or else in one reading."""
        settings = self.settings
        if settings.kind == "angle":
            return Gauge("bearing", centre=float(model.stationary @ model.emission.levels()))
        step = settings.interval.total_seconds() if settings.interval and not settings.hold else 0.0
        return Gauge("counter", step) if settings.kind == "counter" else PLAIN

    @property
    def gauge(self) -> Gauge:
        """What its given model sees of a reading."""
        return self.predictor.gauge if self.predictor else PLAIN

    @cached_property
    def modelling(self) -> tuple[Any, ...]:
        """All that decides which model its streams run. When that changes, they start afresh."""
        given = self.predictor and (self.predictor.stored.document, self.settings.refit is None)
        own = self.settings.learn, self.settings.revisions, self.settings.kind
        return given, *own, self.modelled, self.model_inputs


def filters_of(feeds: Iterable[Feed]) -> list[str]:
    """What to subscribe to."""
    return disjoint(filter for feed in feeds for filter in feed.settings.filters)
