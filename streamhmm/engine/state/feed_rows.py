"""Feeds as kernels read them."""

import functools
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.alerts.silence import AUTOMATIC
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.calendar import days_off
from streamhmm.engine.settings import FeedSettings
from streamhmm.engine.state.rows import FEED, NONE, Rows
from streamhmm.engine.step.slices import observation_cost
from streamhmm.hmm.kernels.compiling import Floats

# The anomaly score that opens an alert, at each sensitivity.
ALERT_LINES = {"off": np.inf, "low": 1.6, "medium": 1.0, "high": 0.8}


def feed_rows(feeds: list[Feed]) -> tuple[Rows, Floats]:
    """With the constants that the rows point into."""
    table, constants = np.zeros(len(feeds), FEED), list[float]()
    for row, feed in zip(table, feeds, strict=True):
        settings = feed.settings
        row["model"] = NONE
        row["not_before"] = NO_TIME
        row["features"] = feed.dimensions
        row["columns"] = len(feed.modelled)
        row["width"] = len(feed.columns)
        row["cost"] = observation_cost(feed, 1)
        row["shared"] = feed.shared
        row["given"] = bool(feed.model)
        row["refits"] = settings.refit is not None
        row["hold"] = settings.hold
        row["revisions"] = settings.revisions
        row["looks_ahead"] = feed.looks_ahead
        row["alert_line"] = ALERT_LINES[settings.alerts.sensitivity]
        row["silence"] = _silence(settings)
        row["interval"] = settings.interval // MICROSECOND if settings.interval else 0
        for name, values in (
            ("levels", settings.forecast.quantiles),
            ("zone", zone_changes(settings.timezone)),
            ("holidays", days_off(settings.holidays)),
            ("coming", [coming_column(feed, name) for name in feed.inputs]),
        ):
            row[name] = len(constants), len(constants) + len(values)
            constants += values
        row["standing"] = len(feed.columns) - len(feed.coming)
        for side, end in enumerate(settings.range):
            row["range"][side] = end if isinstance(end, float) else np.nan
            if isinstance(end, str):
                row["range_columns"][side] = len(feed.modelled) + feed.limits.index(end)
    return table, np.array(constants)


def coming_column(feed: Feed, name: str) -> int:
    """Where an input's values at the steps ahead begin; 0 if they are not sent."""
    sent = list(feed.settings.forecast.inputs)
    first = len(feed.columns) - len(feed.coming)
    return first + sent.index(name) * feed.horizon if name in sent else 0


def _silence(settings: FeedSettings) -> int:
    alerts = settings.alerts
    if isinstance(alerts.silence, timedelta):
        return alerts.silence // MICROSECOND
    return NONE if "off" in (alerts.silence, alerts.sensitivity) or settings.hold else AUTOMATIC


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
