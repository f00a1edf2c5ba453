"""Giving orders to a worker or a cluster, and listing what they hold."""

import getpass
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from streamhmm.cli.output import Output
from streamhmm.cli.stores import asking, on_the_cluster, opened
from streamhmm.engine.feeds import Feed
from streamhmm.formats.records import Record, encode
from streamhmm.service.config.config import load_config
from streamhmm.service.control.listings import LISTINGS
from streamhmm.storage import requests
from streamhmm.storage.store import Store

TIMES = ("ts", "heard", "acknowledged")
ON_A_TERMINAL = ("id", "ts", "stream", "kind", "status", "acknowledged", "mark", "message")


def order(request: requests.Request, config: Path | None, data_dir: Path | None) -> None:
    settings = load_config(config, {"data_dir": data_dir})
    request.origin = f"the command line of {_user()}@{socket.gethostname()}"
    if settings.cluster and not data_dir:
        print(on_the_cluster(settings, lambda remote: remote.do(request)))
        return
    with Store(settings.data_dir):
        pass  # it refuses a folder that is not one, where `asking` would make a new one
    with asking(settings.model_copy(update={"feeds": ()})) as ask:
        print(ask(request))


def show(
    what: str,
    config: Path | None,
    data_dir: Path | None,
    output: Path | None,
    wanted: Callable[[Record], bool] = bool,
) -> None:
    out, settings = Output(output, whole=True), load_config(config, {"data_dir": data_dir})
    if settings.cluster and not data_dir:
        records = on_the_cluster(settings, lambda remote: remote.listing(what))
        out.in_zone_of(map(Feed, settings.feeds))
    else:
        with opened(config, data_dir) as durable:
            records = json.loads(encode(LISTINGS[what](durable)))
            out.in_zone_of(durable.engine.feeds)
    # Every partition has each mute.
    records = list({encode(record): record for record in filter(wanted, records)}.values())
    if what == "streams":
        records.sort(key=lambda record: record["stream"])
    elif what != "mutes":
        records.sort(key=lambda record: datetime.fromisoformat(record["ts"]))
    if what == "alerts" and not (out.is_json or output):
        records = [{key: record[key] for key in ON_A_TERMINAL} for record in records]
    if records or out.is_json:
        out.records([records if out.is_json else list(map(_with_times, records))])
    else:
        print(f"There are no {what}.")


def _with_times(record: Record) -> Record:
    """Listings travel as JSON, where times are text."""
    times = {key: datetime.fromisoformat(record[key]) for key in TIMES if record.get(key)}
    nested = {key: _with_times(part) for key, part in record.items() if isinstance(part, dict)}
    return record | times | nested


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "someone"
