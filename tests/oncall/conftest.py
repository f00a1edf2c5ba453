import pytest

from tests.destinations import Webhook
from tests.service.conftest import new_worker  # noqa: F401


@pytest.fixture
def hook():
    with Webhook() as running:
        yield running
