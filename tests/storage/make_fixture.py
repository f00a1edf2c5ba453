"""Write a small store in the current format, which every later version must open.

    python -m tests.storage.make_fixture

Before a release, run it again at will. After one, leave that format's file alone: a change that
breaks it needs a new `database.FORMAT`, a way to read the old one, and a new file beside it.
"""

import json
import shutil
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from streamhmm.storage.database import FORMAT
from streamhmm.storage.store import Store
from tests.brokers import Mosquitto, publish
from tests.service.feeds import WARDS, WEATHER, retained, two_levels
from tests.service.kills import sql
from tests.workers import WorkerProcess

FIXTURES = Path(__file__).with_name("fixtures")


def main():
    with Mosquitto() as broker, tempfile.TemporaryDirectory() as folder:
        feeds = [feed | {"model": feed["model"].name} for feed in (WARDS, WEATHER)]
        feeds.append({"topic": "tank", "learn": {"family": "gaussian", "states": 2}})
        # Relative paths and no identity, so that the store says nothing of this machine.
        worker = WorkerProcess("streamhmm.json")
        config = {"broker": {"url": broker.url}, "feeds": feeds}
        (worker.directory / worker.config).write_text(json.dumps(config))
        for feed in (WARDS, WEATHER):
            shutil.copy(feed["model"], worker.directory)
        with chdir(worker.directory), worker:
            # A checkpoint with history and an open alert, then a journal with a refit.
            publish(broker.url, [("ward/a", 4), ("ward/a", 400), ("weather/a", "umbrella")])
            worker.wait_for_metric("observations_total", 3)
            worker.restart()
            readings = json.dumps([{"value": float(x)} for x in two_levels(40)])
            publish(broker.url, [("tank", readings), ("weather/a", "none"), ("ward/a", 12)])
            worker.wait_for_metric("refits_total", outcome="accepted")
            publish(broker.url, [("tank", 29.5)])
            worker.wait_for_metric("observations_total", 43)
            with Store(worker.data_dir) as store:
                store.back_up(Path(folder))
            worker.stop()
        sql(Path(folder, "journal.db"), "DELETE FROM identity; VACUUM")
        Path(folder, "expected.json").write_text(json.dumps(retained(broker, 3)))
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"format-{FORMAT}.tar.xz", "w:xz") as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.add(file, file.name)


if __name__ == "__main__":
    main()
