"""The ways of installing and running the worker that the README offers."""

import json
import os
import shutil
import site
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.request import urlopen

import pytest
import yaml

from tests.brokers import Listener, free_port, publish
from tests.models import ROOT, UMBRELLA
from tests.programs import lacking


@contextmanager
def process(command, **options):
    started = subprocess.Popen(command, **options)
    try:
        yield
    finally:
        started.terminate()
        started.wait()


def test_the_demo_shows_results_of_each_simulated_feed(tmp_path):
    command = [sys.executable, "-m", "streamhmm", "demo", "--duration", "2", "--http", "0"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "simulated" in ran.stderr
    assert "Open http://127.0.0.1:" in ran.stderr
    assert all(int(line.split()[1]) >= 600 for line in ran.stdout.splitlines() if line[:3] == "sim")
    assert {
        line.split()[0].split("/")[1] for line in ran.stdout.splitlines() if line.startswith("sim")
    } == {"ward", "machine", "weather", "pump", "cold-room"}
    assert not list(tmp_path.iterdir())


def test_compose_accepts_the_file():
    if not shutil.which("docker-compose"):
        lacking("docker-compose")
    services = subprocess.check_output(
        ["docker-compose", "--profile", "cluster", "config", "--services"], cwd=ROOT, text=True
    )
    assert {"mosquitto", "worker", "simulated-feed", "prometheus", "cluster-worker"} <= set(
        services.split()
    )


def test_the_compose_services_work_together_when_run_natively(broker, tmp_path):
    services, port = (
        yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"],
        free_port(),
    )
    assert all(p.startswith("127.0.0.1:") for s in services.values() for p in s.get("ports", ()))
    local = {
        "mqtt://mosquitto:1883": broker.url,
        "0.0.0.0:9464": f"127.0.0.1:{port}",
        "/data": str(tmp_path),
        "/config/streamhmm.yaml": str(ROOT / "config/streamhmm.yaml"),
    }
    with Listener(broker.url, "streamhmm/state/#") as states, ExitStack() as stack:
        for service in (services["worker"], services["simulated-feed"]):
            command = [
                sys.executable,
                "-m",
                "streamhmm",
                *(local.get(w, w) for w in service["command"]),
            ]
            variables = {
                name: local.get(v, v) for name, v in service.get("environment", {}).items()
            }
            stack.enter_context(process(command, env=os.environ | variables))
        states.wait_for(lambda seen: len({message.topic for message in seen}) == 5)
        assert urlopen(f"http://127.0.0.1:{port}/healthz").status == 200
        watch = [sys.executable, "-m", "streamhmm", "watch", "--broker", broker.url, "--count", "2"]
        lines = subprocess.check_output(watch, text=True).splitlines()
        assert [json.loads(line)["stream"][:10] for line in lines] == ["simulated/"] * 2


@pytest.mark.skipif(not os.environ.get("CI"), reason="it compiles every kernel again; set CI=1")
@pytest.mark.compiling
def test_a_wheel_runs_the_worker_and_caches_outside_itself(broker, tmp_path):
    def pip(*arguments):
        subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)

    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    pip("install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    assert (tmp_path / "site/streamhmm/web/static/uplot/LICENSE").exists()
    # -S keeps the checkout's editable install out of the way.
    libraries = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    command = [sys.executable, "-S", tmp_path / "site/bin/streamhmm", "run", "--broker", broker.url]
    command += ["--topic", "weather", "--model", UMBRELLA, "--http", "off"]
    variables = os.environ | {"PYTHONPATH": libraries, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    variables |= {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
    installed = set((tmp_path / "site").rglob("*"))
    with (
        Listener(broker.url, "streamhmm/#") as outputs,
        process(command, cwd=tmp_path, env=variables),
    ):
        outputs.wait_for(1, timeout=200)
        publish(broker.url, [("weather", "umbrella")])
        assert json.loads(outputs.wait_for(2)[1].payload)["belief"]["rain"] == pytest.approx(0.75)
    # Nothing was written to the installation, so a read-only one caches just as well.
    assert set((tmp_path / "site").rglob("*")) == installed
    assert list((tmp_path / "cache/streamhmm").rglob("advance*.nbc"))
