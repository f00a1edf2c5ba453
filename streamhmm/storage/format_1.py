"""Reading format 1, which stored the kernels' memory byte for byte.

Only the beliefs are taken from that. Its history and model versions are as they are now.
"""

import io
from collections.abc import Mapping

import msgspec
import numpy as np

from streamhmm.engine.alerts.book import Alert, Spell
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.state.durable import Durable, StoredFeed
from streamhmm.engine.state.naming import Source
from streamhmm.storage.journal import Commit

_ARRAYS = ("arena", "feeds", "streams", "latest", "latest_values")
_WORKING_FIELDS = {"streams.state", "streams.settled", "streams.open"}
_LATEST_FIELDS = ("seq", "ts", "status", "log_likelihood", "p_value", "anomaly_score", "alert")
_FEED_FIELDS = ("model", "count", "due", "not_before", "fitted")
_NONE = -1


def durable(parts: Mapping[str, bytes]) -> Durable:
    catalogue = msgspec.msgpack.decode(parts["catalogue"])
    arrays = {name: np.load(io.BytesIO(parts[name])) for name in _ARRAYS}
    streams, names = arrays["streams"], catalogue["names"]
    feeds = [StoredFeed(settings, model) for settings, model in catalogue["feeds"]]
    widths = [len(feed.restored().columns) for feed in feeds]
    models = msgspec.convert(catalogue["models"], dict[int, StoredModel])

    beliefs, last_values, dormant = [], [], {}
    for row, (feed, model, place) in enumerate(streams[["feed", "model", "state"]].tolist()):
        if feed == _NONE and names[row]:
            dormant[row] = Source(names[row], "", None, ("value",))
            streams["model"][row] = model = _NONE
        width = widths[feed] if feed != _NONE else int(row in dormant)
        last_values.append(arrays["latest_values"][row, :width])
        states = len(models[model].states) if model != _NONE else 0
        beliefs.append(arrays["arena"][place + 1 : place + 1 + states])

    columns = {f"streams.{name}": streams[name] for name in streams.dtype.names}
    columns = {name: column for name, column in columns.items() if name not in _WORKING_FIELDS}
    columns |= {f"latest.{name}": arrays["latest"][name] for name in _LATEST_FIELDS}
    columns |= {f"feed_rows.{name}": arrays["feeds"][name] for name in _FEED_FIELDS}
    for name, rows in (("beliefs", beliefs), ("last_values", last_values)):
        columns[f"{name}.lengths"] = np.array([len(row) for row in rows], dtype=np.int64)
        columns[f"{name}.values"] = np.concatenate([[], *rows])
    alerts = msgspec.convert(catalogue["alerts"], list[Alert])
    spells = msgspec.convert(catalogue.get("spells", []), list[Spell])
    keys = {row: source.topic for row, source in dormant.items()}
    return Durable(
        feeds,
        ["" if row in dormant else name for row, name in enumerate(names)],
        keys,
        dormant,
        catalogue["symbols"],
        {_NONE: list(catalogue["symbols"])},
        models,
        alerts,
        spells,
        columns=columns,
    )


def commit(data: bytes, width: int) -> Commit:
    """`width` is that of the widest feed, to which every observation was padded."""
    fields = msgspec.msgpack.decode(data)
    entry = fields.get("entry") or {}
    if entry.get("type") == "observed":
        entry["width"] = width
        symbols = entry.setdefault("symbols", [])
        symbols += [(_NONE, key, spelling) for _, key, spelling in symbols]
    elif entry.get("type") == "refitted":
        entry["memories"] = dict.fromkeys(entry.get("states", ()), b"")
        entry["outcome"] = entry["outcome"].replace("rehearsed", "replayed")
    return msgspec.convert(fields, Commit)
