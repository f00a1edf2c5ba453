"""Small versions of the states benchmark."""

import polars as pl
import pytest

from benchmarks import states

pytestmark = pytest.mark.slow


def test_a_record_wave_is_high_on_every_day(data_dir):
    assert states.wave_states(data_dir) == ["high"] * 43


def test_intensive_care_is_often_normal(data_dir):
    beds = states.icu(data_dir, "intensivbetten_belegt")
    assert states.normal_shares(beds.filter(pl.col("stream") < "Br")).min() >= 0.35


def test_a_fridge_is_off_when_it_says_so_and_knows_for_how_long(data_dir):
    said = states.appliance(data_dir, "fridge-2", days=5)
    name, right = states.off_agreement(said)
    ours, memoryless = states.stay_errors(said)
    assert name == "off" and right >= 0.98
    assert ours <= memoryless / 2
