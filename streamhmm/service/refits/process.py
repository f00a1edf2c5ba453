"""The process that runs EM, at low priority, so that filtering never waits for it."""

import asyncio
import os
import pickle
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from streamhmm.engine.learning.jobs import Finding, Job, work
from streamhmm.engine.warm_up import warm_up_learning
from streamhmm.storage.archive import Archive

START_SECONDS = 300  # enough to compile its kernels


class RefitProcess:
    """The worker's end of it. Jobs and findings are pickled over its standard input and output."""

    def __init__(self, timeout: float) -> None:
        self.turn = asyncio.Lock()  # hold it to prepare or run
        self._timeout = timeout
        self._process: asyncio.subprocess.Process | None = None

    async def prepare(self) -> None:
        """Start it ahead of need. If that fails, the first job tries again."""
        try:
            await self._started()
        except OSError:
            await self.stop()
        except asyncio.CancelledError:
            await self.stop()
            raise

    async def run(self, job: Job, archive: Path) -> Finding:
        """A crash or a hang fails this job, and the next one gets a new process."""
        try:
            process = await self._started()
            assert process.stdin and process.stdout
            async with asyncio.timeout(self._timeout):
                process.stdin.write(pickle.dumps((job, archive)))
                size = int.from_bytes(await process.stdout.readexactly(8))
                finding: Finding = pickle.loads(await process.stdout.readexactly(size))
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
            await process.communicate()

    async def _started(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(os.getpid())),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the worker, which then stops this
            )
            assert self._process.stdout
            async with asyncio.timeout(max(self._timeout, START_SECONDS)):
                await self._process.stdout.readline()  # its kernels are loaded
        return self._process


def _end_with(worker: int) -> None:
    """A killed worker's job may be long, or hung, and nobody is left to time it out."""
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(0)


def serve() -> None:
    """Until the worker closes the pipe."""
    if hasattr(os, "nice"):
        os.nice(10)  # at 19, a busy machine leaves it too little to finish in time
    threadpool_limits(1)
    out = sys.stdout.buffer
    warm_up_learning()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        out.write(b"\n")
        while True:
            out.flush()
            job, path = pickle.load(sys.stdin.buffer)
            try:
                with closing(Archive(path)) as archive:
                    finding = work(job, archive)
            except Exception as error:
                finding = Finding("failed", f"{type(error).__name__}: {error}")
            answer = pickle.dumps(finding)
            out.write(len(answer).to_bytes(8) + answer)
    os._exit(0)  # without flushing to a pipe that may be gone


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    serve()
