"""Ending background tasks for certain."""

import asyncio
from typing import Any


async def end(*tasks: asyncio.Future[Any]) -> None:
    """Cancel them, wait for them, and ignore how they ended.

    Once is not enough: nats-py, and `wait_for` before Python 3.12, can swallow a cancellation.
    """
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=1)
    await asyncio.gather(*tasks, return_exceptions=True)
