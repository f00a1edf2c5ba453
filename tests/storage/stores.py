import tarfile

from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.store import Store
from tests.service.kills import current
from tests.storage.make_fixture import FIXTURES


def unpack(format, directory):
    directory.mkdir()
    with tarfile.open(FIXTURES / f"format-{format}.tar.xz") as archive:
        for member in archive:
            (directory / member.name).write_bytes(archive.extractfile(member).read())
    return directory


def recover(directory):
    """Each stream's newest result, as a worker would find it."""
    with Store(directory, own=True) as store:
        return {
            result["stream"]: result for result in current(DurableEngine(store, OutputSettings()))
        }


def checkpoint(store, keep=100):
    durable = DurableEngine(store, OutputSettings())
    durable.begin_checkpoint(keep)()
    durable.end_checkpoint()
    store.journal.trim(durable.checkpointed, 1000)
