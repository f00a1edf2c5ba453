import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from streamhmm import HMM
from streamhmm.formats.frames import record_frame
from tests.commands import streamhmm
from tests.models import EVERY_KIND, ROOT, UMBRELLA, gaussian, three_states

COMMANDS = "run demo check publish watch filter smooth decode score forecast fit sample".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def in_a_folder_with_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "days.csv").write_text("weather\numbrella\nnone\nnone\n")
    (tmp_path / "wards.csv").write_text(
        "day,ward,beds,free\n2026-03-02,b,30,1\n2026-03-01,a,2,5\n2026-03-01,b,29,2\n2026-03-02,a,NA,4\n"
    )
    three_states("poisson").save("counts.yaml")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"Example: streamhmm {command}" in streamhmm(command, "--help").out


def test_help_does_not_import_the_heavy_libraries():
    code = (
        "import sys, streamhmm.cli.main; print({'numpy', 'pydantic', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_umbrella_world_through_each_command():
    def ask(command, *more):
        return streamhmm(command, "days.csv", "--model", UMBRELLA, *more).records

    assert [r["belief"]["rain"] for r in ask("filter")] == approx(
        [0.75, 0.132530, 0.026621], abs=1e-6
    )
    assert [r["belief"]["rain"] for r in ask("smooth")] == approx(
        [0.527693, 0.060925, 0.026621], abs=1e-6
    )
    assert [(r["row"], r["state"]) for r in ask("decode")][1:] == [(2, "sun"), (3, "sun")]
    assert ask("score")[0]["log_likelihood"] == approx(np.log(0.134328))
    first, second = ask("forecast", "--steps", 2)
    assert (first["probabilities"]["umbrella"], second["step"]) == (approx(0.281181, abs=1e-6), 2)


def test_standard_input():
    command = [sys.executable, "-m", "streamhmm", "score", "-", "--model", UMBRELLA]
    answer = subprocess.run(command, input=b"umbrella\n", capture_output=True, check=True)
    assert json.loads(answer.stdout)["log_likelihood"] == approx(np.log(0.48))


def test_streams_are_kept_apart_and_rows_keep_their_numbers():
    flags = "wards.csv", "--model", "counts.yaml", "--value", "beds"
    outcome, model = streamhmm("filter", *flags, "--quantiles", "0.1,0.9"), HMM.load("counts.yaml")
    assert "'day'" in outcome.err and "'ward'" in outcome.err
    rows = sorted((r["row"], r["stream"], r["seq"], r["status"]) for r in outcome.records)
    assert rows == [(1, "b", 2, "ok"), (2, "a", 1, "ok"), (3, "b", 1, "ok"), (4, "a", 2, "missing")]
    assert list(outcome.records[0]["forecast"]["quantiles"]) == ["0.1", "0.9"]
    scores = {r["stream"]: r["log_likelihood"] for r in streamhmm("score", *flags).records}
    assert scores == approx({"a": model.log_likelihood([2]), "b": model.log_likelihood([29, 30])})
    smoothed = {r["row"]: list(r["belief"].values()) for r in streamhmm("smooth", *flags).records}
    assert np.array([smoothed[3], smoothed[1]]) == approx(model.smooth([29, 30]))


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_family_goes_from_sample_through_every_command(kind):
    model = three_states(kind)
    model.save("model.json")
    x = model.sample(200, seed=1)[0]
    for name in ("series.csv", "series.jsonl"):
        assert (
            streamhmm("sample", "--model", "model.json", "-n", 200, "--seed", 1, "-o", name).status
            == 0
        )
        assert streamhmm("score", name, "--model", "model.json").records[0][
            "log_likelihood"
        ] == approx(model.log_likelihood(x))
    flags = "series.csv", "--model", "model.json"
    assert [
        model.states.index(r["state"]) for r in streamhmm("decode", *flags).records
    ] == model.decode(x).tolist()
    assert len(streamhmm("forecast", *flags, "--steps", 3).records) == 3
    streamhmm("filter", *flags, "-o", "out.parquet")
    table, records = (
        pl.read_parquet("out.parquet"),
        record_frame(streamhmm("filter", *flags).records),
    )
    assert_frame_equal(table, records, check_column_order=False, check_dtypes=False)

    family = model.emission.family
    fitted = streamhmm(
        "fit", "series.csv", "--family", family, "--labels", "state", "-o", "fit.yaml"
    )
    assert "counted from the labels" in fitted.err
    assert set(HMM.load("fit.yaml").states) == set(model.states)


def test_fit_chooses_what_is_not_given_from_several_files():
    for seed in (1, 2):
        streamhmm(
            "sample", "--model", "counts.yaml", "-n", 600, "--seed", seed, "-o", f"{seed}.csv"
        )
    assert "converged after" in streamhmm("fit", "1.csv", "2.csv", "-o", "fit.yaml").err
    model = HMM.load("fit.yaml")
    assert model.states == ("low", "normal", "high")
    assert model.emission.rates == approx([2, 12, 30], rel=0.1)


def test_filter_without_a_model_learns_and_repeats_exactly():
    streamhmm("sample", "--model", "counts.yaml", "-n", 120, "--seed", 1, "-o", "x.csv")
    records = streamhmm("filter", "x.csv").records
    assert (records[0]["status"], records[-1]["status"]) == ("warming_up", "ok")
    assert len({r["model"] for r in records}) > 2
    assert streamhmm("filter", "x.csv").records == records
    streamhmm("filter", "x.csv", "-o", "out.csv")
    assert not {"belief", "forecast"} & set(pl.read_csv("out.csv", infer_schema=False).columns)
    assert pl.read_csv("out.csv", infer_schema_length=None)["state"].to_list() == [
        r["state"] for r in records
    ]


def test_filter_takes_a_feeds_settings(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "feeds: [{topic: t, value: beds, time: day, stream: ward, interval: 1d, model: counts.yaml,"
        " forecast: {steps: 2}}]"
    )
    last = streamhmm("filter", "wards.csv", "--config", "c.yaml").records[-1]
    assert last["forecast"]["ahead"][1]["ts"] == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize(
    "config",
    sorted([*(ROOT / "config").glob("*.yaml"), *(ROOT / "config/examples").iterdir()]),
    ids=lambda p: p.name,
)
def test_the_shipped_configurations_are_valid(config):
    assert "is valid" in streamhmm("check", config).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("filter absent.csv", "absent.csv"),
        ("filter wards.csv", "--value"),
        ("filter wards.csv --value bed", "bed"),
        ("filter days.csv --model absent.yaml", "absent.yaml: No such file"),
        ("filter days.csv --model counts.yaml", "expected a number, not 'weather'"),
        ("filter days.csv --model days.csv", "expected keys and values"),
        ("filter days.csv --quantiles 5,95", "quantiles"),
        ("filter days.csv --interval daily", "a duration such as"),
        ("filter days.csv -o out.doc", "cannot tell a format"),
        ("filter days.csv -o no/such/out.csv", "there is no folder"),
        ("score wards.csv --value beds --value free --model counts.yaml", "takes one value"),
        ("forecast days.csv", "enough readings"),
        ("fit days.csv --family normal", "family must be one of"),
        ("fit days.csv --states 0", "states must be"),
        ("publish days.csv --topic a/#", "only for subscribing"),
        ("run", "nothing to subscribe to"),
        ("run --topic $share/g/a", "shared subscription"),
    ],
)
def test_a_mistake_gives_one_message_that_names_its_cause(arguments, cause):
    outcome = streamhmm(*arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err.splitlines()[-1]


def test_backtest_of_white_noise_has_the_skill_that_theory_gives():
    gaussian([0], [1], [[1]]).save("noise.yaml")
    streamhmm("sample", "--model", "noise.yaml", "-n", 5000, "--seed", 0, "-o", "x.csv")
    rows = streamhmm("backtest", "x.csv", "--model", "noise.yaml", "--steps", 3).records
    assert [(row["horizon"], row["forecasts"]) for row in rows] == [(1, 3000), (2, 2999), (3, 2998)]
    for row in rows:
        assert row["coverage"] == approx(0.9, abs=0.02)
        assert row["skill"] == approx(1 - 0.5**0.5, abs=0.03)


@pytest.mark.slow
def test_flu_admissions_are_forecast_better_than_naively(data_dir):
    flags = "--value", "value", "--steps", 1
    flu = pl.read_csv(data_dir / "flu_admissions_us.csv", infer_schema=False)
    flu.filter(pl.col("location_name").rank("dense") % 4 == 0).write_csv("flu.csv")
    (row,) = streamhmm("backtest", "flu.csv", *flags).records
    assert row["loss_ratio"] <= 0.75
    assert 0.86 <= row["coverage"] <= 0.94


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("states", [("^a.*$", "*", 'say "é"'), ("value", "belief", "0")])
def test_json_made_by_columns_is_that_of_the_workers_records(kind, states):
    (model := three_states(kind).changed(states=states)).save("m.yaml")
    values = model.sample(30, seed=0)[0]
    columns = dict(zip(model.emission.feature_names, values.T, strict=False)) or {"value": values}
    times = pl.Series(np.arange(30) * 86_400_500_000 + 1.7e15).cast(pl.Datetime("us"))
    table = pl.DataFrame({"ts": times, **columns})
    gapped = pl.when(pl.int_range(30) != 4).then(pl.last()).name.keep()
    if kind == "categorical":
        gapped = gapped.replace("c", "7")
    table.with_columns(gapped).write_csv("in.csv")

    by_columns = streamhmm("filter", "in.csv", "--model", "m.yaml").records
    one_by_one = streamhmm("filter", "in.csv", "--model", "m.yaml", "--steps", 2).records
    for record in one_by_one:
        del record["forecast"]["ahead"]
    assert json.dumps(by_columns) == json.dumps(one_by_one)
    streamhmm("filter", "in.csv", "--model", "m.yaml", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").columns == record_frame(by_columns).columns
