import json

import psutil

from tests.brokers import publish
from tests.service.feeds import two_levels
from tests.workers import wait_until

TANKS = {"topic": "tank/+", "learn": {"family": "gaussian", "states": 2}}


def fill(broker, stream):
    """Enough for a first fit, and no second."""
    publish(broker.url, [(stream, json.dumps([{"value": float(x)} for x in two_levels(40)]))])


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_refit_that_crashes_costs_only_that_refit(mosquitto, new_worker):
    worker = new_worker(mosquitto, TANKS).start()
    fill(mosquitto, "tank/first")
    worker.wait_for_metric("refits_total", outcome="accepted")
    [child] = worker.children
    child.suspend()
    fill(mosquitto, "tank/unlucky")
    worker.wait_for_metric("refit_running")
    child.kill()
    worker.wait_for_log("Refit of tank/unlucky failed (the refit process died)")
    fill(mosquitto, "tank/unlucky")
    worker.wait_for_log("Refit of tank/unlucky accepted")

    [child] = worker.children
    worker.process.kill()
    wait_until(lambda: has_ended(child))


def test_a_refit_that_hangs_is_ended(mosquitto, new_worker):
    worker = new_worker(mosquitto, TANKS, refit_timeout="2s").start()
    filled = 0
    while not worker.metric("refits_total", outcome="accepted"):  # a busy machine may time it out
        fill(mosquitto, f"tank/{(filled := filled + 1)}")
        worker.wait_for_metric("refits_total", filled)
    [child] = worker.children
    child.suspend()
    fill(mosquitto, "tank/unlucky")
    worker.wait_for_log("Refit of tank/unlucky failed (it took more than 2 s (refit_timeout))")
    assert has_ended(child)
    assert worker.ready and worker.metric("observations_total") == 40 * (filled + 1)
