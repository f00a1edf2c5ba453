"""A version with other kernels neither runs stale code nor misreads a store."""

import json
import os
import shutil
import subprocess
import sys
from unittest.mock import patch

import pytest

from streamhmm.hmm.kernels import compiling
from streamhmm.storage import archive
from tests.models import ROOT, gaussian
from tests.service.feeds import WARDS, two_levels
from tests.storage.stores import Unplugged

FEEDS = [WARDS, {"topic": "tank/+"}]
CARRY_ON = """
import json, sys
from pathlib import Path
from streamhmm.engine.state.rows import MISSING
from tests.storage.stores import Unplugged

with Unplugged(Path(sys.argv[1])) as worker:
    print(json.dumps([MISSING, worker.send(json.loads(sys.argv[2]))]))
"""


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


@pytest.mark.compiling
def test_neighbouring_streams_are_right_after_the_detectors_layout_changes(tmp_path):
    streams = [f"{kind}/{letter}" for letter in "ab" for kind in ("ward", "tank")]

    def readings(start, end):
        values = [round(float(x)) for x in two_levels(end)[start:]]
        return [
            (s, [{"ts": 1e9 + t, "value": x} for t, x in enumerate(values, start)]) for s in streams
        ]

    with Unplugged(tmp_path / "data", FEEDS) as worker:
        worker.send(readings(0, 60))
        worker.refit()
        worker.checkpoint()
        worker.send(readings(60, 90))
        worker.refit()  # so that the journal holds memories too
    with Unplugged(shutil.copytree(tmp_path / "data", tmp_path / "copy")) as worker:
        assert not worker.engine.tables.cold
        expected = worker.send(
            following := [*readings(90, 95), ("ward/a", {"ts": 2e9, "value": None})]
        )

    # Each change is in a file with no kernel, or changes the size of every stream's memory.
    engine = shutil.copytree(ROOT / "streamhmm", tmp_path / "streamhmm") / "engine"
    edit(engine / "alerts" / "extremes.py", "WINDOWS = 4", "WINDOWS = 5")
    edit(engine / "state" / "rows.py", '"ok",\n    "missing",', '"missing",\n    "ok",')
    edit(engine / "state" / "rows.py", "OK, MISSING,", "MISSING, OK,")
    ran = subprocess.run(
        [sys.executable, "-P", "-c", CARRY_ON, tmp_path / "data", json.dumps(following)],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    missing, found = json.loads(ran.stdout)
    assert missing == 0
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours["stream"], ours["status"]) == (theirs["stream"], theirs["status"])
        assert ours["belief"] == pytest.approx(theirs["belief"])
        assert ours["forecast"]["quantiles"] == pytest.approx(theirs["forecast"]["quantiles"])


@pytest.mark.parametrize("file", ["engine/state/rows.py", "hmm/arrays.py", "base/times.py"])
def test_a_file_without_kernels_is_part_of_the_caches_key(file, tmp_path):
    package = shutil.copytree(ROOT / "streamhmm", tmp_path / "streamhmm")
    with patch.object(compiling, "__file__", str(package / "hmm" / "kernels" / "compiling.py")):
        before = compiling.source_digest.__wrapped__("engine")
        (package / file).write_text((package / file).read_text() + "\nCONSTANT = 1\n")
        assert compiling.source_digest.__wrapped__("engine") != before


def test_a_pinned_belief_survives_where_history_is_too_short_to_give_it(tmp_path):
    model = tmp_path / "sticky.yaml"
    gaussian([0, 1], [5, 5], [[1, 0], [0, 1]], initial=[0.5, 0.5]).save(model)
    feeds, short = [{"topic": "a", "model": model, "refit": False}], {"storage": {"history": 1}}
    with Unplugged(tmp_path / "data", feeds, **short) as worker:
        belief = worker.send([("a", 1)] * 100)[-1]["belief"]
        worker.checkpoint()
    with (
        patch.object(archive, "LAYOUT", "another"),
        Unplugged(tmp_path / "data", **short) as worker,
    ):
        assert worker.engine.tables.cold and len(worker.values("a")) == 1
        assert worker.send([("a", 0.5)])[0]["belief"] == pytest.approx(belief)
