"""`models`, `import`, `export` and `init`, with the worker running and without."""

import json
from datetime import date, timedelta

import numpy as np
import pytest
import yaml

from streamhmm import HMM, Predictor
from tests.brokers import Listener, publish
from tests.commands import streamhmm
from tests.models import ROOT
from tests.service.feeds import WARDS, retained, two_levels
from tests.workers import WorkerProcess, records

CENSUS = yaml.safe_load((ROOT / "config/examples/hospital.yaml").read_text())["feeds"][0]
MONDAY = date(2025, 1, 6)


def flags_for(worker):
    return "--config", worker.directory / "streamhmm.yaml", "--data-dir", worker.data_dir


def test_versions_are_listed_shown_exported_and_rolled_back(broker, new_worker, tmp_path):
    worker, values = new_worker(broker, {"topic": "pump"}).start(), two_levels(400)

    def models(*arguments):
        return streamhmm("models", *arguments, "--data-dir", worker.data_dir)

    for fits, part in enumerate((values[:30], values[30:]), 1):
        publish(broker.url, [("pump", f"[{','.join(part)}]")])
        worker.wait_for_metric("refits_total", fits, outcome="accepted")
    first, second = models("list").records
    assert (first["running"], second["running"]) == (False, True)
    (shown,) = models("show", "pump").records
    assert [state["level"] for state in shown["states"]] == pytest.approx([10, 30], abs=0.3)
    assert (shown["version"], shown["scored"]) == (second["version"], 370)
    models("export", "pump", first["version"], "--regime", "-o", tmp_path / "first.yaml")

    assert first["version"] in models("rollback", "pump").out
    assert "has no earlier version" in models("rollback", "pump").err
    assert "no stream" in models("rollback", "absent").err
    publish(broker.url, [("pump", 20)])
    worker.wait_for_metric("observations_total", 401)
    worker.stop()
    result, model = retained(broker, 1)["pump"], HMM.load(tmp_path / "first.yaml")
    assert result["model"] == first["version"]
    assert list(result["belief"].values()) == pytest.approx(
        model.filter([*map(float, values), 20])[-1]
    )
    assert second["version"] in models("rollback", "pump", second["version"]).out
    assert models("show", "pump").records[0]["version"] == second["version"]


