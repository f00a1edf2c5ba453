"""One refit: fit candidates on the earlier data, test them on the latest, then finish on all."""

from collections.abc import Mapping
from dataclasses import dataclass

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning import candidates
from streamhmm.engine.learning.analogue_fit import fit_analogues
from streamhmm.engine.learning.direct_fit import fit_direct
from streamhmm.engine.learning.holdout import Holdout
from streamhmm.engine.learning.routine import carried_on
from streamhmm.engine.learning.window import Window
from streamhmm.engine.predictor import Predictor
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM

LARGEST_HOLDOUT = 0.25  # of the window
CLEARLY_BETTER = 0.98  # in a near tie, the model whose states are shown does the forecasting
ENOUGH_TO_CHOOSE = 100  # held-out observations, on which two good models can be told apart
FAR_BETTER = 0.9  # which fewer will show
LATEST, POOR_COVERAGE = 40, 0.7  # of the 90% interval over that many; not by chance, at 4 sigma


@dataclass(frozen=True)
class Verdict:
    predictor: Predictor | None  # None if the current one stays
    note: str


@dataclass(frozen=True)
class _Contest:
    winner: HMM  # it has not seen the hold-out
    is_new: bool
    note: str


def refit(
    feed: Feed,
    pasts: list[Past],
    new_share: float,
    current: Predictor | None,
    spellings: Mapping[float, str],
    tainted: bool = False,
    is_routine: bool = False,
) -> Verdict:
    """`new_share` is the part of each past that came after the last refit.

    A `tainted` current model lends only the names of its states. A refit that `is_routine`
    looks for no other kind of model, unless the readings have changed.
    """
    window = Window.of(feed, pasts, current, spellings)
    if current and not window.suits(current):
        current = None
    old = current.regime if current else None
    if tainted or (current and current.gauge.codes != window.gauge.codes):  # it has learned those
        current = None
    if is_routine and current and (continued := carried_on(window, current, new_share)):
        return Verdict(_checked(continued), "continued from the running model")
    # The current model has seen none of the hold-out either, and the candidates get the rest.
    holdout = Holdout.of(
        window, min(new_share / 2, LARGEST_HOLDOUT) if current else LARGEST_HOLDOUT
    )
    earlier = holdout.training or window.training  # the readings may have only just begun

    candidate = candidates.regime_candidate(feed, earlier, old)
    # A new mode or symbol is news whether or not it helps the forecast.
    is_rival = old and (
        feed.features or (old.states, old.ordered) == (candidate.states, candidate.ordered)
    )
    regimes = _contest(holdout, old if is_rival and current else None, candidate)
    regime = (
        candidates.improved(feed, candidate, window.training) if regimes.is_new else regimes.winner
    )
    gauge = window.gauge
    is_new = regimes.is_new or bool(current and current.gauge != gauge)
    wants_dynamics = feed.learns_dynamics and not window.symbols
    if not wants_dynamics or candidate.emission.autoregressive:
        is_learned = bool(feed.exported or not feed.model)
        predictor = Predictor(regime, unseen=window.unseen, is_learned=is_learned, gauge=gauge)
        return Verdict(_checked(predictor) if is_new else None, regimes.note)

    contest = _contest(
        holdout, current.dynamics if current else None, candidates.dynamics_model(earlier)
    )
    dynamics = candidates.dynamics_model(window.training) if contest.is_new else contest.winner
    leads = _dynamics_leads(holdout, regimes.winner, contest.winner)
    direct = fit_direct(dynamics, window.training, feed.horizon) if leads else None
    analogues = _analogues(window, regime, dynamics if leads else regime)
    predictor = Predictor(regime, dynamics, leads, window.unseen, True, direct, analogues, gauge)
    # Those two have no contest of their own, and are the better for newer readings.
    is_fresher = direct is not None or analogues is not None
    changed = (
        is_new or contest.is_new or is_fresher or (current and leads != current.dynamics_leads)
    )
    note = f"regime: {regimes.note}; dynamics: {contest.note}"
    return Verdict(_checked(predictor) if changed else None, note)


def _contest(holdout: Holdout, current: HMM | None, candidate: HMM) -> _Contest:
    if current is None:
        return _Contest(candidate, True, "a first fit of its states")
    old, new = holdout.loss(current), holdout.loss(candidate)
    note = f"loss {new:.5g} against {old:.5g} on {sum(holdout.sizes)} unseen observations"
    return _Contest(candidate if new <= old else current, new <= old, note)


def _dynamics_leads(holdout: Holdout, regime: HMM, dynamics: HMM) -> bool:
    """By observations that neither model was fitted to, since levels can learn any past by heart.

    Where the hold-out is too short to tell, both are fitted again to half the window.
    """
    if regime.emission.remembers:
        return True  # bands are slow to change, on purpose, and know nothing of whole numbers
    if sum(holdout.sizes) < ENOUGH_TO_CHOOSE:
        if holdout.training and holdout.loss(dynamics) <= FAR_BETTER * holdout.loss(regime):
            return True
        holdout = Holdout.of(holdout.window, 0.5)
        if holdout.training:
            regime = candidates.regime_candidate(holdout.window.feed, holdout.training, None)
            dynamics = candidates.dynamics_model(holdout.training)
    if not holdout.training:
        return False
    if holdout.loss(dynamics) <= CLEARLY_BETTER * holdout.loss(regime):
        return True
    latest = holdout.last(LATEST)
    covered = latest.coverage(regime)
    return covered < POOR_COVERAGE and latest.coverage(dynamics) > covered


def _analogues(window: Window, regime: HMM, leader: HMM) -> Floats | None:
    """If they forecast clearly better, even though the leader has seen the hold-out."""
    if (analogues := fit_analogues(regime, window.training)) is None:
        return None
    holdout = Holdout.of(window, LARGEST_HOLDOUT)
    earlier = fit_analogues(regime, holdout.training) if holdout.training else None
    if earlier is None or holdout.loss(regime, earlier) > CLEARLY_BETTER * holdout.loss(leader):
        return None
    return analogues


def _checked(predictor: Predictor) -> Predictor:
    """Only a model that would load from a file may go live."""
    return Predictor.from_document(predictor.stored.document)
