import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.brokers import MOSQUITTO, Embedded, Mosquitto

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
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Mosquitto is not installed")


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
def data_dir():
    """The folder of public data sets."""
    if not (folder := os.environ.get("TEST_DATA_DIR")):
        pytest.skip("set TEST_DATA_DIR to the folder of public data sets")
    return Path(folder).resolve()
