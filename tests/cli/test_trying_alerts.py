"""Trying alert settings on a file."""

import pytest

from tests.commands import streamhmm
from tests.models import gaussian


@pytest.fixture
def run(tmp_path):
    gaussian([0, 10], [0.1, 0.1], [[1, 0], [0.5, 0.5]], initial=[0.5, 0.5]).save(
        tmp_path / "m.yaml"
    )

    def command(name, values, rule, *flags):
        feed = (
            f"topic: t, model: m.yaml, refit: false, alerts: {{sensitivity: off, rules: [{rule}]}}"
        )
        (config := tmp_path / "feed.yaml").write_text(f"feeds: [{{{feed}}}]")
        (file := tmp_path / "x.csv").write_text("\n".join(map(str, ["value", *values])))
        return streamhmm(name, file, "--config", config, *flags)

    return command


def test_filter_prints_the_alerts(run, tmp_path):
    alerts = run("filter", [0, 10, 0], "{name: up, above: 8}", "--alerts").records
    assert [(alert["seq"], alert["outcome"]) for alert in alerts] == [(2, None), (3, "recovered")]
    for values, lines in (([0, 10, 0], 3), ([0], 1)):
        run("filter", values, "{name: up, above: 8}", "--alerts", "-o", tmp_path / "out.csv")
        assert len((tmp_path / "out.csv").read_text().splitlines()) == lines


def test_backtest_scores_a_rules_warnings(run):
    """After a 10 the chance of going above 10 is a quarter, and after a 0 it is none."""
    values = [0, 10, 10.1, 0, 10, 0, 10.1, 0]
    rule = "{name: up, above: 10, within: 1, probability: 0.2}"
    (row,) = run("backtest", values, rule, "--rules", "--history", 0).records
    assert [row[key] for key in ("hits", "misses", "false_alarms", "lead_steps")] == [1, 1, 1, 1]
    assert row["forecasts"] == 5
    assert row["brier"] == pytest.approx((0.75**2 + 0.25**2 + 1) / 5)
    assert row["reliability"] == pytest.approx((2 * 0.25**2 + 3 / 9) / 5)
