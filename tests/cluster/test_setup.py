"""Configuring a cluster and its servers."""

import asyncio
import os
import shutil
import signal
import subprocess
import zlib

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from streamhmm.base import topics
from streamhmm.cluster.jetstream.leases import Lease
from streamhmm.cluster.jetstream.relay import Bundle
from streamhmm.cluster.layout import Layout
from streamhmm.cluster.node import share_of
from streamhmm.cluster.server_config import server_configs
from streamhmm.service.config.config import load_config
from streamhmm.transport import mqtt, subjects
from streamhmm.transport.protocol import BrokerRefusal, Message
from tests.brokers import free_port
from tests.clusters import NATS
from tests.models import ROOT
from tests.service.feeds import WARDS
from tests.workers import STREAMHMM, command, newest


def refusal(*arguments):
    ran = subprocess.run([*STREAMHMM, *map(str, arguments)], capture_output=True, text=True)
    assert ran.returncode == 1 and "Traceback" not in ran.stderr
    return ran.stderr


@pytest.fixture
def load(tmp_path):
    def load(topic="a/+", cluster=(), **settings):
        cluster = {"servers": ["localhost"], **dict(cluster)}
        document = {"cluster": cluster, "feeds": [{"topic": topic}], **settings}
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(document))
        return load_config(tmp_path / "c.yaml")

    return load


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": "#"}, "must name its first level"),
        ({"topic": "+/power"}, "must name its first level"),
        ({"topic": "living room/+"}, "cannot hold ' '"),
        ({"topic": "v1.0/+"}, "cannot hold '.'"),
        ({"topic": "a/#", "output": {"prefix": "a/out"}}, "cannot overlap the output"),
        ({"output": {"home_assistant": True}}, "publish_via: mqtt"),
        ({"cluster": {"partition": 3}}, "did you mean 'partitions'"),
        ({"cluster": {"servers": ["nats://ada:hunter2@a"]}}, "keys of their own"),
        ({"cluster": {"servers": ["mqtt://a"]}}, "nats://HOST:PORT"),
        ({"cluster": {"servers": ["nats.example.org"]}}, "give a username and password"),
        ({"broker": {"url": "nats://localhost"}}, "cluster.servers"),
    ],
)
def test_mistakes_are_named(load, settings, message):
    with pytest.raises(ValueError, match=message) as raised:
        server_configs(load(**settings))
    assert "hunter2" not in str(raised.value)


def test_servers_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("STREAMHMM_CLUSTER__SERVERS", "a, b:5000")
    assert load_config().cluster.servers == ("nats://a:4222", "nats://b:5000")


@given(st.sets(st.text(), min_size=1, max_size=9), st.integers(1, 40))
def test_shares_are_even_and_add_up(workers, partitions):
    shares = [share_of(worker, list(workers), partitions) for worker in workers]
    assert sum(shares) == partitions and max(shares) - min(shares) <= 1


def paths(*levels):
    return st.lists(st.sampled_from(levels), max_size=3).map(lambda rest: "/".join(["a", *rest]))


@given(st.lists(paths("b", "c", "+") | paths("b", "+").map("{}/#".format)), paths("b", "c", ""))
def test_a_feeds_topic_matches_exactly_one_pattern(filters, topic):
    found = sum(topics.matches(pattern, topic) for pattern in subjects.patterns(filters))
    assert found == 1 if any(topics.matches(f, topic) for f in filters) else found <= 1
    assert subjects.topic_of(subjects.subject_of(topic)) == topic


def test_feeds_can_be_added_but_streams_cannot_be_moved(new_cluster):
    cluster = new_cluster(WARDS).create()
    cluster.document["feeds"].append({"topic": "tank/+"})
    assert "do not route tank/+" in cluster.new_worker().refusal()
    assert "does not route tank/+" in refusal("cluster", "init", cluster.file, "--wait", 0)
    cluster.write_server_configs()
    cluster.servers[0].process.send_signal(signal.SIGHUP)
    command("cluster", "init", cluster.file)

    cluster.document["feeds"] = [{"topic": "ward/a"}]
    assert "would move the streams of ward/+" in refusal("cluster", "init", cluster.file)
    cluster.document["cluster"]["partitions"] = 3
    assert "has 2 partitions" in cluster.new_worker().refusal()


