"""`streamhmm backtest --rules`: how well the rules that look ahead would have warned."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streamhmm.cli.loading import Loaded
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.offline import run_through
from streamhmm.formats.records import Record

BINS = 10  # of probability, for reliability


def backtest_rules(loaded: Loaded, history: float) -> pl.DataFrame:
    rules = [rule for rule in loaded.feed.settings.alerts.rules if rule.within]
    if not rules:
        raise ValueError("--rules needs a feed, from --config, with a rule that has `within`")
    rows = pl.DataFrame(list(_watch(loaded, rules)), infer_schema_length=None)
    place = pl.int_range(pl.len()).over("rule", "stream")
    rows = rows.with_columns(scored=place >= history * pl.len().over("rule", "stream"))
    return pl.DataFrame([_scores(rule, rows.filter(rule=rule.name)) for rule in rules])


def _watch(loaded: Loaded, rules: list[Rule]) -> Iterator[Record]:
    engine = loaded.engine
    for results in run_through(engine, loaded.batch, report=False, chunk=1):
        stream = engine.stream(engine.names[results.rows[0]["stream"]])
        watched, kinds = stream.watched(), {alert.kind for alert in stream.open_alerts}
        for rule in rules:
            yield {
                "rule": rule.name,
                "stream": stream.name,
                "past": watched.is_past(rule),
                "chance": watched.chance(rule),
                "open": rule.name in kinds,
            }


def _scores(rule: Rule, rows: pl.DataFrame) -> Record:
    """A warning is an alert that opens before the limit is passed. It is false if it never is."""
    past, is_open, chance, came = map(pl.col, ("past", "open", "chance", "came"))
    rows = rows.with_columns(
        came=past.cast(pl.Int8)
        .rolling_max(rule.within or 1)
        .shift(-(rule.within or 1))
        .over("stream"),
        alert=is_open.rle_id().over("stream"),
    )
    forecasts = rows.filter("scored", ~past, chance.is_not_nan(), came.is_not_null())
    brier, base = forecasts.select(brier=((chance - came) ** 2).mean(), base=came.var(0)).row(0)
    bins = forecasts.group_by((chance * BINS).floor().clip(0, BINS - 1).alias("bin"))
    gaps = bins.agg(gap=pl.len() * (chance.mean() - came.mean()) ** 2)["gap"].to_numpy()
    alerts = rows.filter(is_open).group_by("stream", "alert")
    leads = alerts.agg(pl.col("scored").first(), lead=past.arg_true().first()).filter("scored")[
        "lead"
    ]
    return {
        "rule": rule.name,
        "forecasts": len(forecasts),
        "brier": brier,
        "brier_skill": 1 - brier / base if base else None,
        "reliability": float(np.sum(gaps)) / len(forecasts) if len(forecasts) else None,
        "hits": (leads > 0).sum(),
        "misses": (leads == 0).sum(),
        "false_alarms": leads.null_count(),
        "lead_steps": leads.filter(leads > 0).median(),
    }
