import os
import subprocess
from pathlib import Path

import pytest
import trustme
from hypothesis import HealthCheck, settings

from tests.brokers import MOSQUITTO, Embedded, Mosquitto
from tests.programs import lacking

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture
def needs_mosquitto():
    """For tests that start a Mosquitto of their own, with other options."""
    if not MOSQUITTO:
        lacking("Mosquitto")


@pytest.fixture
def mosquitto(needs_mosquitto):
    with Mosquitto() as running:
        yield running


@pytest.fixture
def broker():
    """Mosquitto if it is installed, or else the embedded broker."""
    with Mosquitto() if MOSQUITTO else Embedded() as running:
        yield running


@pytest.fixture
def guarded(needs_mosquitto, tmp_path):
    """A Mosquitto that lets in only ada, with the password hunter2."""
    passwords = tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ada", "hunter2"], check=True)
    with Mosquitto("allow_anonymous false", f"password_file {passwords}") as broker:
        yield broker


@pytest.fixture
def pem(tmp_path):
    """A folder with an authority, the certificates it issued, and an unrelated authority's."""
    ours, other = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca")
    for name, issued in [
        ("server", ours.issue_cert("127.0.0.1")),
        ("client", ours.issue_cert("worker")),
        ("stranger", other.issue_cert("worker")),
    ]:
        issued.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.crt")
        issued.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    return tmp_path


@pytest.fixture
def data_dir():
    """The folder of public data sets."""
    if not (folder := os.environ.get("TEST_DATA_DIR")):
        pytest.skip("set TEST_DATA_DIR to the folder of public data sets")
    return Path(folder).resolve()
