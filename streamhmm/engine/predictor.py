"""What a stream runs: a regime model for its state and, if learned, one for its dynamics."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from streamhmm.engine.alerts.detector import detector_size
from streamhmm.engine.alerts.stuck import MOST_MODES, stays_size
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.forecast.analogues import MOMENT_SIZE
from streamhmm.engine.forecast.bounds import EXTREMES_SIZE
from streamhmm.engine.forecast.calendar import HOLIDAY
from streamhmm.engine.forecast.documents import (
    analogues_document,
    direct_document,
    packed_analogues,
    packed_direct,
)
from streamhmm.engine.forecast.profiles import profiles_size
from streamhmm.engine.ingest.observations import reading_of, symbol_key
from streamhmm.engine.step.gauge import PLAIN, Gauge
from streamhmm.engine.step.layout import PREDICTOR, memory_size
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import Memory, as_floats, work_size
from streamhmm.hmm.model import HMM


@dataclass(frozen=True, eq=False)
class Predictor:
    """One or two models that are versioned, stored and replaced together."""

    regime: HMM
    dynamics: HMM | None = None
    dynamics_leads: bool = False  # whether it gives the forecast, likelihood and p-value
    unseen: tuple[int, ...] = ()  # the positions of a vector's features that the models lack
    is_learned: bool = False  # so it keeps to the bounds that its stream shows
    direct: Floats | None = None  # packed, for the steps after the first where dynamics lead
    analogues: Floats | None = None  # packed, for a stream that they forecast best
    gauge: Gauge = PLAIN  # what the models see of a reading

    @classmethod
    def from_document(cls, document: bytes) -> Self:
        fields = msgspec.json.decode(document)
        dynamics = fields["dynamics"] and HMM.from_dict(fields["dynamics"])
        regime = HMM.from_dict(fields["regime"])
        predictor = cls(
            regime,
            dynamics,
            fields["dynamics_leads"],
            tuple(fields.get("unseen", ())),
            fields.get("learned", False),
            gauge=_gauge_from(fields.get("gauge", {})),
        )
        direct, analogues = fields.get("direct"), fields.get("analogues")
        return replace(
            predictor,
            direct=direct and packed_direct(direct, dynamics),
            analogues=analogues and packed_analogues(analogues, regime),
        )

    @property
    def models(self) -> list[HMM]:
        return [self.regime] if self.dynamics is None else [self.regime, self.dynamics]

    @cached_property
    def stored(self) -> StoredModel:
        fields = {
            "regime": self.regime.to_dict(),
            "dynamics": self.dynamics and self.dynamics.to_dict(),
            "dynamics_leads": self.dynamics_leads,
        }
        extras = {
            "unseen": self.unseen,
            "learned": self.is_learned,
            "direct": self.direct is not None and direct_document(self.direct),
            "analogues": self.analogues is not None and analogues_document(self.analogues),
            "gauge": msgspec.to_builtins(self.gauge),
        }
        document = msgspec.json.encode(fields | {key: own for key, own in extras.items() if own})
        version = hashlib.blake2b(document, digest_size=3).hexdigest()
        return StoredModel(version, document, self.regime.states, self.regime.emission.symbol_names)

    @cached_property
    def packed(self) -> Floats:
        emission, dynamics = self.regime.emission, self.dynamics
        keys = [reading_of(symbol) for symbol in emission.symbol_names]
        labels = [symbol_key(name) for name in self.regime.states]
        features = emission.dimensions + len(self.unseen)
        holidays = any(HOLIDAY in model.emission.input_names for model in self.models)
        columns = max(len(model.emission.column_names) for model in self.models) - holidays
        direct, analogues = (() if own is None else own for own in (self.direct, self.analogues))
        sources = np.delete(np.arange(columns + len(self.unseen)), self.unseen)
        states = len(self.regime.states)
        has_modes = 1 < states <= MOST_MODES and not emission.remembers
        periods = dynamics.emission.season_lengths if dynamics and len(direct) else ()
        header = as_floats(
            PREDICTOR,
            symbols=len(keys),
            states=states,
            columns=columns,
            features=features,
            regime_size=len(self.regime.packed),
            dynamics_size=len(dynamics.packed) if dynamics else 0,
            direct_size=len(direct),
            analogues_size=len(analogues),
            holidays=holidays,
            regime_memory=len(self.regime.first_memory()),
            dynamics_memory=len(dynamics.first_memory()) if dynamics else 0,
            detector_memory=detector_size(0 if keys else features, dynamics is not None),
            stays_memory=stays_size(states * has_modes),
            extremes_memory=EXTREMES_SIZE * features * (self.is_learned and not keys),
            moment_memory=MOMENT_SIZE * bool(len(analogues)),
            profiles_memory=profiles_size(periods, emission.dimensions),
            gauge_memory=len(self.gauge.first_memory()),
            resting=self.regime.stationary.argmax() if has_modes and not self.regime.ordered else 0,
            dynamics_leads=self.dynamics_leads,
            work_size=max(features, *(work_size(model.packed) for model in self.models)),
        )
        return np.concatenate(
            [
                header,
                keys,
                labels,
                sources,
                *(model.packed for model in self.models),
                direct,
                analogues,
            ]
        )

    def first_memory(self) -> Memory:
        """That of a stream which has seen nothing."""
        filters = np.concatenate([model.first_memory() for model in self.models])
        gauge = self.gauge.first_memory()
        between = np.zeros(memory_size(self.packed) - len(filters) - len(gauge))
        return np.concatenate([filters, between, gauge])

    def summary(self) -> dict[str, Any]:
        """For people and programs to read."""
        last = self.models[-1].emission
        leader = "dynamics" if self.dynamics_leads else "regime"
        return {
            "version": self.stored.version,
            "family": self.regime.emission.kind.family,
            "kind": self.gauge.kind,
            "error_codes": list(self.gauge.codes),
            "states": self.regime.describe(),
            "transition": self.regime.mean_transition.tolist(),
            "forecasts_from": leader if self.analogues is None else "analogues",
            "interval": last.step_seconds,
            "seasons": list(last.season_lengths),
        }


def _gauge_from(fields: Any) -> Gauge:
    try:
        return msgspec.convert(fields, Gauge)
    except msgspec.ValidationError as error:
        raise ValueError(f"gauge: {error}") from None
