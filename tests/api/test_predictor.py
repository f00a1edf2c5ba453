"""An exported predictor gives the engine's numbers: in Python, as --model and in a feed."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from pytest import approx

from streamhmm import HMM, Predictor, fit
from streamhmm.cli.actions.analysis import forecasts
from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import load
from streamhmm.engine.predictor import Predictor as Models
from streamhmm.engine.state.durable import StoredFeed
from streamhmm.formats.frames import record_frame
from streamhmm.formats.predictor_file import PredictorFile
from streamhmm.hmm.series import Series
from streamhmm.service.config.config import load_config
from tests.commands import streamhmm
from tests.models import ROOT

BERLIN = "Europe/Berlin"
MODELS = ROOT / "config/models"
DAYS = [date(2025, 11, 7) + timedelta(day) for day in range(140)]  # clocks change just after
DRIFT = np.random.default_rng(0).normal(size=140).cumsum()
BEDS = np.resize([90, 70, 60, 100, 110, 105, 95], 140) + 2 * DRIFT
CENSUS = pl.DataFrame({"day": DAYS, "beds": BEDS})


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A folder with a census and the predictor that it led to, and that stream's forecast."""
    folder = tmp_path_factory.mktemp("learned")
    CENSUS.write_csv(folder / "icu.csv")
    loaded = load(folder / "icu.csv", FileOptions(interval="1d", timezone=BERLIN))
    expected = record_frame(forecasts(loaded, 7))
    models = Models.from_document(loaded.engine.stream("icu").model.document)
    assert models.dynamics_leads
    for name in ("icu.yaml", "icu.json"):
        PredictorFile.of(models, "icu", loaded.feed).save(folder / name)
    return folder, expected.drop("stream", "ts"), models.stored.version


@pytest.mark.parametrize("name", ["icu.yaml", "icu.json"])
def test_python_and_the_command_forecast_as_the_engine_did(learned, name, tmp_path):
    folder, expected, version = learned
    predictor = Predictor.load(folder / name)
    assert (predictor.version, predictor.settings["timezone"]) == (version, BERLIN)
    week = predictor.forecast(CENSUS.reverse(), 7)
    assert week["ts"].to_list() == [DAYS[-1] + timedelta(step) for step in range(1, 8)]
    assert_frame_equal(week.drop("ts"), expected)
    flags = "--model", folder / name, "--steps", 7, "-o", tmp_path / "week.parquet"
    assert streamhmm("forecast", folder / "icu.csv", *flags).status == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "week.parquet").drop("stream"), week)
    assert predictor.filter(CENSUS)["forecast.mean"][-1] == approx(week["mean"][0])


def test_a_feed_takes_the_files_settings_under_its_own_and_stores_it_whole(learned, tmp_path):
    folder, _, version = learned
    given = {"model": str(folder / "icu.yaml")}
    feeds = [{"topic": "a", **given}, {"topic": "b", "timezone": "UTC", **given}]
    (config := tmp_path / "c.yaml").write_text(yaml.safe_dump({"feeds": feeds}))
    first, second = load_config(config).load_feeds()
    assert (first.settings.timezone, second.settings.timezone) == (BERLIN, "UTC")
    stored = msgspec.json.decode(msgspec.json.encode(StoredFeed.of(first)), type=StoredFeed)
    assert stored.restored().predictor.stored.version == version
    step = streamhmm("forecast", folder / "icu.csv", "--config", config, "--feed", "a").records[0]
    assert step["ts"] == "2026-03-26T23:00:00Z"


def test_times_come_back_as_they_were_given(learned):
    folder, expected, _ = learned
    predictor = Predictor.load(folder / "icu.yaml")
    naive = CENSUS["day"].cast(pl.Datetime)
    aware = naive.dt.replace_time_zone(BERLIN)
    last = datetime(2026, 4, 2, tzinfo=ZoneInfo(BERLIN))
    for times, end in (
        (naive, last.replace(tzinfo=None)),
        (aware.dt.convert_time_zone("Asia/Tokyo"), last),
        (aware.to_list(), last),
        (DAYS, last.date()),
        (np.array(DAYS, "datetime64[D]"), last.date()),
        (list(map(str, DAYS)), last.date()),
    ):
        week = predictor.forecast(BEDS, 7, times=times)
        assert week["ts"][-1] == end
        assert_frame_equal(week.drop("ts"), expected)


