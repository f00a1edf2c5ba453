"""Results and alerts as the JSON records that the worker publishes and `filter` prints."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from streamhmm.base.times import NO_TIME, to_datetime
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.episodes import Episode, time_in_states
from streamhmm.engine.feeds import Feed
from streamhmm.engine.results import Outlook, Results
from streamhmm.engine.state.rows import NONE, STATUSES

Record = dict[str, Any]
SCORES = ("log_likelihood", "p_value", "anomaly_score", "alert")  # as they lie in a result's row
WHOLE_DIGITS = 15  # a whole reading of up to this many is written without a fraction
encode = msgspec.json.Encoder().encode  # NaN becomes null
encode_lines = msgspec.json.Encoder().encode_lines


def result_record(
    observation: tuple[Any, ...],
    stay: tuple[Any, ...],
    scores: tuple[Any, ...],
    numbers: list[Any],
    feed: Feed,
    model: StoredModel | None,
) -> Record:
    """Of one observation or, given columns in place of values, of many under one model."""
    stream, seq, ts, value, status = observation
    state, since, stay_seconds = stay
    log_likelihood, p_value, anomaly_score, alert = scores
    forecast = forecast_record(numbers[len(model.states) :], feed, model) if model else None
    if forecast:
        forecast["stay_seconds"] = stay_seconds
    return {
        "stream": stream,
        "seq": seq,
        "ts": ts,
        "value": value,
        "status": status,
        "model": model and model.version,
        "state": state,
        "state_since": since,
        "belief": model and dict(zip(model.states, numbers, strict=False)),
        "log_likelihood": log_likelihood,
        "p_value": p_value,
        "anomaly_score": anomaly_score,
        "alert": alert,
        "forecast": forecast,
    }


def result_records(results: Results) -> list[Record]:
    records = []
    last_ts, moment = NO_TIME, None
    rows = zip(
        results.rows.tolist(), results.values.tolist(), results.numbers.tolist(), strict=True
    )
    for row, values, numbers in rows:
        stream, position, seq, ts, status, state, number = row[:7]
        feed, model = results.feeds[position], results.models.get(number)
        if ts != last_ts:
            last_ts, moment = ts, timestamp(ts)
        value = shown(values, feed, bool(model and model.symbols), results.symbols)
        observation = results.names[stream], seq, moment, value, STATUSES[status]
        since, stay_seconds = row[-4:-2]
        stay = model and model.states[state], _stay_began(since), stay_seconds
        records.append(
            result_record(observation, stay, row[7 : 7 + len(SCORES)], numbers, feed, model)
        )
    for i, outlook in results.ahead.items():
        row, forecast = results.rows[i], records[i]["forecast"]
        forecast |= {f"p_{side}": passed[0] for side, passed in outlook.passing.items()}
        if len(outlook.times) > 1:
            feed, model = results.feeds[row["feed"]], results.models[row["model"]]
            forecast["ahead"] = outlook_records(outlook, feed, model)
    return records


def forecast_record(numbers: list[float], feed: Feed, model: StoredModel) -> Record:
    """From a belief followed by its forecast."""
    belief, first = dict(zip(model.states, numbers, strict=False)), len(model.states)
    if model.symbols:
        probabilities = dict(zip(model.symbols, numbers[first:], strict=False))
        return {"belief": belief, "probabilities": probabilities}
    return {"belief": belief, **_numbers_record(numbers, first, feed)}


def _numbers_record(numbers: list[float], first: int, feed: Feed) -> Record:
    levels = feed.level_names
    if not feed.features:
        quantiles = dict(zip(levels, numbers[first + 1 :], strict=False))
        return {"mean": numbers[first], "quantiles": quantiles}
    starts = {name: first + d * (1 + len(levels)) for d, name in enumerate(feed.features)}
    return {
        "mean": {name: numbers[at] for name, at in starts.items()},
        "quantiles": {
            n: dict(zip(levels, numbers[at + 1 :], strict=False)) for n, at in starts.items()
        },
    }


def outlook_records(outlook: Outlook, feed: Feed, model: StoredModel) -> list[Record]:
    records = [
        {"step": step, "ts": _step_time(ts), **forecast_record(numbers, feed, model)}
        for step, (ts, numbers) in enumerate(zip(outlook.times, outlook.numbers, strict=True), 1)
    ]
    for side, passed in outlook.passing.items():
        for record, chance in zip(records, passed, strict=True):
            record[f"p_{side}"] = chance
    for record, total in zip(records, outlook.total or (), strict=False):
        record["total"] = _numbers_record(total, 0, feed)
    return records


def change_records(results: Results) -> list[Record]:
    """For each observation at which a new state became sure."""
    changes = []
    for row in results.rows[results.rows["left"] != NONE]:
        states = results.models[row["model"]].states
        changes.append(
            {
                "stream": results.names[row["stream"]],
                "seq": int(row["seq"]),
                "ts": timestamp(int(row["ts"])),
                "from": states[row["left"]],
                "to": states[row["state"]],
                "lasted": float(row["lasted"]),
            }
        )
    return changes


def episode_records(states: Sequence[str], episodes: list[Episode]) -> Record:
    """The time in each state, and the episodes with the newest first."""
    stays = [
        {
            "state": one.state,
            "start": timestamp(one.start),
            "end": timestamp(one.end),
            "seconds": (one.end - one.start) / 1e6,
            "readings": one.readings,
        }
        for one in reversed(episodes)
    ]
    return {"states": time_in_states(states, episodes), "stays": stays}


def alert_record(alert: Alert) -> Record:
    record = msgspec.structs.asdict(alert) | {"ts": timestamp(alert.ts)}
    del record["sign"]
    return record


def timestamp(ts: int) -> datetime | None:
    return None if ts == NO_TIME else to_datetime(ts)


_step_time = lru_cache(4096)(timestamp)  # a result shares all its steps but one with the next
_stay_began = lru_cache(4096)(timestamp)  # the same for many results in a row


def shown(values: Sequence[float], feed: Feed, symbolic: bool, symbols: Mapping[float, str]) -> Any:
    """An observation as it was sent."""
    if feed.features:
        return dict(zip(feed.features, values, strict=False))
    value = values[0]
    if value in symbols:
        return feed.spellings.get(value) or symbols[value]
    whole = int(value) if value.is_integer() and abs(value) < 10**WHOLE_DIGITS else value
    return str(whole) if symbolic and value == value else whole
