from contextlib import ExitStack

import pytest

from tests.clusters import NATS, Cluster
from tests.programs import lacking


@pytest.fixture
def new_cluster():
    """Makes clusters whose servers run and whose streams are yet to be created."""
    if not NATS:
        lacking("nats-server")
    made = []
    with ExitStack() as stack:

        def make(*feeds, prepare=lambda _: None, **settings):
            made.append(cluster := Cluster(feeds, **settings))
            prepare(cluster)
            return stack.enter_context(cluster)

        yield make
        for cluster in made:
            for one in (*cluster.servers, *cluster.workers):
                print(one.log if one.process else "")  # shown if the test fails
