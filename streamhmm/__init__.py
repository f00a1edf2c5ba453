"""Hidden-state estimates, forecasts and alerts for live feeds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamhmm.api.predictor import Predictor
    from streamhmm.hmm.learning.data import Priors
    from streamhmm.hmm.learning.fit import fit
    from streamhmm.hmm.model import HMM

__all__ = ["HMM", "Fit", "Predictor", "Priors", "fit"]
_HOMES = {
    "HMM": "hmm.model",
    "Fit": "hmm.learning.fit",
    "fit": "hmm.learning.fit",
    "Priors": "hmm.learning.data",
    "Predictor": "api.predictor",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `streamhmm --help` does not wait for numba.
    if name in _HOMES:
        return getattr(import_module(f"streamhmm.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'streamhmm' has no attribute {name!r}")