def test_a_shared_model_goes_back_to_the_one_that_was_given(broker, new_worker):
    worker = new_worker(broker, WARDS | {"refit": True}).start()
    publish(
        broker.url, [("ward/a", json.dumps([50 + 40 * (i // 20 % 2) + i % 5 for i in range(200)]))]
    )
    worker.wait_for_metric("refits_total", outcome="accepted")
    folder = "--data-dir", worker.data_dir
    assert "ward/+ now runs" in streamhmm("models", "rollback", "ward/a", *folder).out
    assert (
        streamhmm("models", "export", "ward/+", "--regime", *folder).out
        == HMM.load(WARDS["model"]).to_yaml()
    )


@pytest.fixture
def census(tmp_path):
    """Twenty weeks in which weekends are quiet, with one wild day."""
    noise = np.random.default_rng(0).integers(-2, 3, 140)
    beds = np.resize([100, 100, 100, 100, 100, 60, 60], 140) + noise + 900 * (np.arange(140) == 110)
    rows = [
        f"{MONDAY + timedelta(t)},{ward},{n}"
        for t, n in enumerate(beds)
        for ward in ("north", "south")
    ]
    (tmp_path / "beds.csv").write_text("\n".join(["Day,ward,beds", *rows]))
    return tmp_path / "beds.csv"


@pytest.mark.parametrize("running", [False, True])
def test_imported_history_gives_the_first_live_message_a_forecast(
    broker, new_worker, census, running
):
    worker = new_worker(broker, CENSUS).start()
    config = flags_for(worker)
    if not running:
        worker.stop()
    with Listener(broker.url, "streamhmm/alert/#") as alerts:
        for expected in ("280 observations into 2 streams", "0 observations"):
            outcome = streamhmm("import", census, *config, "--topic", "icu/{ward}")
            assert f"Imported {expected}" in outcome.out, outcome.err
        if not running:
            worker.start()
        last = streamhmm("export", *config, "--stream", "icu/north").records[-1]
        again = {"date": "2025-05-25", "occupied": last["value"]}
        monday = {"date": "2025-05-26T18:30", "occupied": 100}
        publish(broker.url, [("icu/north", json.dumps(day)) for day in (again, monday)])
        worker.wait_for_metric("observations_total")
        worker.stop()
        assert not alerts.messages
    result = retained(broker, 2)["icu/north"]
    assert (result["seq"], result["status"]) == (141, "ok")
    week = [step["quantiles"]["0.5"] for step in result["forecast"]["ahead"]]
    assert week == pytest.approx([100, 100, 100, 100, 60, 60, 100], abs=12)
    assert len(streamhmm("export", *config).records) == 281

    path = worker.directory / "north.yaml"
    assert streamhmm("models", "export", "icu/north", *config, "-o", path).status == 0
    held = streamhmm("export", *config, "--stream", "icu/north").records
    readings = {key: [row[key] for row in held] for key in ("ts", "value")}
    assert Predictor.load(path).forecast(readings, 7)["quantiles.0.5"].to_list() == week


def test_importing_an_older_past_leaves_the_live_clock_alone(broker, new_worker, census):
    worker = new_worker(broker, CENSUS).start()
    publish(broker.url, [("icu/north", '{"date": "2025-05-26", "occupied": 101}')])
    worker.wait_for_metric("observations_total")
    streamhmm("import", census, *flags_for(worker), "--topic", "icu/{ward}")
    held = streamhmm("export", *flags_for(worker), "--stream", "icu/north").records
    assert [row["seq"] for row in held] == [*range(2, 142), 1]
    worker.restart()
    result = retained(broker, 2)["icu/north"]
    assert (result["value"], result["forecast"]["ahead"][0]["ts"]) == (101, "2025-05-26T22:00:00Z")


@pytest.mark.parametrize(
    ("feed", "topic", "cause"),
    [
        ("icu/+", "wards/{ward}", "none of the feeds"),
        ("icu/north", "icu/{ward}", "icu/south does not match"),
    ],
)
def test_import_refuses_names_that_match_no_feed(census, tmp_path, feed, topic, cause):
    (tmp_path / "c.yaml").write_text(f"feeds: [{{topic: {feed}}}]")
    assert (
        cause in streamhmm("import", census, "--config", tmp_path / "c.yaml", "--topic", topic).err
    )
    assert not (tmp_path / "streamhmm-data").exists()


def test_import_names_streams_as_a_payloads_identity_would_and_keeps_to_the_retention(
    census, tmp_path
):
    feed = {"topic": "census", "stream": "unit", "refit": {"window": 50}}
    (config := tmp_path / "c.yaml").write_text(
        json.dumps({"feeds": [feed], "storage": {"history": 50}})
    )
    for added in (100, 0):
        outcome = streamhmm(
            "import", census, "--config", config, "--topic", "census", "--stream", "ward"
        )
        assert f"Imported {added} " in outcome.out, outcome.err
    held = streamhmm("export", "--config", config).records
    assert {row["stream"] for row in held} == {"census/north", "census/south"}


def test_init_writes_a_configuration_that_works(broker, tmp_path):
    messages = [(f"home/{room}/air", '{"temperature": 21.5, "ts": 1741083302}') for room in "ab"]
    publish(broker.url, messages, retain=True)
    path = tmp_path / "streamhmm.yaml"
    outcome = streamhmm("init", "--broker", broker.url, "--duration", 1, "-o", path)
    assert "home/+/air  (2 seen)" in outcome.out and "temperature" in outcome.out
    assert "exists already" in streamhmm("init", "--broker", broker.url, "-o", path).err
    with WorkerProcess(yaml.safe_load(path.read_text())):
        assert sorted(retained(broker, 2)) == ["home/a/air/temperature", "home/b/air/temperature"]


def test_silence_fires_once_survives_a_restart_and_resolves(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS | {"alerts": {"silence": "1s"}}).start()
    with Listener(mosquitto.url, "streamhmm/alert/#") as alerts:
        publish(mosquitto.url, [("ward/a", 4)])
        alerts.wait_for(1)
        worker.restart()
        assert worker.metric("open_alerts", kind="silence") == 1
        publish(mosquitto.url, [("ward/a", 4)])
        alerts.wait_for(lambda seen: any(b"resolved" in message.payload for message in seen))
    first = records(alerts.messages)[0]
    life = [alert["status"] for alert in records(alerts.messages) if alert["id"] == first["id"]]
    assert (first["kind"], life) == ("silence", ["firing", "resolved"])


def test_a_broker_that_goes_quiet_opens_no_silence(mosquitto, new_worker):
    worker = new_worker(
        mosquitto, WARDS | {"alerts": {"silence": "2s"}}, login={"keepalive": 4}
    ).start()
    publish(mosquitto.url, [("ward/a", 4)])
    worker.wait_for_metric("observations_total")
    mosquitto.pause()
    worker.wait_until(lambda: not worker.ready)
    assert worker.metric("open_alerts") == 0
    mosquitto.resume()
