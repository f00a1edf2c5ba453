"""The track record is what anyone would work out from the published forecasts."""

import numpy as np
import pytest
from pytest import approx

from streamhmm import HMM
from tests.engines import Bench
from tests.models import three_states

PAIR = {
    "family": "gaussian",
    "features": ["a", "b"],
    "means": [[0, 5], [4, 1]],
    "sds": [[1, 1], [2, 1]],
}
MODELS = {
    "gaussian": three_states("gaussian"),
    "poisson": three_states("poisson"),
    "vector": HMM.from_dict(
        {"states": ["x", "y"], "transition": [[0.9, 0.1], [0.2, 0.8]], "emission": PAIR}
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_coverage_and_skill_are_of_the_interval_and_the_median(kind):
    model, is_vector = MODELS[kind], kind == "vector"
    x = model.sample(400, seed=0)[0].reshape(400, -1)
    bench = Bench({"model": model} | ({"value": ["a", "b"]} if is_vector else {}))
    records = bench.send([{"a": a, "b": b} for a, b in x] if is_vector else x[:, 0].tolist())
    forecasts = [record["forecast"] for record in records[:-1]]
    issued = [one["quantiles"]["a"] if is_vector else one["quantiles"] for one in forecasts]
    low, median, high = np.array([[one[q] for q in ("0.05", "0.5", "0.95")] for one in issued]).T
    actual, record = x[1:, 0], bench.engine.stream("s").track_record
    covered = ((low <= actual) & (actual <= high)).sum()
    # The first reading is scored too, against a forecast that was never published.
    assert round(record["coverage"] * record["scored"]) - covered in (0, 1)
    naive = abs(np.diff(x[:, 0])).mean()
    assert record["skill"] == approx(1 - abs(actual - median).mean() / naive, abs=1e-6)
