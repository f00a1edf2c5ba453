"""Corrections in a real worker."""

import json

from tests.brokers import Listener, publish
from tests.commands import streamhmm
from tests.engines import stamped
from tests.service.feeds import WARDS, assert_filtered, retained
from tests.workers import newest, records


def test_an_offline_import_and_a_revision_take_effect_and_survive_a_kill(
    broker, new_worker, tmp_path
):
    rule = {"name": "empty", "below": 20, "deadband": 70}
    feed = WARDS | {"interval": "1d", "revisions": True, "alerts": {"rules": [rule]}}
    values = [80 + i % 4 for i in range(43)]
    right = stamped(values, 86_400)
    rows = [f"{one['ts']},{one['value']}" for one in right[:40]]
    (tmp_path / "past.csv").write_text("\n".join(["ts,value", *rows]))
    worker = new_worker(broker, feed)
    flags = "--config", worker.write_config(), "--data-dir", worker.data_dir
    streamhmm("import", tmp_path / "past.csv", *flags, "--topic", "ward/a")
    worker.start()

    def ending(seen):
        return [a for a in records(seen) if (a["kind"], a["status"]) == ("empty", "resolved")]

    with Listener(broker.url, "streamhmm/alert/#") as alerts:
        sent = right[40] | {"value": 8}, *right[41:], right[40]
        publish(broker.url, [("ward/a", json.dumps(one)) for one in sent])
        (closed,) = ending(alerts.wait_for(ending))
    assert closed["outcome"] == "closed"
    assert "corrected" in closed["message"]
    live = newest(worker)["ward/a"]
    assert_filtered(live, values)
    assert live["scored"] == len(values)
    assert_filtered(retained(broker, 1)["ward/a"], values)
    worker.kill()
    again = newest(worker.start())["ward/a"]
    kept = "belief", "forecast", "state_since", "scored", "coverage", "skill"
    assert [again[key] for key in kept] == [live[key] for key in kept]
