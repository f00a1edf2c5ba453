"""The observations that a refit learns from, and what a model of them has to cover."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import EXCLUDED, FAULT, SYMBOL_FLOOR, Past, reading_of
from streamhmm.engine.learning import candidates
from streamhmm.engine.learning.gauge_fit import fit_gauge
from streamhmm.engine.learning.timeline import as_series, at_every_step, gauged, within_range
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.step.gauge import PLAIN, Gauge
from streamhmm.hmm.emissions.categorical import spell
from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.emissions.poisson import LARGEST_MEAN
from streamhmm.hmm.emissions.seasons import sampling_interval
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.series import Series

MOST_SYMBOLS = 256  # in a learned model; rarer ones are reported as impossible
FEWEST_READINGS = 10  # of a vector's feature, below which its spread would be a wild guess
NEWEST = 20  # readings that tell whether a stream is now one of words
WORDY = 0.2  # the share of them that must be
FEW_NUMBERS = 8  # among words, that many different numbers are symbols like any other


@dataclass(frozen=True)
class Window:
    feed: Feed
    pasts: list[Past]  # of each stream, in time order and as the models see them
    symbols: tuple[str, ...]  # none for numbers
    unseen: tuple[int, ...]  # a vector's features that have too few readings to model
    gauge: Gauge

    @classmethod
    def of(
        cls,
        feed: Feed,
        pasts: list[Past],
        current: Predictor | None,
        spellings: Mapping[float, str],
    ) -> Self:
        pasts = [
            at_every_step(feed, within_range(feed, past).without(EXCLUDED | FAULT))
            for past in pasts
        ]
        known = current.regime.emission.symbol_names if current else ()
        readings = [past.values[:, 0][~np.isnan(past.values[:, 0])] for past in pasts]
        symbolic = _is_symbolic(readings, bool(known)) if feed.symbolic is None else feed.symbolic
        gauge = PLAIN
        if not (symbolic or feed.features):
            gauge = fit_gauge(feed, pasts, current.gauge if current else PLAIN)
        pasts = [_possible(feed, gauged(past, gauge)) for past in pasts]
        if gauge.form != "level":
            feed, pasts = _as_levels(feed, pasts)
        symbols = _symbols(feed, np.concatenate(readings), known, spellings) if symbolic else ()
        counts = np.sum([(p.values[:, : feed.dimensions] < SYMBOL_FLOOR).sum(0) for p in pasts], 0)
        unseen = np.flatnonzero(counts < min(FEWEST_READINGS, counts.max()))
        return cls(feed, pasts, symbols, tuple(unseen.tolist()), gauge)

    def suits(self, predictor: Predictor) -> bool:
        """Not after a turn from numbers to words or back, or its features or units change."""
        symbolic = bool(predictor.regime.emission.symbol_names)
        is_alike = predictor.unseen == self.unseen and predictor.gauge.units == self.gauge.units
        return symbolic == bool(self.symbols) and is_alike

    @cached_property
    def training(self) -> Training:
        return self.training_on(self.pasts, may_be_counts=self.gauge.kind != "angle")

    def training_on(self, pasts: list[Past], may_be_counts: bool) -> Training:
        """Raises ValueError if they hold too little to learn from."""
        feed = self.feed
        series, _ = as_series(feed, pasts, self.symbols, self.unseen, bounded=True)
        features = feed.features_but(self.unseen)
        training = Training(
            series,
            candidates.GIVEN_PRIORS if feed.model else candidates.REGIME_PRIORS,
            features,
            feed.model_inputs,
            self.symbols,
            _periods(feed, series),
            # Until its covariances have enough rows behind them, a vector has none.
            diagonal=len(series) < 30 * len(features),
            may_be_counts=may_be_counts,
        )
        training.check()
        return training.without_glitches()


def _as_levels(feed: Feed, pasts: list[Past]) -> tuple[Feed, list[Past]]:
    """Without the `kind` and `range`, which have been applied and are not of what is left."""
    sent = tuple(end if isinstance(end, str) else None for end in feed.settings.range)
    settings = feed.settings.model_copy(update={"kind": None, "range": sent})
    for past in pasts:
        past.values[:, len(feed.modelled) :] = np.nan
    return replace(feed, settings=settings), pasts


def _possible(feed: Feed, past: Past) -> Past:
    """With readings missing where the family that was chosen for the feed rules them out."""
    if not (feed.family and family_named(feed.family).counts_only):
        return past
    values = past.values.copy()
    x = values[:, 0]
    x[(x < 0) | (x != np.floor(x)) | (x >= LARGEST_MEAN)] = np.nan
    if np.isnan(x).all() and not np.isnan(past.values[:, 0]).all():
        raise ValueError(f"none of the readings is a count, which the {feed.family} family needs")
    return replace(past, values=values)


def _is_symbolic(readings: list[Floats], was: bool) -> bool:
    newest = np.concatenate([own[-NEWEST:] for own in readings])
    words = (newest >= SYMBOL_FLOOR).mean() if len(newest) else 0
    return bool(words > WORDY or (was and len(np.unique(newest)) < FEW_NUMBERS))


def _symbols(
    feed: Feed, readings: Floats, known: tuple[str, ...], spellings: Mapping[float, str]
) -> tuple[str, ...]:
    """The known symbols and then new ones, commonest first. If there are too many, the rare go."""
    keys, counts = np.unique(readings, return_counts=True)
    seen = keys[np.argsort(-counts, kind="stable")].tolist()
    named = {reading_of(symbol): symbol for symbol in known}
    by_claim = list(dict.fromkeys([*feed.spellings, *seen, *named]))
    kept = set(by_claim[: max(MOST_SYMBOLS, len(feed.spellings))])
    order = dict.fromkeys([*named, *seen])
    return tuple(named.get(key) or spellings.get(key) or spell(key) for key in order if key in kept)


def _periods(feed: Feed, series: Series) -> tuple[float, ...] | None:
    """The seasons that were asked for, in steps."""
    if (lengths := feed.settings.learn.seasons) is None:
        return None
    interval = sampling_interval(series) or np.inf
    steps = [n.total_seconds() / interval if isinstance(n, timedelta) else n for n in lengths]
    return tuple(float(n) for n in steps if n >= 2)
