"""Publishing every stream's newest result again, for whoever may have lost it."""

import asyncio

from streamhmm.base.times import now
from streamhmm.engine.engine import Engine
from streamhmm.service.outbox import Outbox
from streamhmm.transport.protocol import Link

LOOKED_AT = 1000  # rows at a time


async def republish(engine: Engine, outbox: Outbox, link: Link) -> None:
    """Beside the data path. A stream that is heard from meanwhile has had a newer result."""
    began, row = now(), 0
    while row < len(engine.names):
        rows = engine.heard_among(row, row + LOOKED_AT, before=began)
        taken = engine.slice_size(rows)
        row = int(rows[taken]) if taken < len(rows) else row + LOOKED_AT
        outbox.send(outbox.result_messages(engine.latest(rows[:taken])))
        await link.keep_up()
        await asyncio.sleep(0)
