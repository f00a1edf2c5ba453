"""One stream under one predictor, on arrays of its own."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.feed_rows import feed_rows
from streamhmm.engine.state.notes import PRECEDENT
from streamhmm.engine.state.rows import RESULT, Rows, new_streams
from streamhmm.engine.step.advance import OBSERVE, REPORT, Inputs, Outputs, advance
from streamhmm.engine.step.layout import predictor_header, predictor_work, running_of
from streamhmm.engine.step.turn import Arrays
from streamhmm.hmm.inference.step import predict
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import Belief, Memory, View, filter_memory


class Replay:
    """It opens no alert and changes nothing elsewhere, and can move between processes."""

    def __init__(self, feed: Feed, predictor: Predictor) -> None:
        feed.check_fits(predictor)
        feeds, constants = feed_rows([feed])
        streams = new_streams(1)
        for field in ("feed", "model", "packed", "memory", "last_values"):
            streams[field] = 0
        self.memory: Memory = feed.with_room(predictor.first_memory())
        self._result_size = feed.result_size(predictor.stored)
        self._arrays = Arrays(
            streams,
            np.zeros(1, RESULT),
            feeds,
            constants,
            predictor_work(predictor_header(predictor.packed).work_size),
            predictor.packed,
            self.memory,
            np.full(len(feed.columns), np.nan),
            np.zeros(0, PRECEDENT),
        )

    def believe(self, belief: Belief) -> None:
        """Put a belief in place of the one that the replay has come to."""
        regime = running_of(self._arrays.packed, self.memory, self._arrays.work).regime
        at_start, own, _, _ = filter_memory(regime.model, regime.memory)
        if at_start[0]:  # there was no history to replay
            predict(*regime[:2], 1, regime.work)
        own[:] = belief

    def copy_stay_to(self, stream: View) -> None:
        for field in ("label", "since", "sure_label", "sure_since", "pace", "irregular"):
            stream[field] = self._arrays.streams[0][field]

    def follow(self, past: Past, report: bool = False) -> tuple[Rows, Floats]:
        """Take some observations, and return their results and, with `report`, their numbers."""
        if past.values.shape[1] != len(self._arrays.last_values):
            raise ValueError("the observations do not have the feed's columns")
        batch = Inputs(np.zeros(len(past), np.int64), past.ts, past.flags, past.values)
        out = Outputs.empty(len(past), self._result_size * report)
        advance(self._arrays, batch, out, 0, OBSERVE | REPORT * report, NO_TIME)
        return out.results, out.numbers
