"""What was published is kept, whatever happens to the worker or the stream."""

import json

import polars as pl
import pytest

from streamhmm.base.times import now
from streamhmm.engine.entries import Expired, Noted, Renamed
from streamhmm.engine.state.notes import Note
from streamhmm.service.published.log import CHUNK_READINGS
from streamhmm.storage.journal import Commit
from streamhmm.storage.store import Store
from tests.commands import streamhmm
from tests.models import UMBRELLA
from tests.storage.stores import Unplugged, unpack
from tests.web.sites import LEVELS, PAIR, PINNED, TANK

START = 1_700_000_000


def readings(first, last, topic="tank/a"):
    timed = [{"ts": START + 60 * i, "value": LEVELS[i % len(LEVELS)]} for i in range(first, last)]
    return [(topic, timed)]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def tanks(tmp_path):
    TANK.save(tmp_path / "tank.yaml")
    return {"topic": "tank/+", "model": str(tmp_path / "tank.yaml"), **PINNED}


def export(data, *flags):
    outcome = streamhmm("export", "--data-dir", data, *flags)
    assert outcome.status == 0, outcome.err
    return outcome.records


def assert_as_published(kept, published):
    fields = ("seq", "ts", "value", "status", "model", "state", "p_value", "anomaly_score")
    for row, result, before in zip(kept, published, [None, *published], strict=False):
        assert [row[name] for name in fields] == [result[name] for name in fields]
        beliefs = {state: p for state, p in row["belief"].items() if p is not None}
        assert beliefs == (result["belief"] or {})
        if before and before["forecast"]:
            assert row["expected"]["quantiles"] == before["forecast"]["quantiles"]
            assert row["origin"] == before["ts"]
    assert len(kept) == len(published)


def test_results_outlast_refits_kills_checkpoints_and_backups(data, tmp_path):
    feeds = [{"topic": "tank/+"}]
    with Unplugged(data, feeds) as worker:
        published = worker.send(readings(0, 150))
        worker.refit()
        published += worker.send(readings(150, 170))
        worker.checkpoint()
        published += worker.send(readings(170, 600))
        worker.refit()
        published += worker.send(readings(600, 610))
    assert {result["model"] is None for result in published} == {True, False}
    kept = export(data, "--results")
    assert_as_published(kept, published)
    with Unplugged(data, feeds, output={"qos": 0}) as worker:  # which nobody hears
        worker.send(readings(610, 612))
        worker.checkpoint()
        worker.store.back_up(tmp_path / "backup")
    assert export(tmp_path / "backup", "--results")[:-2] == kept


def test_forecasts_meet_the_value_that_stands(data, tanks, tmp_path):
    feed = tanks | {"interval": "1m", "revisions": True, "forecast": {"steps": 3, "above": 15}}
    with Unplugged(data, [feed]) as worker:
        published = worker.send(readings(0, 4) + readings(5, 7))
        worker.checkpoint()
        worker.send([("tank/a", {"ts": START + 120, "value": 81})])
        excluded = Note("excluded", (START + 60) * 10**6, (START + 60) * 10**6)
        worker.durable.enter(Commit(now(), Noted({0: [excluded]})))
    kept = export(data, "--forecasts")
    steps = [step for result in published for step in result["forecast"]["ahead"]]
    for row, step in zip(kept[: len(steps)], steps, strict=True):
        assert (row["target"], row["horizon"]) == (step["ts"], step["step"])
        assert (row["quantiles"], row["p_above"]) == (step["quantiles"], step["p_above"])
    assert [row["actual"] for row in kept[:6]] == [LEVELS[1], 81, LEVELS[3], 81, LEVELS[3], None]
    assert [(row["revised"], row["excluded"]) for row in kept[:2]] == [(False, True), (True, False)]
    results = export(data, "--results")
    assert (results[2]["value"], results[2]["actual"]) == (LEVELS[2], 81)
    assert results[-1]["expected"]["mean"] is None
    export(data, "--forecasts", "-o", tmp_path / "forecasts.csv")
    assert "quantiles.0.95" in pl.read_csv(tmp_path / "forecasts.csv").columns

    held = export(data)
    assert [(row["value"], row["original"]) for row in held if row["revised"]] == [(81, LEVELS[2])]
    assert [row["seq"] for row in held if row["excluded"]] == [2]
    export(data, "-o", table := tmp_path / "held.csv")
    pl.read_csv(table).with_columns(name=pl.lit("a")).write_csv(table)
    (config := tmp_path / "config.json").write_text(json.dumps({"feeds": [feed]}))
    for directory, added in ((data, 0), (tmp_path / "other", len(held))):
        flags = "--config", config, "--data-dir", directory, "--topic", "tank/{name}"
        assert f"Imported {added} " in streamhmm("import", table, *flags).out
        assert [row["value"] for row in export(directory)] == [row["value"] for row in held]


