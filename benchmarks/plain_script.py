"""What `streamhmm filter --model` does for a Gaussian model, as a plain pandas and numpy script.

python benchmarks/plain_script.py MODEL IN.csv OUT.parquet
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import ndtr

model = yaml.safe_load(Path(sys.argv[1]).read_text())
states, transition = model["states"], np.array(model["transition"])
means, sds = np.array(model["emission"]["means"]), np.array(model["emission"]["sds"])
table = pd.read_csv(sys.argv[2], parse_dates=["ts"])

z = (table["value"].to_numpy()[:, None] - means) / sds
likelihoods = np.exp(-0.5 * z**2) / (sds * np.sqrt(2 * np.pi))
beliefs, belief = np.empty_like(z), np.array(model["prior"])
for t, likelihood in enumerate(likelihoods):
    belief = (belief @ transition) * likelihood
    beliefs[t] = belief = belief / belief.sum()
following = beliefs @ transition
predicted = np.vstack([model["prior"] @ transition, following[:-1]])

below = (predicted * ndtr(z)).sum(axis=1)
table["state"] = np.take(states, beliefs.argmax(axis=1))
table[[f"belief.{state}" for state in states]] = beliefs
table["log_likelihood"] = np.log((predicted * likelihoods).sum(axis=1))
table["p_value"] = 2 * np.minimum(below, 1 - below)
table[[f"forecast.belief.{state}" for state in states]] = following
table["forecast.mean"] = following @ means
for level in (0.05, 0.5, 0.95):
    low, high = np.full((2, len(z)), [[(means - 4 * sds).min()], [(means + 4 * sds).max()]])
    for _ in range(24):  # six significant digits
        middle = (low + high) / 2
        short = (following * ndtr((middle[:, None] - means) / sds)).sum(axis=1) < level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    table[f"forecast.quantiles.{level}"] = middle
table.to_parquet(sys.argv[3])
