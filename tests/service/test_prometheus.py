"""The gauges of each stream, and the shipped Prometheus and Grafana files, on a real Prometheus."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from streamhmm.service.config.sections import OutputSettings
from tests.brokers import PATIENCE, free_port, publish
from tests.models import ROOT
from tests.programs import lacking
from tests.service.feeds import WARDS, WEATHER, retained
from tests.workers import MODELS, wait_until

CONFIG = ROOT / "config"
DASHBOARD = json.loads((CONFIG / "grafana/dashboard.json").read_text())
PUMPS = {"topic": "pump/+", "model": MODELS / "pump.yaml", "refit": False}
AWKWARD = 'ward/"a\\b"} é'


@pytest.fixture
def needs_prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        lacking("Prometheus")


def promtool(*arguments, given=None):
    ran = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@contextmanager
def prometheus(target_port, folder):
    """Yields a function that runs a query, and gives the value of each series by its labels."""
    config, address = yaml.safe_load((CONFIG / "prometheus.yml").read_text()), free_port()
    config["global"]["scrape_interval"] = "1s"
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(CONFIG / "alert-rules.yml", folder)

    def query(expression):
        url = f"http://127.0.0.1:{address}/api/v1/query?{urlencode({'query': expression})}"
        try:
            with urlopen(url, timeout=PATIENCE) as response:
                found = json.load(response)["data"]["result"]
        except URLError as error:
            assert getattr(error, "code", None) in (None, 503), expression  # or it is starting
            return []
        return [
            (one["metric"], float(one["value"][1])) for one in found if one["value"][1] != "NaN"
        ]

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    process = subprocess.Popen(
        ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{address}"], cwd=folder
    )
    try:
        yield query
    finally:
        process.kill()
        process.wait()


def gauges(page, stream):
    """A stream's samples, by their name and the values of their other labels."""
    return {
        (
            sample.name.removeprefix("streamhmm_stream_"),
            *(value for label, value in sorted(sample.labels.items()) if label != "stream"),
        ): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.labels.get("stream") == stream
    }


def check_gauges(page, results):
    ward, result = gauges(page, AWKWARD), results[AWKWARD]
    assert ward.pop(("age_seconds",)) >= 0
    assert 0 < ward.pop(("coverage_ratio",)) < 1
    assert ward.pop(("skill",)) < 1
    assert ward == pytest.approx(
        {
            ("value",): 300,
            ("open_alerts",): 1,
            ("anomaly_score",): result["anomaly_score"],
            ("forecast_mean",): result["forecast"]["mean"],
            **{("belief", state): p for state, p in result["belief"].items()},
            **{("forecast_quantile", q): x for q, x in result["forecast"]["quantiles"].items()},
        }
    )
    weather = gauges(page, "weather/a")
    assert (weather["symbol", "umbrella"], weather["open_alerts",]) == (1, 0)
    assert weather["forecast_probability", "umbrella"] == pytest.approx(0.585)
    pump, forecast = gauges(page, "pump/a"), results["pump/a"]["forecast"]
    assert pump["value", "current"] == 4.8
    assert ("value", "vibration") not in pump  # what is not known is left out
    assert pump["forecast_mean", "vibration"] == forecast["mean"]["vibration"]
    assert pump["forecast_quantile", "current", "0.95"] == forecast["quantiles"]["current"]["0.95"]
    warming_up = {name for name, *_ in gauges(page, "new/a")}
    assert {"value", "age_seconds"} <= warming_up
    assert not {"belief", "forecast_mean", "coverage_ratio", "skill"} & warming_up
    assert not gauges(page, "ward/over the cap")


@pytest.mark.usefixtures("needs_prometheus")
def test_prometheus_scrapes_the_gauges_and_answers_every_query_of_the_dashboard(
    broker, new_worker, tmp_path
):
    feeds = WARDS, WEATHER, PUMPS, {"topic": "new/+"}
    worker = new_worker(broker, *feeds, output={"stream_metrics": 4})
    with prometheus(worker.port, tmp_path) as query:
        worker.start()
        promtool("check", "metrics", given=worker.get("/metrics")[1])
        sent = [(AWKWARD, count) for count in (4, 5, 3, 300)]
        sent += [("weather/a", "umbrella"), ("pump/a", '{"current": 4.8}'), ("new/a", 7)]
        publish(broker.url, sent)
        worker.wait_for_metric("observations_total", len(sent))
        publish(broker.url, [("ward/over the cap", 4)])
        worker.wait_for_metric("streams_without_metrics")
        page = worker.get("/metrics")[1]
        promtool("check", "metrics", given=page)
        check_gauges(page, retained(broker, 5))

        variable = DASHBOARD["templating"]["list"][0]["query"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
        wait_until(lambda: query("streamhmm_streams_without_metrics == 1"))
        streams = {labels[label] for labels, _ in query(metric)}
        assert streams == {AWKWARD, "weather/a", "pump/a", "new/a"}
        waiting = {t["expr"] for panel in DASHBOARD["panels"] for t in panel.get("targets", ())}

        def has_data(expression):
            expression = expression.replace("$__rate_interval", "1m")
            return any(query(expression.replace('"$stream"', json.dumps(s))) for s in streams)

        def all_have_data():
            publish(broker.url, [("weather/a", "none")])  # a rate needs traffic between scrapes
            waiting.difference_update([one for one in waiting if has_data(one)])
            return not waiting

        wait_until(all_have_data, lambda: f"no data for {waiting}")


@pytest.mark.usefixtures("needs_prometheus")
def test_promtool_accepts_the_configuration_and_the_alert_rules_pass_their_tests():
    promtool("check", "config", CONFIG / "prometheus.yml")
    promtool("test", "rules", ROOT / "tests/service/alert-rules-test.yml")


def test_compose_gives_grafana_the_dashboard_and_its_data_source():
    grafana = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["grafana"]
    mounts = {ROOT / v.split(":")[0]: v.split(":")[1] for v in grafana["volumes"]}
    assert set(mounts) == set((CONFIG / "grafana").iterdir())
    (source,) = yaml.safe_load((CONFIG / "grafana/datasource.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((CONFIG / "grafana/provider.yml").read_text())["providers"]
    assert mounts[CONFIG / "grafana/dashboard.json"].startswith(provider["options"]["path"])
    assert {p["datasource"]["uid"] for p in DASHBOARD["panels"] if "targets" in p} == {
        source["uid"]
    }


def test_the_cap_is_a_number_and_no_stream_has_gauges_by_default():
    assert OutputSettings().stream_metrics == 0
    with pytest.raises(ValueError, match="such as 100"):
        OutputSettings(stream_metrics=True)