def test_passwords_and_tls_keep_workers_and_devices_apart(new_cluster, pem):
    def install_certificates(cluster):
        for number, server in enumerate(cluster.servers, 1):
            shutil.copy(pem / "ca", server.directory / "ca.crt")
            for suffix in ("crt", "key"):
                shutil.copy(
                    pem / f"server.{suffix}", server.directory / f"streamhmm-{number}.{suffix}"
                )
        cluster.document["broker"]["url"] = cluster.url.replace("mqtt", "mqtts")

    async def send(broker, *messages):
        async with mqtt.connect(broker) as link:
            link.send(Message(topic, b"5", 1) for topic in messages)
            await link.drain()

    trust = {"ca_file": pem / "ca"}
    cluster = new_cluster(
        WARDS,
        servers=3,
        scheme="tls",
        prepare=install_certificates,
        cluster={"username": "worker", "password": 'hunter "2" $é\\', "partitions": 1, **trust},
        broker={"username": "device", "password": "1234", **trust},
    ).create()
    worker, broker = cluster.new_worker().start(), load_config(cluster.file).broker
    asyncio.run(send(broker, "$JS/API/STREAM/DELETE/streamhmm-in-0", "$KV/streamhmm-leases/0"))
    asyncio.run(send(broker, "$streamhmm/relayed/0", "ward/a"))
    worker.wait_until(lambda: "ward/a" in newest(worker))
    assert cluster.status()[0]["owner"]
    with pytest.raises(BrokerRefusal):
        asyncio.run(send(broker.model_copy(update={"username": None, "password": None})))

    cluster.document["cluster"]["password"] = "hunter3"
    assert "not authorised" in (intruder := cluster.new_worker()).refusal()
    assert "hunter" not in intruder.log + worker.log
    del cluster.document["cluster"]["ca_file"]
    assert "failed verification" in refusal("cluster", "status", cluster.file)


def test_a_server_that_is_down_is_named_or_passed_over(new_cluster):
    cluster, down = new_cluster(WARDS).create(), f"nats://127.0.0.1:{free_port()}"
    cluster.document["cluster"]["servers"].append(down)
    assert all(len(cluster.status()) == 2 for _ in range(10))
    cluster.document["cluster"]["servers"] = [down]
    assert f"{down} failed" in refusal("cluster", "status", cluster.file)


def test_what_a_running_cluster_relies_on_stays_as_it_is(load):
    """A change here would move streams away from their state, or strand their checkpoints."""
    [text] = server_configs(load(feeds=[{"topic": "a/+/b/+"}, {"topic": "c/d"}])).values()
    keyed = "{{partition(8,1,2)}}.a.{{wildcard(1)}}.b.{{wildcard(2)}}"
    assert f'"a.*.b.*": "$streamhmm.in.{keyed}"' in text
    assert f'"c.d": "$streamhmm.in.{zlib.crc32(b"c.d") % 8}.c.d"' in text
    assert subjects.patterns(["a/#"])[-1] == "a" + "/+" * 13 + "/#"
    lease = b'{"owner":"a","seconds":6,"checkpoint":"b","stream":"c","saved":1,"alerts":2,'
    lease += b'"published":3,"unrelayed":4}'
    assert msgspec.json.decode(lease, type=Lease) == Lease("a", 6, "b", "c", 1, 2, 3, 4)
    bundle = b"\x92\x92\xa1m\x01\x91\x94\x02\x03\xa1t\xc4\x015"
    assert msgspec.msgpack.decode(bundle, type=Bundle) == (("m", 1), [(2, 3, "t", b"5")])
    layout = b'{"partitions":8,"patterns":["a/+"],"format":1}'
    assert msgspec.json.decode(layout, type=Layout) == Layout.of(load())


def test_the_compose_profile_gives_each_server_a_valid_file(new_cluster, tmp_path):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    local = {"/config/cluster.yaml": ROOT / "config/cluster.yaml", "/data": tmp_path}
    writer = services["cluster-config"]
    words = [local.get(word, word) for word in writer["command"]]
    subprocess.run([*STREAMHMM, *words], env=os.environ | writer["environment"], check=True)
    for name in ("nats1", "nats2", "nats3"):
        file = tmp_path / services[name]["command"][-1].removeprefix("/config/")
        assert f'listen: "{name}:4222"' in file.read_text()
        assert file.stat().st_mode & 0o077 == 0
        subprocess.run([NATS, "-t", "-c", file], check=True)
