"""`streamhmm notify test`."""

import asyncio
from pathlib import Path

from streamhmm.base.times import now
from streamhmm.engine.alerts.book import AlertBook
from streamhmm.service.config.config import load_config
from streamhmm.service.oncall.desk import Notice
from streamhmm.service.oncall.notifier import Routes, load_routes
from streamhmm.service.oncall.senders import Undelivered

MESSAGE = "This is a test of notifications. Nothing is wrong."


def try_destinations(file: Path) -> None:
    if not (routes := load_routes(load_config(file))):
        raise ValueError(f"{file}: there is nothing under `notify`")
    if failed := asyncio.run(_send_to_each(routes)):
        raise OSError(f"{failed} of {len(routes)} destinations did not get it")


async def _send_to_each(routes: Routes) -> int:
    notice = Notice(now(), AlertBook([], []).fire("streamhmm", "test", 0, now(), MESSAGE))
    failed = 0
    for name, (_, sender) in routes.items():
        try:
            await sender.send([notice], None)
            print(f"{name}: sent")
        except Undelivered as error:
            failed += 1
            print(f"{name}: failed, as {error}")
    return failed
