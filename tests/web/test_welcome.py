"""The welcome page's command gives a first observation, whatever the feed and the broker."""

import json
import shlex
import subprocess
from types import SimpleNamespace

import pytest

from streamhmm.base.topics import matches
from streamhmm.formats.decoder import Decoder
from streamhmm.service.config.config import load_config
from streamhmm.web.welcome import example_messages, welcome
from tests.brokers import MOSQUITTO, Mosquitto
from tests.commands import streamhmm
from tests.models import ROOT
from tests.programs import lacking
from tests.workers import WorkerProcess, api

EXAMPLES = sorted((ROOT / "config" / "examples").glob("*.yaml"))
SECRET = "open sesame"


def names_from(config, feed):
    """Those of the streams that a feed's example makes, as a worker reads it."""
    messages = [SimpleNamespace(topic=t, payload=p.encode()) for t, p in example_messages(feed)]
    decoded = Decoder(config.load_feeds(), config.limits, matches).decode(messages, 0)
    assert decoded.problems == []
    return set(decoded.readings.names)


@pytest.mark.parametrize("file", [*EXAMPLES, ROOT / "config/streamhmm.yaml"], ids=lambda f: f.stem)
def test_every_feed_of_every_example_takes_its_message(file):
    config = load_config(file)
    assert all(names_from(config, feed) for feed in config.load_feeds())


@pytest.mark.parametrize(
    "feed",
    [
        {"topic": "a/+", "stream": "id"},
        {"topic": "a/#", "value": ['"it\'s".x', "b[1]"], "stream": "tags.site"},
        {"topic": "a", "value": "readings[?kind=='t'].v"},
        {"name": "r/{n}", "join": {"t": {"topic": "t/{n}"}, "h": {"topic": "h/{n}", "value": "x"}}},
    ],
)
def test_so_do_feeds_of_other_shapes(feed):
    config = load_config(None, {"feeds": [feed]})
    assert names_from(config, config.load_feeds()[0])


def test_no_command_is_better_than_a_wrong_one():
    config = load_config(None, {"feeds": [{"topic": "a", "value": "sum(parts)"}]})
    assert welcome(config, config.load_feeds())["command"] is None


def test_secrets_in_a_flag_become_blanks():
    url = "wss://ann:hunter2@localhost/in?token=hunter3"
    config = load_config(None, {"broker": {"url": url}, "feeds": [{"topic": "a"}]})
    command = welcome(config, config.load_feeds())["command"]
    assert "--broker 'wss://USER:PASSWORD@localhost:443/in?QUERY' a " in command


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_the_command_works_with_a_password_over_websockets(file, tmp_path):
    if not MOSQUITTO:
        lacking("Mosquitto")
    passwords = tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ann", SECRET], check=True)
    guarded = "allow_anonymous false", f"password_file {passwords}"
    broker = Mosquitto("protocol websockets", *guarded)
    broker.lines.append(f"listener 0 {broker.directory}/socket")  # it needs a plain one too
    with broker:
        login = {"url": f"ws://127.0.0.1:{broker.port}", "username": "ann", "password": SECRET}
        (config := tmp_path / file.name).write_text(
            f"{file.read_text()}broker: {json.dumps(login)}"
        )
        with WorkerProcess(config) as worker:
            status = api(worker, "worker")
            assert SECRET not in json.dumps(status)
            assert streamhmm(*shlex.split(status["welcome"]["command"])[1:]).status == 0
            [stream] = worker.wait_until(lambda: api(worker, "streams")["streams"])
            assert stream["learning"] == {"readings": 1, "needed": 30}
            assert api(worker, "worker")["rejected"] == 0
