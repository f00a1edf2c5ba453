"""A feed whose alerts open and resolve at once, and commands beside its worker."""

from tests.commands import streamhmm

ROOMS = {
    "topic": "room/#",
    "alerts": {
        "silence": "off",
        "rules": [{"name": "too warm", "above": 8, "severity": "critical"}],
    },
}


def to(end, **settings):
    return {"url": end.url, "group_wait": "0s", **settings}


def beside(worker, *arguments):
    """The outcome of a command, which must succeed."""
    outcome = streamhmm(*arguments, "--data-dir", worker.data_dir)
    assert outcome.status == 0, outcome.err
    return outcome
