"""One refit: fit candidates on the earlier data, test them on the latest, then finish on all."""

from dataclasses import dataclass

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, Observations, reading_of
from streamhmm.engine.learning import candidates
from streamhmm.engine.learning.holdout import Trial
from streamhmm.engine.learning.timeline import as_series, at_every_step
from streamhmm.engine.predictor import Predictor
from streamhmm.hmm.emissions.categorical import spell
from streamhmm.hmm.model import HMM

MOST_SYMBOLS = 256  # in a learned model; rarer ones are reported as impossible
LONGEST_TEST = 1000
CLEARLY_BETTER = 0.98  # in a near tie, the model whose states are shown does the forecasting


@dataclass(frozen=True)
class Verdict:
    predictor: Predictor | None  # None if the current one stays
    note: str


def refit(
    feed: Feed,
    pasts: list[Observations],
    new_share: float,
    current: Predictor | None,
    spellings: dict[float, str],
) -> Verdict:
    """`new_share` is the part of each past that came after the last refit."""
    pasts = [at_every_step(feed, past) for past in pasts]
    symbols = _symbols(feed, pasts, current, spellings)
    if current and bool(symbols) != bool(current.regime.emission.symbol_names):
        current = None  # the stream has turned from numbers to words, or back
    whole = candidates.training_for(feed, as_series(feed, pasts, symbols)[0], symbols, True)
    # The current model has seen none of the test either, and the candidates get the newest half.
    share = min(new_share / 2, 0.25) if current else 0.25
    trial = Trial(feed, pasts, [min(int(np.ceil(share * len(p))), LONGEST_TEST) for p in pasts])
    try:
        earlier = candidates.training_for(
            feed, as_series(feed, trial.earlier, symbols)[0], symbols, whole.are_counts
        )
    except ValueError:  # the readings have only just begun, so there is nothing to test on
        earlier = whole

    old = current.regime if current else None
    if feed.model and old:
        candidate = candidates.improved(old, earlier)
    else:
        candidate = candidates.regime_candidate(feed, earlier, old)
    regime = _contest(trial, old, candidate)
    if regime.won:
        finished = candidates.improved(candidate, whole)
        regime.model = candidates.with_lasting_names(finished, old, whole, feed.model is not None)
    if (
        feed.model
        or symbols
        or not feed.settings.learn.dynamics
        or candidate.emission.family == "regression"
    ):
        return Verdict(_checked(Predictor(regime.model)) if regime.won else None, regime.note)

    dynamics = _contest(
        trial, current.dynamics if current else None, candidates.dynamics_model(earlier)
    )
    if dynamics.won:
        dynamics.model = candidates.dynamics_model(whole)
    leads = _dynamics_leads(trial, regime.model, dynamics.model)
    changed = regime.won or dynamics.won or (current and leads != current.dynamics_leads)
    predictor = _checked(Predictor(regime.model, dynamics.model, leads)) if changed else None
    return Verdict(predictor, f"regime: {regime.note}; dynamics: {dynamics.note}")


@dataclass
class _Contest:
    model: HMM
    won: bool  # by the candidate
    note: str


def _contest(trial: Trial, current: HMM | None, candidate: HMM) -> _Contest:
    if current is None:
        return _Contest(candidate, True, "first fit")
    old, new = trial.loss(current), trial.loss(candidate)
    note = f"loss {new:.5g} against {old:.5g} on {sum(trial.sizes)} unseen observations"
    return _Contest(candidate if new <= old else current, new <= old, note)


def _dynamics_leads(trial: Trial, regime: HMM, dynamics: HMM) -> bool:
    """By the long run, unless the regime model's intervals have lately stopped holding."""
    latest, longer = trial.last(40), trial.last(LONGEST_TEST)
    if longer.loss(dynamics) <= CLEARLY_BETTER * longer.loss(regime):
        return True
    return (covered := latest.coverage(regime)) < 0.7 and latest.coverage(dynamics) > covered


def _checked(predictor: Predictor) -> Predictor:
    """Only a model that would load from a file may go live."""
    return Predictor.from_document(predictor.stored.document)


def _symbols(
    feed: Feed, pasts: list[Observations], current: Predictor | None, spellings: dict[float, str]
) -> tuple[str, ...]:
    """The current model's symbols and then new ones, commonest first; none for numbers."""
    readings = [past.values[:, 0][~np.isnan(past.values[:, 0])] for past in pasts]
    symbolic = feed.symbolic
    if symbolic is None:
        latest = np.concatenate([own[-20:] for own in readings])
        was = bool(current and current.regime.emission.symbol_names)
        # A few numbers are symbols like any other, until the words stop and they keep changing.
        words = (latest >= SYMBOL_FLOOR).mean() if len(latest) else 0
        symbolic = words > 0.2 or (was and len(np.unique(latest)) < 8)
    if not symbolic:
        return ()
    known = current.regime.emission.symbol_names if current else ()
    keys, counts = np.unique(np.concatenate(readings), return_counts=True)
    listed = set(map(reading_of, known))
    new = [key for key in keys[np.argsort(-counts, kind="stable")].tolist() if key not in listed]
    return known + tuple(
        spellings.get(key) or spell(key) for key in new[: max(MOST_SYMBOLS - len(known), 0)]
    )