def test_it_follows_a_rename_and_goes_with_a_deleted_stream(data, tanks):
    with Unplugged(data, [tanks]) as worker:
        worker.send(readings(0, 5) + readings(0, 5, "tank/b"))
        worker.checkpoint()
        worker.send(readings(5, 8) + readings(5, 8, "tank/b"))
        worker.durable.enter(Commit(now(), Renamed(0, "tank/c", 0)))
        worker.durable.enter(Commit(now(), Expired([1], deleted=True)))
        worker.send(readings(20, 22) + readings(30, 31, "tank/b"))
    for _ in range(2):  # from the journal, and then from the archive
        streams = [row["stream"] for row in export(data, "--results")]
        assert streams == ["tank/a"] * 2 + ["tank/b"] + ["tank/c"] * 8
        with Unplugged(data, [tanks]) as worker:
            worker.checkpoint()


def test_retention_is_bounded_and_can_be_nothing(data, tanks):
    with Unplugged(data, [tanks], storage={"results": 500}) as worker:
        for start in range(0, 4000, 800):
            worker.send(readings(start, start + 800))
            worker.checkpoint()
    assert 500 <= len(export(data, "--results")) <= 500 + CHUNK_READINGS["results"]
    with Unplugged(data, [tanks], storage={"results": 0}) as worker:
        worker.send(readings(4000, 4001))
    assert "no results are kept" in streamhmm("export", "--results", "--data-dir", data).err


def test_where_only_the_newest_is_published_only_that_is_kept(data, tanks):
    with Unplugged(data, [tanks], output={"qos": 1, "results": "latest"}) as worker:
        published = worker.send(readings(0, 5)) + worker.send(readings(5, 6))
    assert [result["seq"] for result in published] == [5, 6]
    assert_as_published(export(data, "--results"), published)


def test_symbols_and_vectors_share_a_table(data, tmp_path):
    PAIR.save(tmp_path / "pair.yaml")
    ahead = {"forecast": {"steps": 2}, **PINNED}
    feeds = [
        {"topic": "pair", "model": str(tmp_path / "pair.yaml"), **ahead},
        {"topic": "weather", "model": UMBRELLA, **ahead},
    ]
    with Unplugged(data, feeds) as worker:
        worker.send([("pair", {"a": 0.5, "b": 5}), ("weather", "none")] * 2)
    pair, _, _, _, weather, *_ = export(data, "--forecasts")
    assert (pair["actual"], set(pair["quantiles"])) == ({"a": 0.5, "b": 5}, {"a", "b"})
    assert weather["actual"] == "none"
    assert sum(weather["probabilities"].values()) == pytest.approx(1)
    export(data, "--results", "-o", tmp_path / "results.parquet")


def test_an_older_store_has_none_until_a_worker_publishes(data):
    unpack("format-1", data)
    assert "no results are kept" in streamhmm("export", "--results", "--data-dir", data).err
    with Store(data) as store:
        assert not list(store.archive.published("tank", "results", 0, 9))
