import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import streamhmm
from tests.models import UMBRELLA

COMMAND = [sys.executable, "-m", "streamhmm"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def readings(*arguments):
    return [(r["stream"], r["value"]) for r in streamhmm("filter", *arguments).records]


def test_a_stream_for_each_pair():
    Path("x.csv").write_text("p,m,value\na,beds,1\na,door,open\nb,beds,1\n")
    found = readings("x.csv", "--stream", "p", "--stream", "m")
    assert found == [("a/beds", 1), ("a/door", "open"), ("b/beds", 1)]


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        ("value: 'sum([north, south])'", "north;south\n1,5;1,5\n3;4\n"),
        ("value: 'sum([a.n, s])'", '{"a": {"n": 1}, "s": 2}\n{"a": {"n": 3}, "s": 4}\n'),
        ("value: 'm[].x'", '{"m": [{"x": 3}, {"x": 7}]}\n'),
        ("value: 'a.\"b-c\"[1]'", '{"a": {"b-c": [0, 3]}}\n{"a": {"b-c": [0, 7]}}\n'),
    ],
)
def test_a_feeds_expression_is_evaluated(feed, text):
    Path("c.yaml").write_text(f"feeds:\n- topic: t\n  {feed}\n")
    Path("x").write_text(text)
    assert readings("x", "--config", "c.yaml") == [("x", 3), ("x", 7)]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_export_reads_back(name):
    Path("c.yaml").write_text("feeds:\n- topic: icu/+\n- {topic: door/+, name: is, value: s}\n")
    rows = [("icu/a", 1), ("icu/b", 2.5), ("door/x/is", "open"), ("icu/a", 3)]
    lines = [f"{s},1,2026-03-0{i}T01:00:00Z,{v},true,false,9" for i, (s, v) in enumerate(rows, 1)]
    Path("x.csv").write_text("\n".join(["stream,seq,ts,value,revised,excluded,original", *lines]))
    for source, folder in (("x.csv", "one"), (name, "two")):
        store = "--config", "c.yaml", "--data-dir", folder
        imported = streamhmm("import", source, *store)
        assert "4 observations into 3 streams" in imported.out, imported.err
        assert streamhmm("export", *store, "-o", name).status == 0
        assert readings(name) == rows


def test_an_open_pipe_is_filtered_as_it_comes_until_ctrl_c():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*COMMAND, "filter", "-", "--model", UMBRELLA]
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for word, rain in (("umbrella", 0.75), ("none", 0.132530)):
            print(word, file=process.stdin)
            record = json.loads(process.stdout.readline())
            assert record["belief"]["rain"] == pytest.approx(rain, abs=1e-6)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130
        assert "Traceback" not in process.stderr.read()


def test_an_open_pipe_keeps_its_streams_apart_and_outlives_a_bad_line(monkeypatch):
    def arriving(_):
        yield b'{"sensor": "a", "x": 1}\n{"sensor": "b",'
        yield b' "x": 2}\n{broken\n{"sensor": "a", "x": "oops"}\n{"sensor": "a", "x": 3}\n'

    monkeypatch.setattr("streamhmm.cli.following.arriving", arriving)
    monkeypatch.setattr("streamhmm.cli.following.SECONDS", -1)
    outcome = streamhmm("filter", "-")
    found = [(r["row"], r["stream"], r["seq"], r["value"]) for r in outcome.records]
    assert found == [(1, "a", 1, 1), (2, "b", 1, 2), (5, "a", 2, 3)]
    assert "left out row 4" in outcome.err


def test_a_reader_that_leaves_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
