"""What people are shown: dates as dates, medians, and one coverage and skill."""

import json
import re
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx

from streamhmm.cli.actions.watch import _forecast
from streamhmm.cli.output import Output
from streamhmm.formats.files.writer import write_table
from tests.commands import streamhmm
from tests.models import ROOT

WARD = "--model", ROOT / "config/models/ward.yaml", "--timezone", "Europe/Berlin"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "census.csv").write_text("day,beds\n2026-03-01,12\n2026-03-30,14\n")


@pytest.mark.parametrize("command", ["filter", "smooth", "decode"])
def test_dates_stay_dates_in_tables_and_json_stays_utc(command):
    for name, read in (
        ("out.csv", lambda path: pl.read_csv(path, try_parse_dates=True)),
        ("out.xlsx", pl.read_excel),
        ("out.parquet", pl.read_parquet),
    ):
        assert streamhmm(command, "census.csv", *WARD, "-o", name).status == 0
        assert read(name)["ts"].to_list() == [date(2026, 3, 1), date(2026, 3, 30)]
    assert streamhmm(command, "census.csv", *WARD).records[0]["ts"] == "2026-02-28T23:00:00Z"


def test_other_times_are_in_the_feeds_zone(tmp_path):
    (tmp_path / "x.csv").write_text("ts,beds\n2026-10-25T00:30Z,12\n2026-10-25T01:30Z,14\n")
    for name in ("out.csv", "out.xlsx"):
        streamhmm("filter", "x.csv", *WARD, "-o", name)
    passes = ["2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"]
    assert pl.read_csv("out.csv")["ts"].to_list() == passes
    assert pl.read_excel("out.xlsx")["ts"].to_list() == [datetime(2026, 10, 25, 2, 30)] * 2


def test_a_day_without_a_midnight_is_still_a_date(tmp_path):
    first = pl.DataFrame({"ts": [datetime.fromisoformat("2025-09-07T04:00Z")], "n": 1})
    write_table([first], tmp_path / "out.csv", "America/Santiago")
    assert (tmp_path / "out.csv").read_text() == "ts,n\n2025-09-07,1\n"


def test_a_terminal_shows_dates_and_the_median(monkeypatch):
    def on_a_terminal(self, *arguments, begin=Output.__init__):
        begin(self, *arguments)
        self.is_json = False

    monkeypatch.setattr(Output, "__init__", on_a_terminal)
    monkeypatch.setenv("COLUMNS", "200")
    shown = streamhmm("filter", "census.csv", *WARD).out
    assert " 2026-03-01 " in shown and "median" in shown and "mean" not in shown
    assert "mean" in streamhmm("filter", "census.csv", *WARD, "--quantiles", "0.1,0.9").out


def test_watch_shows_the_median_where_there_is_one():
    assert _forecast({"mean": 9, "quantiles": {"0.1": 0, "0.5": 1, "0.9": 80}}) == "1 (0 to 80)"
    assert _forecast({"mean": 9, "quantiles": {"0.1": 0, "0.9": 80}}) == "9 (0 to 80)"
    assert _forecast({"mean": {"a": 9}, "quantiles": {"a": {"0.5": 1}}}) == "a=1"


def test_report_and_backtest_agree_with_each_other_and_with_the_definitions(tmp_path):
    x = np.resize([2.0] * 17 + [90.0] * 3, 200) + np.random.default_rng(0).normal(size=200)
    pl.DataFrame({"power": x}).write_csv("x.csv")
    results = streamhmm("filter", "x.csv").records[79:-1]
    low, median, high = np.array([list(r["forecast"]["quantiles"].values()) for r in results]).T
    actual, last = x[80:], x[79:-1]
    coverage = np.mean((low <= actual) & (actual <= high))
    skill = 1 - np.abs(actual - median).mean() / np.abs(actual - last).mean()

    (tested,) = streamhmm("backtest", "x.csv", "--steps", 1).records
    assert streamhmm("report", "x.csv").status == 0
    html = (tmp_path / "report.html").read_text()
    (page,) = json.loads(re.search(r'id="report">(.*?)</script>', html)[1])["streams"]
    for scores in (tested, page["latest"]):
        assert (scores["coverage"], scores["skill"]) == approx((coverage, skill))
    assert {"interval": 0.9, "covered": approx(coverage)} in page["diagnostics"]["coverage"]
