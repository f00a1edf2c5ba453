"""Models that several tests use: one for each emission family and shape."""

from pathlib import Path

import numpy as np

from streamhmm import HMM, fit

ROOT = Path(__file__).parents[1]
UMBRELLA = ROOT / "config/models/umbrella.yaml"
MEANS = [[0.0, 5.0], [3.0, 1.0], [6.0, 6.0]]
EMISSIONS = {
    "categorical": {
        "family": "categorical",
        "symbols": ["a", "b", "c"],
        "probabilities": [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    },
    "poisson": {"family": "poisson", "rates": [2, 12, 30]},
    "negative_binomial": {
        "family": "negative_binomial",
        "means": [3, 20, 80],
        "sizes": [4, 15, 30],
    },
    "gaussian": {"family": "gaussian", "means": [0, 4, 9], "sds": [1, 0.5, 1.5]},
    "diagonal": {
        "family": "gaussian",
        "features": ["u", "v"],
        "means": MEANS,
        "sds": [[1, 0.5], [0.7, 1], [1, 1.2]],
    },
    "correlated": {
        "family": "gaussian",
        "features": ["u", "v"],
        "means": MEANS,
        "covariances": [[[1, 0.6], [0.6, 1]], [[0.5, -0.3], [-0.3, 1]], [[1, 0], [0, 2]]],
    },
    "student_t": {"family": "student_t", "df": 5, "means": [0, 6, 14], "scales": [1, 0.5, 1.5]},
    "student_vector": {
        "family": "student_t",
        "features": ["u", "v"],
        "means": MEANS,
        "scales": [[0.6, 0.5], [0.7, 0.4], [0.5, 0.8]],
    },
    "mixture": {
        "family": "mixture",
        "weights": [[1], [0.8, 0.2], [0.5, 0.5]],
        "components": {
            "family": "gaussian",
            "means": [0, 5, 6.5, 11, 13],
            "sds": [1, 0.5, 0.7, 0.6, 0.6],
        },
    },
}
REGRESSIONS = ("regression", "regression_counts", "regression_vector")
EVERY_KIND = (*EMISSIONS, *REGRESSIONS, "bands")


def three_states(kind):
    if kind == "bands":
        x = np.random.default_rng(0).normal(size=600).cumsum()
        return fit(x, family="bands", periods=[7], max_iter=5).model
    if kind in REGRESSIONS:
        rng = np.random.default_rng(0)
        wave = 200 + 20 * np.sin(np.arange(600) * 2 * np.pi / 7)
        x = wave[:, None] + rng.normal(0, 3, (600, 2))
        x = {"regression": x[:, 0], "regression_counts": x[:, 0].round()}.get(kind, x)
        return fit(x, family="regression", periods=[7], max_iter=5).model
    return HMM.from_dict(
        {
            "states": ["x", "y", "z"],
            "initial": [0.5, 0.3, 0.2],
            "transition": [[0.9, 0.07, 0.03], [0.05, 0.85, 0.1], [0.08, 0.12, 0.8]],
            "emission": EMISSIONS[kind],
        }
    )


def gaussian(means, sds, transition, **start):
    emission = {"family": "gaussian", "means": means, "sds": sds}
    states = [f"s{k}" for k in range(len(means))]
    return HMM.from_dict(
        {"states": states, "transition": transition, "emission": emission, **start}
    )
