"""The process that runs EM, at low priority, so that filtering never waits for it."""

import asyncio
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from streamhmm.engine.learning.jobs import Finding, Job, work
from streamhmm.engine.warm_up import warm_up_learning
from streamhmm.storage.archive import Archive

START_SECONDS = 300  # enough to compile its kernels


class RefitProcess:
    """The worker's end of it."""

    def __init__(self, timeout: float) -> None:
        self.turn = asyncio.Lock()  # hold it to prepare or run
        self._timeout = timeout
        self._process: asyncio.subprocess.Process | None = None
        # Its own thread, since it waits for as long as a refit takes.
        self._thread = ThreadPoolExecutor(1, "refits")

    async def prepare(self) -> None:
        """Start it ahead of need. If that fails, the first job tries again."""
        try:
            await self._start()
        except (OSError, EOFError):
            await self.stop()
        except asyncio.CancelledError:
            await self.stop()
            raise

    async def run(self, job: Job, archive: Path) -> Finding:
        """A crash or a hang fails this job, and the next one gets a new process."""
        try:
            await self._start()
            async with asyncio.timeout(self._timeout):
                finding: Finding = await self._ask((job, archive))
                return finding
        except asyncio.CancelledError:
            await self.stop()  # or the next job would get this one's answer
            raise
        except TimeoutError:
            cause = f"it took more than {self._timeout:g} s (refit_timeout)"
        except (OSError, EOFError):
            cause = "the refit process died"
        await self.stop()
        return Finding("failed", cause)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _start(self) -> None:
        if self._process and self._process.returncode is None:
            return
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(os.getpid()), str(theirs.fileno())),
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the worker, which then stops this
            )
        async with asyncio.timeout(max(self._timeout, START_SECONDS)):
            await self._ask(None)  # it answers once its kernels are loaded

    async def _ask(self, question: object) -> Any:
        """Killing the process ends the wait."""
        pipe, pickled = self._pipe, pickle.dumps(question)  # now, before the engine changes

        def exchange() -> Any:
            pipe.send_bytes(pickled)
            return pipe.recv()

        return await asyncio.get_running_loop().run_in_executor(self._thread, exchange)


def _end_with(worker: int) -> None:
    """A killed worker's job may be long, or hung, and nobody is left to time it out."""
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(0)


def serve(pipe: Connection) -> None:
    """Until the worker closes the pipe."""
    os.nice(10)  # at 19, a busy machine leaves it too little to finish in time
    threadpool_limits(1)
    warm_up_learning()
    with suppress(EOFError, ConnectionError):
        while True:
            question = pipe.recv()
            pipe.send(question and _finding(*question))


def _finding(job: Job, path: Path) -> Finding:
    try:
        with closing(Archive(path)) as archive:
            return work(job, archive)
    except Exception as error:
        return Finding("failed", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    serve(Connection(int(sys.argv[2])))
