from unittest.mock import patch

import pytest

from streamhmm.cli import systems
from tests.commands import streamhmm


@pytest.mark.parametrize("command", ["run", "demo", "watch", "init"])
def test_on_windows_a_command_that_needs_a_broker_says_so_in_one_line(command):
    with patch.object(systems, "sys") as system:
        system.platform = "win32"
        outcome = streamhmm(command)
    assert outcome.status == 1 and outcome.err.count("\n") == 0
    assert "needs Linux or macOS" in outcome.err
