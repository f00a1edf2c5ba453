import pytest

from tests.workers import WorkerProcess


@pytest.fixture
def new_worker():
    """Makes workers, not yet started, and kills them afterwards."""
    made = []

    def make(broker, *feeds, env=None, login=None, **settings):
        config = {"broker": {"url": broker.url, **(login or {})}, "feeds": list(feeds), **settings}
        made.append(WorkerProcess(config, env=env))
        return made[-1]

    yield make
    for worker in made:
        if worker.process:
            print(worker.log)  # shown if the test fails
        worker.close()
