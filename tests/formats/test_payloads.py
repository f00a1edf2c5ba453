import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhmm import HMM
from tests.engines import Bench
from tests.fuzzing import json_values
from tests.models import UMBRELLA, three_states

TS = "2026-03-04T10:15:02Z"
GAUSSIAN = {"model": three_states("gaussian")}


@pytest.mark.parametrize(
    ("payload", "values"),
    [
        (b"21.5", [21.5]),
        (b" +21.5\r\n", [21.5]),
        (b'\xef\xbb\xbf{"value": 21.5}', [21.5]),
        (b'"21.5"', [21.5]),
        (b'{"value": 21.5, "unit": "C"}', [21.5]),
        (b'[{"value": 1}, {"value": null}, {"value": "3"}]', [1, None, 3]),
        (b"[1, 2]", [1, 2]),
        (b"null", [None]),
        (b'{"value": NaN}', [None]),
        (b"true", [1]),
    ],
)
def test_plain_shapes(payload, values):
    assert [record["value"] for record in Bench(GAUSSIAN).send([payload])] == values


@pytest.mark.parametrize("extra", [{}, {"unit": "C"}], ids=["fast path", "general path"])
@pytest.mark.parametrize(
    "ts",
    [
        TS,
        "2026-03-04T11:15:02+01:00",
        "2026-03-04 10:15:02",
        "2026-03-04T10:15:02.000000001Z",
        "1772619302",
    ]
    + [1772619302 * 1000**n for n in range(4)],
)
def test_every_spelling_of_a_time_is_the_same_instant(ts, extra):
    assert Bench(GAUSSIAN).send([{"ts": ts, "value": 1, **extra}])[0]["ts"] == TS


def test_a_models_own_symbols_win_over_words_for_missing():
    records = Bench({"model": HMM.load(UMBRELLA)}).send([b"UMBRELLA", b"None", b"unknown"])
    assert [record["value"] for record in records] == ["umbrella", "none", None]


@pytest.mark.parametrize("payload", [{"u": 1}, {"value": {"u": 1, "v": None}}, [1, None]])
def test_a_vector_may_lack_a_feature(payload):
    (record,) = Bench({"model": three_states("correlated")}).send([payload])
    assert (record["value"], record["status"]) == ({"u": 1, "v": None}, "ok")


@pytest.mark.parametrize(
    ("payload", "code", "reason"),
    [
        (b"", "malformed", "empty"),
        (b"\xff\xfe", "malformed", "UTF-8"),
        (b'{"value": ', "malformed", "not valid JSON"),
        (b"warm", "not_a_number", "'warm'"),
        (b"1e999", "not_a_number", "infinite"),
        (b"1_000", "not_a_number", "1_000"),
        (b'{"value": [1]}', "not_a_number", "[1]"),
        (b'{"value": 1, "ts": "noon"}', "bad_time", "'noon'"),
        (b'{"value": 1, "ts": 1e30}', "bad_time", "1e+30"),
        (b'{"value": 1, "ts": "9999-12-31T23:59:59-10:00"}', "bad_time", "9999"),
        (b'{"temperature": 4.6, "humidity": 41}', "no_value", "humidity. Add `value: temperature`"),
        (b"[" * 40 + b"]" * 40, "too_large", "limits.nesting"),
        (b"[" * 100_000, "too_large", "limits.nesting"),
        (b"[" + b"1," * 10_000 + b"1]", "too_large", "limits.observations_per_message"),
        (b"1" * (2 << 20), "too_large", "limits.payload_bytes"),
    ],
    ids=lambda item: repr(item[:30]),
)
def test_an_unusable_payload_is_explained_and_makes_no_stream(payload, code, reason):
    bench = Bench(GAUSSIAN)
    assert bench.send([payload]) == []
    assert bench.problems[0][0] == code
    assert reason in bench.problems[0][1]
    assert not bench.engine.tables.rows


def test_one_bad_record_costs_only_itself():
    bench = Bench(GAUSSIAN)
    assert [r["value"] for r in bench.send([[{"value": 1}, {"value": "x"}, {"value": 3}]])] == [
        1,
        3,
    ]
    assert len(bench.problems) == 1


FEEDS = [
    {},
    GAUSSIAN,
    {"model": three_states("categorical")},
    {"model": three_states("negative_binomial"), "interval": "1ms"},
    {"model": three_states("correlated"), "forecast": {"steps": 2}},
    {"model": three_states("regression_counts"), "interval": "1d", "timezone": "Europe/Berlin"},
    {"value": ["u", "v"], "stream": "id"},
    {"value": "a[].value", "time": "a[].ts"},
    {"value": "abs(u)"},
]


@settings(max_examples=500)
@given(
    st.sampled_from(FEEDS), st.lists(json_values | st.binary(max_size=12), min_size=1, max_size=6)
)
def test_fuzzed_payloads_give_valid_results_or_reasons(feed, payloads):
    bench = Bench(feed)
    for payload in payloads:
        before = len(bench.problems) + bench.repeats
        records = bench.send([payload])
        assert records or len(bench.problems) + bench.repeats > before
        for record in records:
            assert record["belief"] is None or sum(record["belief"].values()) == pytest.approx(1)
    assert all(reason.encode() for _, reason in bench.problems)
