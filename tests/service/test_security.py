"""Credentials and names, as a whole worker handles them."""

import json
import subprocess

import psutil

from tests.brokers import Listener, Mosquitto, publish, tls_lines
from tests.service.feeds import WARDS
from tests.workers import records


def test_a_wrong_password_is_said_plainly_and_no_password_is_shown(guarded, new_worker):
    env = {"STREAMHMM_BROKER__PASSWORD": "hunter3"}
    worker = new_worker(guarded, WARDS, login={"username": "ada"}, env=env, log={"level": "debug"})
    assert "check the username and password" in worker.refusal()
    env["STREAMHMM_BROKER__PASSWORD"] = "hunter2"
    worker.start()
    shown = worker.get("/metrics")[1]
    worker.stop()
    stored = b"".join(file.read_bytes() for file in worker.data_dir.iterdir())
    assert "hunter" not in shown + worker.log and b"hunter" not in stored


def test_tls_with_a_client_certificate_and_a_password_file(needs_mosquitto, new_worker, pem):
    passwords = pem / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ada", "hunter2"], check=True)
    (pem / "secret").write_text("hunter2\n")
    guard = ["require_certificate true", "allow_anonymous false", f"password_file {passwords}"]
    with Mosquitto(*tls_lines(pem), *guard) as broker:
        login = {
            "url": f"mqtts://ada@127.0.0.1:{broker.port}",
            "password_file": pem / "secret",
            "ca_file": pem / "ca",
            "cert_file": pem / "client.crt",
            "key_file": pem / "client.key",
        }
        worker = new_worker(broker, WARDS, login=login).start()
        assert f"Subscribed to ward/+ at mqtts://127.0.0.1:{broker.port}" in worker.log
        sockets = psutil.Process(worker.process.pid).net_connections()
        assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_stream_names_are_only_data(mosquitto, new_worker):
    names = [
        "../up",
        "'; DROP TABLE history; --",
        "<b>",
        "a+",
        "a%2B",
        "#",
        "\0",
        "x\nforged",
        "/" * 300,
    ]
    worker = new_worker(mosquitto, WARDS | {"stream": "id"}).start()
    with Listener(mosquitto.url, "streamhmm/state/#") as results:
        publish(mosquitto.url, [("ward/a", json.dumps({"id": n, "value": 400})) for n in names])
        messages = results.wait_for(len(names))
    assert [result["stream"] for result in records(messages)] == [f"ward/a/{n}" for n in names]
    assert len({message.topic for message in messages}) == len(names)
    worker.stop()
    assert worker.log.count("Subscribed") == 1  # no topic got it disconnected
    assert "x\\nforged" in worker.log and "\nforged" not in worker.log
    files = {file.name for file in worker.directory.rglob("*")} - {"lock"}
    assert files == {"streamhmm.yaml", "log", "data", "journal.db", "state.db"}
