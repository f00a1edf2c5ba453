"""A stream's model and track record, in a form for people and programs to read."""

from typing import Any

from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.state import State
from streamhmm.hmm.emissions.regression.emission import Regression


def model_summary(predictor: Predictor) -> dict[str, Any]:
    dynamics = predictor.models[-1].emission
    seasonal = dynamics if isinstance(dynamics, Regression) else None
    return {
        "version": predictor.stored.version,
        "family": predictor.regime.emission.family,
        "states": predictor.regime.describe(),
        "transition": predictor.regime.transition.tolist(),
        "forecasts_from": "dynamics" if predictor.dynamics_leads else "regime",
        "interval": (seasonal.interval or None) if seasonal else None,
        "seasons": list(seasonal.periods) if seasonal else [],
    }


def track_record(state: State, row: int) -> dict[str, Any]:
    """Skill is the share of the naive forecast's error that this stream's forecasts avoid."""
    stream = state.streams[row]
    scored, naive = int(stream["scored"]), float(stream["naive_error"])
    return {
        "scored": scored,
        "coverage": float(stream["coverage"]) if scored else None,
        "skill": 1 - float(stream["error"]) / naive if naive else None,
    }
