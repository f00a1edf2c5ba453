"""What a test does when a program that it needs is not installed."""

import os

import pytest


def lacking(program):
    """Skip it, except in CI, where a skip would hide that it never ran."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
