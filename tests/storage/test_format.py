"""What a released version stored opens, whole, in this one."""

import json
import sqlite3
from contextlib import closing, nullcontext
from operator import itemgetter
from unittest.mock import patch

import pytest

from streamhmm.engine.state.durable import StoredFeed
from streamhmm.formats.records import encode
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.control.listings import alert_records
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.database import FORMAT, StoreError
from streamhmm.storage.journal import Journal
from streamhmm.storage.store import Store
from streamhmm.transport.protocol import Delivery, Received
from streamhmm.web.summaries import stream_summary
from tests.commands import streamhmm
from tests.service.feeds import history
from tests.service.kills import sql
from tests.storage.make_fixture import payloads
from tests.storage.stores import Unplugged, recover, unpack

ADDED_BY_THE_LIST = ("risk", "learning")  # of streams, from which a fixture takes its results
rich = pytest.mark.parametrize("fixture", ["format-1-rich", f"format-{FORMAT}"])
either_ending = pytest.mark.parametrize("ending", ["stopped/", "killed/"])


def assert_alike(found, expected, but=()):
    """As far as `expected` goes, since later versions add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if key not in but:
                assert_alike(found[key], value, but)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, but)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9)
    else:
        assert found == expected


def assert_whole(directory, was_killed=True):
    expected = json.loads((directory / "expected.json").read_text())
    assert_alike(streamhmm("export", "--data-dir", directory).records, expected["history"])
    assert_alike(streamhmm("models", "list", "--data-dir", directory).records, expected["versions"])
    with Store(directory) as store:
        durable = DurableEngine(store, OutputSettings())
        engine = durable.engine
        results = {name: stream_summary(engine.stream(name)) for name in engine.streams}
        alerts = sorted(alert_records(durable), key=itemgetter("id"))
    assert results.keys() == expected["results"].keys()
    for result in expected["results"].values():
        if (
            result["p_value"] is None
        ):  # until a reading follows its model, only a rebuild knows that
            result.pop("state_since", None)
    # What was only in the journal is judged again, and by today's rules.
    judged = ("skill", "coverage", "message", "anomaly_score", "ended") if was_killed else ()
    assert_alike(json.loads(encode(results)), expected["results"], judged + ADDED_BY_THE_LIST)
    assert_alike(
        json.loads(encode(alerts)), sorted(expected["alerts"], key=itemgetter("id")), judged
    )
    assert any(alert["status"] == "firing" for alert in alerts)
    assert not durable.faults.count


def formats(directory):
    def of(name):
        with closing(sqlite3.connect(directory / name)) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]

    return of("state.db"), of("journal.db")


def test_the_first_fixture_opens(tmp_path):
    directory = unpack("format-1", tmp_path / "data")
    expected, found = json.loads((directory / "expected.json").read_text()), recover(directory)
    assert found.keys() == expected.keys()
    for stream, result in found.items():
        for field in ("seq", "ts", "value", "model", "belief"):
            assert result[field] == pytest.approx(expected[stream][field])
    assert history(directory, "ward/a") == [4, 400, 12]


@rich
@either_ending
def test_a_store_is_whole_before_and_after_a_worker_takes_it_up(fixture, ending, tmp_path):
    directory = unpack(fixture, tmp_path / "data", ending)
    before = formats(directory)
    assert_whole(directory, ending == "killed/")
    assert formats(directory) == before  # an older worker may still be running on it
    Unplugged(directory).kill()
    assert formats(directory) == (FORMAT, FORMAT)
    assert_whole(directory, ending == "killed/")


@rich
def test_streams_carry_on_as_they_would_have(fixture, tmp_path):
    directory = unpack(fixture, tmp_path / "data", "killed/")
    with Unplugged(directory) as worker:
        results = worker.send([(topic, own[250:255]) for topic, own in payloads().items()])
    following = json.loads((directory / "following.json").read_text())
    expected = {(r["stream"], r["seq"]): r for r in following if r["seq"] > 250}
    assert len(expected) > 50
    assert_alike({(r["stream"], r["seq"]): r for r in results}, expected, ("anomaly_score",))


@rich
def test_a_redelivery_is_still_known(fixture, tmp_path):
    topic, series = list(payloads().items())[-1]
    again = Delivery(topic, json.dumps(series[125:250]).encode(), packet_id=22, duplicate=True)
    with Unplugged(unpack(fixture, tmp_path / "data", "killed/")) as worker:
        worker.durable.deduplicator.resume()
        assert worker.worker.pipeline.read(Received([again]), 0).skipped["redelivered"] == 1


@rich
def test_a_removed_feeds_stream_comes_back_with_it(fixture, tmp_path):
    with Unplugged(
        unpack(fixture, tmp_path / "data", "stopped/"), [{"topic": "removed"}]
    ) as worker:
        assert worker.send([("removed", 3)])[0]["seq"] == 3
        assert worker.values("removed") == [1, 2, 3]


@pytest.mark.parametrize("step", ["first save", "second save", "marking the journal"])
def test_an_interrupted_migration_loses_nothing(step, tmp_path):
    directory = unpack("format-1-rich", tmp_path / "data", "killed/")
    if step == "marking the journal":
        interruption = patch.object(Journal, "mark_current", side_effect=KeyboardInterrupt)
    else:  # inside the transaction, once the old checkpoint has been deleted
        query = "SELECT count(*) FROM saves"
        sql(
            directory / "state.db",
            f"""CREATE TABLE saves (n);
            CREATE TRIGGER cut AFTER INSERT ON checkpoint WHEN new.name = 'service' BEGIN
                SELECT RAISE(ABORT, 'cut') WHERE ({query}) = {int(step == "second save")};
                INSERT INTO saves VALUES (1);
            END""",
        )
        interruption = nullcontext()
    with interruption, pytest.raises((StoreError, KeyboardInterrupt)):
        Unplugged(directory)
    sql(directory / "state.db", "DROP TRIGGER IF EXISTS cut")
    assert formats(directory) == (1 if step == "first save" else FORMAT, 1)
    assert_whole(directory)
    Unplugged(directory).kill()
    assert_whole(directory)


def test_a_store_in_which_a_refit_landed_on_another_feeds_stream_opens(tmp_path, caplog):
    """Its journal gives plant/0, by then of eight features, a model of one. Format 1 aborted."""
    directory = unpack("format-1-misfit", tmp_path / "data")
    assert len(streamhmm("export", "--data-dir", directory, "--stream", "plant/0").records) == 101
    with Unplugged(directory) as worker:
        assert "Set aside journal entry 3 (refitted, of plant/0)" in caplog.text
        worker.refit()
        [result, _] = worker.send(
            [("plant/0", dict(zip("abcdefgh", range(10, 90, 10), strict=True)))]
        )
    assert result["forecast"]["mean"]["h"] == pytest.approx(80, abs=2)


def test_a_setting_that_has_since_gone_keeps_no_store_shut():
    stored = StoredFeed({"topic": "a", "gone": 1, "refit": {"window": 99, "also gone": 2}}, None)
    assert stored.restored().window == 99


@pytest.mark.parametrize("name", ["journal.db", "state.db"])
def test_a_newer_format_is_refused_by_name_and_left_alone(directory, name):
    sql(directory / name, f"PRAGMA user_version = {FORMAT + 1}")
    before = (directory / name).read_bytes()
    with pytest.raises(StoreError, match=f"{name} has format {FORMAT + 1}.*upgrade"):
        recover(directory)
    assert (directory / name).read_bytes() == before
