"""Inputs that a table gives for times still to come."""

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.hmm.kernels.compiling import Flags, Floats


def split_off_the_future(batch: Observations, feed: Feed) -> tuple[Flags, dict[int, Floats]]:
    """Which rows are past, and by stream the inputs in the rows after its last reading."""
    is_past, coming = np.ones(len(batch), np.bool_), {}
    has_reading = np.isfinite(batch.values[:, : feed.dimensions]).sum(axis=1) > 0
    for stream in np.unique(batch.stream[~has_reading]).tolist() if feed.inputs else ():
        rows = np.flatnonzero(batch.stream == stream)
        if has_reading[rows].any():
            future = rows[rows > rows[has_reading[rows]][-1]]
            is_past[future] = False
            coming[stream] = batch.values[future, feed.dimensions : len(feed.modelled)]
    return is_past, coming