def test_pandas_is_answered_in_pandas(learned):
    pd = pytest.importorskip("pandas")
    folder, expected, _ = learned
    predictor = Predictor.load(folder / "icu.yaml")
    beds = pd.Series(BEDS, pd.DatetimeIndex(DAYS, tz=BERLIN))
    for x in (
        beds,
        beds.tz_convert("UTC"),
        beds.tz_localize(None),
        beds.tz_localize(None).to_period("D"),
        beds.astype("Float64").rename("beds").reset_index(),
        pd.DataFrame({"day": DAYS, "beds": BEDS}),
    ):
        assert predictor.forecast(x, 7)["mean"].tolist() == approx(expected["mean"].to_list())
    assert predictor.forecast(beds, 7).index[-1] == pd.Timestamp("2026-04-02", tz=BERLIN)
    assert (predictor.filter(beds).index == beds.index).all()
    wall = Series.of(BEDS, times=DAYS).clock
    for times in (beds.index, beds.index.to_series()):
        assert (Series.of(BEDS, times=times).clock == wall).all()


def test_an_hmms_seasons_follow_the_wall_clock():
    aware = CENSUS["day"].cast(pl.Datetime).dt.replace_time_zone(BERLIN)
    for times in (aware, aware.to_list()):
        assert (Series.of(BEDS, times=times).clock == Series.of(BEDS, times=DAYS).clock).all()


def test_plain_models_of_symbols_vectors_and_inputs_load_too(tmp_path):
    results = Predictor.load(MODELS / "umbrella.yaml").filter(["umbrella", None, "none"])
    beliefs = HMM.load(MODELS / "umbrella.yaml").filter(["umbrella", None, "none"])
    assert results["belief.rain"].to_list() == approx(beliefs[:, 0])
    pump = HMM.load(MODELS / "pump.yaml")
    x = pump.sample(20, seed=0)[0]
    step = Predictor.load(MODELS / "pump.yaml").forecast(x)
    assert step.select(r"^mean\..*$").row(0) == approx(pump.forecast(x).mean[0])
    x = pl.DataFrame({"value": BEDS, "open": BEDS > 80})
    model = fit(x, family="regression", inputs=["open"], states=1, max_iter=2).model
    model.save(tmp_path / "m.yaml")
    step = Predictor.load(tmp_path / "m.yaml").forecast(x.with_columns(most=1e3), above="most")
    assert step.select("mean", "p_above").row(0) == approx((model.forecast(x).mean[0], 0))


def test_mistakes_are_named(learned, tmp_path):
    path = learned[0] / "icu.yaml"
    predictor = Predictor.load(path)

    def edited(**fields):
        document = yaml.safe_load(path.read_text())
        document["predictor"] |= fields
        (tmp_path / "edited.yaml").write_text(yaml.safe_dump(document))
        return Predictor.load(tmp_path / "edited.yaml")

    for mistake, cause in (
        (lambda: HMM.load(path), "Predictor.load"),
        (lambda: Predictor.load(path, zone="UTC"), "no setting 'zone'"),
        (lambda: predictor.forecast(BEDS), "give the readings' times"),
        (lambda: predictor.forecast(BEDS, times=DAYS[1:]), "one time for each"),
        (lambda: predictor.forecast([1, 2], times=[DAYS[0], None]), "time 2"),
        (lambda: predictor.forecast(CENSUS.with_columns(free=1)), "value=: beds, free"),
        (lambda: predictor.forecast(CENSUS[:0]), "no readings"),
        (lambda: predictor.forecast(CENSUS, 0), "at least 1"),
        (lambda: edited(dynamics=None), "needs a dynamics model"),
        (
            lambda: edited(dynamics=HMM.load(MODELS / "pump.yaml").to_dict()),
            "needs a dynamics model",
        ),
    ):
        with pytest.raises(ValueError, match=cause):
            mistake()
