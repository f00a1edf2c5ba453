"""The limits that a feed's forecasts and rules watch."""

from dataclasses import dataclass

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.forecaster import Forecaster
from streamhmm.formats.records import Record
from streamhmm.hmm.kernels.compiling import Floats


@dataclass(frozen=True)
class Limit:
    rule: str | None  # None for `forecast.above` and `forecast.below`
    comparison: str
    given: float | str
    within: int  # the steps ahead that it is watched for
    feature: int = 0

    def at(self, feed: Feed, values: Floats) -> Floats:
        """At each of some observations. Of those in the payload, the last one sent stands."""
        if not isinstance(self.given, str):
            return np.full(len(values), float(self.given))
        sent = values[:, len(feed.modelled) + feed.limits.index(self.given)]
        return np.asarray(sent[np.maximum.accumulate(np.arange(len(sent)) * np.isfinite(sent))])

    def record(self, feed: Feed, forecaster: Forecaster | None, values: Floats) -> Record:
        return {
            "rule": self.rule,
            "comparison": self.comparison,
            "within": self.within,
            "feature": feed.features[self.feature] if feed.features else None,
            "now": feed.limit(self.given, forecaster.last_values) if forecaster else None,
            "value": values.tolist() if isinstance(self.given, str) else self.given,
        }


def limits_of(feed: Feed) -> list[Limit]:
    forecast = feed.settings.forecast
    sides = {"above": forecast.above, "below": forecast.below}
    return [
        Limit(None, side, given, forecast.steps)
        for side, given in sides.items()
        if given is not None
    ] + [
        Limit(rule.name, rule.comparison, rule.limit, rule.within or 1, feed.feature_of(rule))
        for rule in feed.settings.alerts.rules
        if rule.limit is not None
    ]


def add_chances(forecaster: Forecaster, steps: list[Record]) -> None:
    """Give each step `p_rules`: the probability of having passed each rule's limit by then."""
    for rule in forecaster.feed.settings.alerts.rules:
        chances = [] if rule.limit is None else forecaster.breaking(rule, len(steps)).tolist()
        for step, chance in zip(steps, chances, strict=False):
            step.setdefault("p_rules", {})[rule.name] = chance
