"""The manual's tutorial, word for word but for its ports."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.commands import streamhmm
from tests.models import ROOT
from tests.programs import lacking
from tests.workers import WorkerProcess


def test_from_a_topic_to_a_notification_an_acknowledgement_and_a_mute(mosquitto, hook, monkeypatch):
    shutil.which("mosquitto_pub") or lacking("mosquitto_pub")
    worker = WorkerProcess(Path("streamhmm.yaml"))
    worker.data_dir = worker.directory / "streamhmm-data"
    monkeypatch.chdir(worker.directory)
    page = (ROOT / "docs" / "on-call.md").read_text().partition("## Notifications")[0]
    for usual, ours in ("1883", mosquitto.port), ("8000", hook.server_port), ("9464", worker.port):
        page = re.sub(rf"\b{usual}\b", str(ours), page)
    [(_, config), *steps] = re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S)
    worker.config.write_text(config)
    alert = ""
    with worker:
        for language, block in steps:
            if language == "text":
                message = hook.wait_for(2)["message"]
                alert = re.search(r"Alert (\w+)", message)[1]
                assert message == block.replace("ALERTID", alert).strip()
            for example in block.replace("ALERTID", alert).split("$ ")[1:]:
                command, *shown = example.splitlines()
                program, *arguments = shlex.split(command)
                if program != "streamhmm":
                    subprocess.run([program, *arguments], check=True)
                    continue
                out = streamhmm(*arguments).out
                assert all(part in out for line in shown for part in line.split("…")), out
