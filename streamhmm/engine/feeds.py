"""A feed: its settings, the model it was given, and what follows from the two."""

import functools
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.alerts.silence import AUTOMATIC
from streamhmm.engine.ingest.observations import reading_of
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.settings import FeedSettings, ForecastSettings, RefitSettings, Rule
from streamhmm.engine.state.tables import FEED, NONE, Table
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM

ALERT_LINES = {"off": np.inf, "low": 1.6, "medium": 1.0, "high": 0.8}


@dataclass(frozen=True)
class Feed:
    settings: FeedSettings
    model: HMM | None = None

    def __post_init__(self) -> None:
        self._check_limits_and_rules()
        if self.model is None:
            return
        wanted, value = self.model.emission.feature_names, self.settings.value
        count = len(value) if isinstance(value, tuple) else 1
        if value is not None and count != max(len(wanted), 1):
            takes = f"the features {', '.join(wanted)}" if wanted else "one value"
            raise ValueError(f"the model takes {takes}, but {count} are given")
        inputs = self.model.emission.input_names
        if self.settings.inputs and len(self.settings.inputs) != len(inputs):
            raise ValueError(
                f"the model takes {len(inputs)} inputs, not {len(self.settings.inputs)}"
            )

    def _check_limits_and_rules(self) -> None:
        forecast = self.settings.forecast
        if (forecast.above, forecast.below) != (None, None) and (self.features or self.symbolic):
            raise ValueError("`forecast.above` and `below` need a single numeric value")
        for rule in self.settings.alerts.rules:
            if rule.state is not None:
                if self.model and rule.state not in self.model.states:
                    raise ValueError(
                        f"rule {rule.name!r}: the states are {', '.join(self.model.states)}"
                    )
            elif self.symbolic:
                raise ValueError(f"rule {rule.name!r}: symbols cannot pass a limit")
            elif rule.feature not in (self.features or (None,)):
                features = ", ".join(self.features)
                raise ValueError(
                    f"rule {rule.name!r}: `feature` is for vectors, and one of theirs ({features})"
                )

    @classmethod
    def load(cls, settings: FeedSettings) -> "Feed":
        return cls(settings, HMM.load(settings.model) if settings.model else None)

    @cached_property
    def features(self) -> tuple[str, ...]:
        """A vector's names; empty for a scalar."""
        if self.model:
            return self.model.emission.feature_names
        return self.fields if len(self.fields) > 1 else ()

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The `value` expressions, in the model's order if they are its features' names."""
        value = self.settings.value or ()
        fields = (value,) if isinstance(value, str) else value
        wanted = self.model.emission.feature_names if self.model else ()
        return wanted if {field.strip('"') for field in fields} == set(wanted) else fields

    @property
    def dimensions(self) -> int:
        """The numbers in an observation."""
        return len(self.features) or 1

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return self.settings.inputs or (self.model.emission.input_names if self.model else ())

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
        asking: tuple[ForecastSettings | Rule, ...] = (
            self.settings.forecast,
            *self.settings.alerts.rules,
        )
        given = [limit for own in asking for limit in (own.above, own.below)]
        return tuple(dict.fromkeys(limit for limit in given if isinstance(limit, str)))

    @cached_property
    def level_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.settings.forecast.quantiles))

    @cached_property
    def spellings(self) -> dict[float, str]:
        """The given model's symbols, by their readings."""
        symbols = self.model.emission.symbol_names if self.model else ()
        return {reading_of(symbol): symbol for symbol in symbols}

    @cached_property
    def symbolic(self) -> bool | None:
        """Whether its readings are symbols; None if each stream is to find out."""
        family = self.model.emission.family if self.model else self.settings.learn.family
        if family is None:
            return False if self.features else None
        return family == "categorical"

    def with_room(self, state: Floats) -> Floats:
        """A stream's block: its state and, where readings are revised, that of a step before."""
        return np.tile(state, 2) if self.settings.revisions else state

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
        return Predictor(self.model) if self.model else None

    @cached_property
    def modelling(self) -> tuple[Any, ...]:
        """All that decides which model its streams run. When that changes, they start afresh."""
        given = self.predictor and (self.predictor.stored.document, self.settings.refit is None)
        return given, self.settings.learn, self.modelled, self.settings.revisions


def feed_table(feeds: list[Feed]) -> tuple[Table, Floats]:
    """The feeds as kernels read them, and the constants that their rows point into."""
    table, constants = np.zeros(len(feeds), FEED), list[float]()
    for row, feed in zip(table, feeds, strict=True):
        settings = feed.settings
        row["model"], row["not_before"] = NONE, NO_TIME
        row["features"], row["shared"] = feed.dimensions, feed.shared
        row["refits"] = settings.refit is not None
        row["columns"], row["given"], row["hold"] = (
            len(feed.modelled),
            bool(feed.model),
            settings.hold,
        )
        row["revisions"] = settings.revisions
        forecast, alerts = settings.forecast, settings.alerts
        limited = (forecast.above, forecast.below) != (None, None)
        row["looks_ahead"] = forecast.steps > 1 or limited or bool(alerts.rules)
        row["alert_line"] = ALERT_LINES[alerts.sensitivity]
        if isinstance(alerts.silence, timedelta):
            row["silence"] = alerts.silence // MICROSECOND
        else:
            quiet = "off" in (alerts.silence, alerts.sensitivity) or settings.hold
            row["silence"] = NONE if quiet else AUTOMATIC
        row["interval"] = settings.interval // MICROSECOND if settings.interval else 0
        for name, values in (
            ("levels", settings.forecast.quantiles),
            ("zone", zone_changes(settings.timezone)),
        ):
            row[name] = len(constants), len(constants) + len(values)
            constants += values
    return table, np.array(constants)


@functools.cache
def zone_changes(name: str) -> tuple[float, ...]:
    """The times from 1970 to 2100 at which a zone's offset changes, then the offsets from each."""
    zone, week = ZoneInfo(name), 7 * 86_400

    def offset(second: int) -> float:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) / MICROSECOND

    times, offsets = [float(NO_TIME)], [offset(0)]
    for after in range(week, 4_102_444_800 if name != "UTC" else 0, week):
        if offset(after) != offsets[-1]:
            before = after - week
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (
                    (middle, after) if offset(middle) == offsets[-1] else (before, middle)
                )
            times.append(after * 1e6)
            offsets.append(offset(after))
    return (*times, *offsets)
