"""A partition's checkpoint is its store's backup, zipped and uploaded."""

import asyncio
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from streamhmm.cluster.jetstream.checkpoints import download, upload
from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.layout import OUTPUTS
from streamhmm.service.logs import Throttle, log
from streamhmm.service.worker import Worker
from streamhmm.storage.database import DamagedStore
from streamhmm.storage.store import JOURNAL, STATE, Store
from streamhmm.transport.protocol import BrokerError

# Each upload is the whole store, so a large one is sent less often, unless much is unsaved.
QUIET_BYTES_PER_SECOND = 200_000
MOST_UNSAVED = 100_000  # messages, which a successor would have to replay
REST_FACTOR = 9  # times the last upload's duration, however much is unsaved


class Saver:
    def __init__(self, servers: Servers, tenure: Tenure, worker: Worker, every: timedelta) -> None:
        self.alerts_settled = False  # those that an earlier owner sent after its last checkpoint
        self.stream = tenure.lease.stream  # the mark of the one that the store's sequence is in
        self._servers, self._tenure, self._worker = servers, tenure, worker
        self._every, self._ended, self._took = every.total_seconds(), time.monotonic(), 0.0
        self._size, self._entries = 0, -1  # of the last upload; the journal's position in it
        self._duties = 0  # the desk's changes in it
        self._saving = asyncio.Lock()

    def is_due(self, crowded: bool) -> bool:
        """`crowded` says that the stream needs the room which an upload would free."""
        durable, rested = self._worker.durable, time.monotonic() - self._ended
        if durable.position == self._entries or rested < REST_FACTOR * self._took:
            return False
        unsaved = durable.deduplicator.sequence - self._tenure.lease.saved
        has_notified = durable.desk.changes != self._duties  # which a successor would do again
        pressing = crowded or has_notified or unsaved >= MOST_UNSAVED
        return pressing or rested >= self._every + self._size / QUIET_BYTES_PER_SECOND

    async def save(self) -> None:
        durable, alerts = self._worker.durable, self._tenure.lease.alerts
        async with self._saving:
            began = time.monotonic()
            if self.alerts_settled or not self._tenure.lease.checkpoint:
                async with self._servers.jetstream() as jetstream:
                    name = self._servers.settings.named(OUTPUTS["alert"])
                    alerts = (await jetstream.stream_info(name)).state.last_seq
            # The copy may get further than these, never less far.
            entries, sequence, stream = durable.position, durable.deduplicator.sequence, self.stream
            duties = durable.desk.changes
            with _scratch(durable.store.directory) as scratch:
                file = await asyncio.to_thread(_pack, durable.store, scratch)
                await upload(
                    self._servers, self._tenure, file, sequence, alerts=alerts, stream=stream
                )
                self._size, self._entries = file.stat().st_size, entries
                self._duties = duties
            self._ended = time.monotonic()
            self._took = self._ended - began


async def restore(servers: Servers, tenure: Tenure, directory: Path, stop: asyncio.Event) -> None:
    """Replace the local store with the checkpoint. With none, a local store is carried on."""
    complaints = Throttle(1, 0.1)
    while tenure.lease.checkpoint and not stop.is_set():
        with _scratch(directory) as scratch:
            try:
                await download(servers, tenure, scratch / "store.zip")
            except BrokerError as error:
                if complaints.allows():
                    log.warning("Cannot download the checkpoint: %s; trying again", error)
                await asyncio.sleep(0.2)
            else:
                return await asyncio.to_thread(_unpack, scratch, directory)
    return None


@contextmanager
def _scratch(directory: Path) -> Iterator[Path]:
    """Always in the same place, so that a killed worker's is cleared by the next."""
    scratch = directory.with_suffix(".transfer")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _pack(store: Store, scratch: Path) -> Path:
    store.back_up(scratch)
    with ZipFile(file := scratch / "store.zip", "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for name in (JOURNAL, STATE):
            packed.write(scratch / name, name)
    return file


def _unpack(scratch: Path, directory: Path) -> None:
    try:
        with ZipFile(scratch / "store.zip") as packed:
            packed.extractall(scratch / "store", (JOURNAL, STATE))
    except (BadZipFile, KeyError, zlib.error) as error:
        advice = "delete the partition's key from the leases bucket to start without it"
        raise DamagedStore(f"the checkpoint of {directory.name}", error, advice) from None
    shutil.rmtree(directory, ignore_errors=True)
    (scratch / "store").rename(directory)
