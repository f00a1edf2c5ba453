"""Germany's intensive care beds, from a file through Mosquitto and the worker."""

from tests.brokers import Listener, publish
from tests.commands import streamhmm
from tests.workers import command, records

COLUMNS = ["--value", "intensivbetten_belegt", "--time", "datum", "--stream", "bundesland_id"]


def test_the_worker_agrees_with_filter_and_refits_change_the_model(
    mosquitto, new_worker, data_dir, tmp_path
):
    beds, model = data_dir / "icu_germany.csv", tmp_path / "icu.yaml"
    streamhmm("fit", beds, *COLUMNS, "--family", "gaussian", "--states", 2, "-o", model)
    printed = streamhmm("filter", beds, *COLUMNS, "--model", model).records
    expected = {(r["stream"], r["seq"]): r for r in printed}

    feed = {"topic": "icu/+", "model": model, "refit": False}
    worker = new_worker(mosquitto, feed).start()
    with Listener(mosquitto.url, "streamhmm/state/#", qos=0) as results:
        command("publish", beds, *COLUMNS, "--topic", "icu", "--broker", mosquitto.url)
        published = records(results.wait_for(len(expected)))
    assert worker.metric("streams") == 16
    for result in published:
        stream = result["stream"].removeprefix("icu/")
        wanted = expected.pop((stream, result["seq"]))
        assert result | {"stream": stream, "row": wanted["row"]} == wanted

    feed["refit"] = {"every": 100, "window": 300}
    worker.restart()
    last = published[-1]
    with Listener(mosquitto.url, f"streamhmm/state/{last['stream']}") as results:
        publish(mosquitto.url, [(last["stream"], last["value"])] * 100)
        worker.wait_for_metric("refits_total", outcome="accepted")

        def model_has_changed():
            publish(mosquitto.url, [(last["stream"], last["value"])])
            return records(results.wait_for(1)[-1:])[0]["model"] != last["model"]

        worker.wait_until(model_has_changed)
