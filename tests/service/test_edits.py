"""Restarting with an edited configuration or model."""

import json

import yaml

from streamhmm import HMM
from tests.brokers import publish
from tests.service.feeds import WARDS, assert_filtered, history, retained


def test_an_edited_model_replaces_a_refitted_one_and_keeps_history(mosquitto, new_worker, tmp_path):
    model, counts = tmp_path / "ward.yaml", [50 + 40 * (i // 20 % 2) + i % 5 for i in range(200)]
    HMM.load(WARDS["model"]).save(model)
    feeds = [{"topic": "ward/+", "model": model}, WARDS | {"topic": "dropped"}]
    worker = new_worker(mosquitto, *feeds).start()
    publish(mosquitto.url, [("ward/a", json.dumps([{"value": n} for n in counts]))])
    worker.wait_for_metric("refits_total", outcome="accepted")
    given = retained(mosquitto, 1)["ward/a"]["model"]
    worker.kill()

    # An edit that leaves the model alone keeps what was learnt.
    feeds[0]["forecast"] = {"quantiles": [0.25]}
    feeds[1] = {"topic": "added", "value": ["x", "y"], "refit": False}
    worker.config["feeds"] = feeds
    worker.start()
    publish(mosquitto.url, [("dropped", 4), ("added", '{"x": 1, "y": 2}'), ("ward/a", 51)])
    worker.wait_for_metric("observations_total", 2)
    assert worker.metric("skipped_total", reason="no_feed") == 0
    worker.stop()
    result = retained(mosquitto, 2)["ward/a"]
    assert (result["seq"], list(result["forecast"]["quantiles"])) == (201, ["0.25"])
    assert result["model"] != given

    two_states = {
        "format": 1,
        "states": ["low", "high"],
        "transition": [[0.99, 0.01], [0.01, 0.99]],
        "emission": {"family": "poisson", "rates": [68, 72]},
    }
    model.write_text(yaml.safe_dump(two_states))
    worker.start()
    publish(mosquitto.url, [("ward/a", 70)])
    worker.wait_for_metric("observations_total")
    worker.stop()
    assert_filtered(retained(mosquitto, 2)["ward/a"], [*counts, 51, 70], model)
    assert history(worker.data_dir, "ward/a") == [*counts, 51, 70]
