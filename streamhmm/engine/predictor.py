"""What a stream runs: a regime model for its state and, if learned, a dynamics model to forecast.

packed:  header | symbol keys | regime model | dynamics model
state:   regime state | dynamics state | the alert detector's memory
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamhmm.engine.alerts.detector import detector_size
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.ingest.observations import reading_of
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import work_size
from streamhmm.hmm.model import HMM

# The header: where each part ends, whether the dynamics model forecasts, and room needed in `work`.
KEYS_END, REGIME_END, REGIME_STATE_END, STATE_END, DYNAMICS_LEADS, WORK, HEADER = range(7)


@dataclass(frozen=True)
class Predictor:
    regime: HMM
    dynamics: HMM | None = None
    dynamics_leads: bool = False  # whether it gives the forecast, likelihood and p-value

    @classmethod
    def from_document(cls, document: bytes) -> Self:
        fields = msgspec.json.decode(document)
        dynamics = fields["dynamics"] and HMM.from_dict(fields["dynamics"])
        regime = HMM.from_dict(fields["regime"])
        return cls(regime, dynamics, fields["dynamics_leads"])

    @property
    def models(self) -> list[HMM]:
        return [self.regime] if self.dynamics is None else [self.regime, self.dynamics]

    @cached_property
    def stored(self) -> StoredModel:
        document = msgspec.json.encode(
            {
                "regime": self.regime.to_dict(),
                "dynamics": self.dynamics and self.dynamics.to_dict(),
                "dynamics_leads": self.dynamics_leads,
            }
        )
        version = hashlib.blake2b(document, digest_size=3).hexdigest()
        names = self.regime.states, self.regime.emission.symbol_names
        return StoredModel(version, document, *names, self.packed.tobytes())

    @cached_property
    def packed(self) -> Floats:
        keys = [reading_of(symbol) for symbol in self.regime.emission.symbol_names]
        models = [model.packed for model in self.models]
        ends = HEADER + np.cumsum([len(keys), len(models[0])])
        states = [len(model.first_state()) for model in self.models]
        header = [*ends, states[0], sum(states), self.dynamics_leads, max(map(work_size, models))]
        return np.concatenate([header, keys, *models])

    def first_state(self) -> Floats:
        states = [model.first_state() for model in self.models]
        emission = self.regime.emission
        numbers = 0 if emission.symbol_names else emission.dimensions
        return np.concatenate([*states, np.zeros(detector_size(numbers, len(states) > 1))])


@inner
def predictor_parts(predictor: Floats) -> tuple[Floats, Floats, Floats]:
    """The symbol keys, the regime model, and the dynamics model, which may be empty."""
    keys, regime = int(predictor[KEYS_END]), int(predictor[REGIME_END])
    return predictor[HEADER:keys], predictor[keys:regime], predictor[regime:]


@inner
def stream_parts(predictor: Floats, state: Floats) -> tuple[Floats, Floats, Floats]:
    """The regime model's state, the dynamics model's, and the detector's memory."""
    regime, dynamics = int(predictor[REGIME_STATE_END]), int(predictor[STATE_END])
    return state[:regime], state[regime:dynamics], state[dynamics:]


def running_models(predictor: Floats, state: Floats) -> list[tuple[Floats, Floats]]:
    """For Python: the packed regime model and any dynamics model, each with its state."""
    keys, regime, split, end = map(int, predictor[:DYNAMICS_LEADS])
    pairs = [(predictor[keys:regime], state[:split]), (predictor[regime:], state[split:end])]
    return pairs if end > split else pairs[:1]
