import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from streamhmm import HMM
from tests.engines import Bench, run, stamped
from tests.models import UMBRELLA, gaussian, three_states


def test_the_result_record():
    (record,) = run([{"ts": "2026-03-04T10:15:02Z", "value": "umbrella"}], HMM.load(UMBRELLA))
    assert len(record.pop("model")) == 6
    assert record == {
        "stream": "s",
        "seq": 1,
        "ts": "2026-03-04T10:15:02Z",
        "value": "umbrella",
        "status": "ok",
        "state": "rain",
        "state_since": "2026-03-04T10:15:02Z",
        "belief": approx({"rain": 0.75, "sun": 0.25}),
        "log_likelihood": approx(-0.733969),
        "p_value": approx(0.48),
        "anomaly_score": 0.0,
        "alert": False,
        "forecast": {
            "belief": approx({"rain": 0.55, "sun": 0.45}),
            "probabilities": approx({"umbrella": 0.585, "none": 0.415}),
            "stay_seconds": None,
        },
    }


def test_what_is_not_known_is_null():
    (missing,) = run([None], three_states("gaussian"))
    assert missing["status"] == "missing"
    assert missing["value"] is missing["log_likelihood"] is missing["p_value"] is None
    (early,) = run([1.5])
    assert early["status"] == "warming_up"
    assert early["model"] is early["belief"] is early["forecast"] is early["anomaly_score"] is None


@pytest.mark.parametrize("x", [-30, -1, 0.5, 12])
def test_a_numbers_p_value_is_twice_the_smaller_tail(x):
    model = gaussian([0, 3], [1, 2], np.eye(2), initial=[0.3, 0.7])
    tails = [tail(x, [0, 3], [1, 2]) @ [0.3, 0.7] for tail in (stats.norm.cdf, stats.norm.sf)]
    assert run([x], model)[0]["p_value"] == approx(2 * min(tails), rel=1e-9)


@pytest.mark.parametrize("x", [0, 4, 12, 90])
def test_a_counts_tails_include_it(x):
    model, counts = three_states("poisson"), stats.poisson([2, 12, 30])
    tails = counts.cdf(x) @ model.initial, counts.sf(x - 1) @ model.initial
    assert run([x], model)[0]["p_value"] == approx(min(2 * min(tails), 1), rel=1e-9)


def test_a_vectors_p_value_is_the_chi_square_tail():
    model = HMM.from_dict(three_states("correlated").to_dict() | {"initial": [1, 0, 0]})
    gap = np.array([1.5, -0.5])
    distance = gap @ np.linalg.solve(model.emission.covariances[0], gap)
    (record,) = run([model.emission.means[0] + gap], model)
    assert record["p_value"] == approx(stats.chi2.sf(distance, 2))
    assert list(record["forecast"]["quantiles"]["v"]) == ["0.05", "0.5", "0.95"]


def test_steps_ahead_carry_their_times():
    model = three_states("poisson")
    record = run(stamped([3, 4], 3600), model, interval="1h", forecast={"steps": 3})[-1]
    ahead = record["forecast"].pop("ahead")
    assert record["forecast"].pop("stay_seconds") == 7 * 3600
    assert ahead[0] == {"step": 1, "ts": "2023-11-15T02:00:00Z", **record["forecast"]}
    assert [step["mean"] for step in ahead] == approx(model.forecast([3, 4], 3).mean)


FEEDS = (
    {"topic": "counts/+", "model": three_states("poisson"), "refit": {"every": 50}},
    {"topic": "vectors/+", "model": three_states("correlated"), "forecast": {"steps": 2}},
    {"topic": "learned/+"},
)


def mixed_messages():
    series = {
        "counts/a": three_states("poisson").sample(60, 1)[0],
        "counts/b": three_states("poisson").sample(60, 2)[0],
        "vectors/a": three_states("correlated").sample(60, 3)[0],
        "learned/a": three_states("gaussian").sample(60, 4)[0],
        "learned/b": three_states("categorical").sample(60, 5)[0],
    }
    times = [*range(20), 19, 3, *range(22, 60)]
    return [(topic, {"ts": t, "value": x[t]}) for t in times for topic, x in series.items()]


@pytest.fixture(scope="module")
def in_one_batch():
    return Bench(*FEEDS).deliver(mixed_messages())


@given(cuts=st.lists(st.integers(0, 300), max_size=40).map(sorted))
@pytest.mark.filterwarnings("error")
def test_results_do_not_depend_on_batching(in_one_batch, cuts):
    bench, messages = Bench(*FEEDS), mixed_messages()
    batches = map(slice, [0, *cuts], [*cuts, None])
    assert [record for rows in batches for record in bench.deliver(messages[rows])] == in_one_batch


def test_streams_past_the_limit_are_refused_and_the_rest_go_on():
    bench = Bench({"model": three_states("gaussian")}, streams=2)
    records = bench.deliver([(topic, 1) for topic in "abcab"])
    assert [(r["stream"], r["seq"]) for r in records] == [("a", 1), ("b", 1), ("a", 2), ("b", 2)]
    assert [code for code, _ in bench.problems] == ["too_many_streams"]


def test_one_streams_flood_of_symbols_costs_no_other():
    bench = Bench(symbols=3)
    assert len(bench.send([f"word {n}" for n in range(5)], "flood")) == 3
    assert [code for code, _ in bench.problems] == ["too_many_symbols"] * 2
    assert len(bench.send(["open", "closed"], "door")) == 2
