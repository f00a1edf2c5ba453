import tarfile

from streamhmm.service.keeper import Keeper
from streamhmm.service.settings import OutputSettings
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
        return {result["stream"]: result for result in current(Keeper(store, OutputSettings()))}


def checkpoint(store, keep=100):
    keeper = Keeper(store, OutputSettings())
    keeper.begin_checkpoint(keep)()
    keeper.end_checkpoint()
    store.journal.trim(keeper.checkpointed, 1000)
