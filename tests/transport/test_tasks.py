import asyncio
from contextlib import suppress

from streamhmm.transport.tasks import end


def test_a_task_that_swallows_a_cancellation_is_ended_all_the_same():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def run():
        task = asyncio.create_task(stubborn())
        await asyncio.sleep(0)
        await end(task)
        return task

    assert asyncio.run(run()).cancelled()
