"""Searching for the best model: over restarts, numbers of states and families."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamhmm.hmm.emissions.families import family_named
from streamhmm.hmm.inference.parallel import each
from streamhmm.hmm.learning.baum_welch import Fit, baum_welch
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.learning.initial import first_guess

MOST_CHOSEN_STATES = 5  # more are rarely told apart by eye; ask for them with `states`
TRIAL_ITERATIONS = 15  # enough to tell a promising start from a poor one
FEWEST_VISITS = 3  # expected readings, below which a state only stands for strays


@dataclass(frozen=True)
class Search:
    """EM from several first guesses, with whatever is not given chosen by BIC."""

    training: Training
    seed: int
    restarts: int
    max_iter: int
    tol: float
    progress: Callable[[], object] = lambda: None

    def best(self, family: str | None, states: int | None) -> Fit:
        """The best fit, choosing by BIC whatever is not given."""
        if family is None and states is None and self.training.are_counts:
            # Count the states with the most lenient family: too few would flatter it.
            lenient = self.best("negative_binomial", None)
            family = self.best_family(len(lenient.model.states))
            if family == "negative_binomial":
                return lenient
        family = family or self.best_family(states or 1)
        if states := states or family_named(family).usual_states:
            return self.restarted(family, states)
        best = self.restarted(family, 1)
        for count in range(2, MOST_CHOSEN_STATES + 1):
            fit = self.restarted(family, count)
            if self.bic(fit) < self.bic(best):
                best = fit
            elif count > len(best.model.states) + 1:
                break
        return best

    def families(self) -> tuple[str, ...]:
        """Those that suit the data."""
        if self.training.symbols:
            return ("categorical",)
        counts = self.training.are_counts
        return ("poisson", "negative_binomial", "gaussian") if counts else ("gaussian",)

    def best_family(self, states: int) -> str:
        families, quick = self.families(), replace(self, restarts=1, max_iter=TRIAL_ITERATIONS)
        if len(families) == 1:
            return families[0]
        return min(families, key=lambda family: self.bic(quick.restarted(family, states)))

    def restarted(self, family: str, states: int) -> Fit:
        """Try each first guess briefly, then carry on with the most promising."""

        def trial(attempt: int, iterations: int) -> Fit:
            rng = np.random.default_rng([self.seed, states, attempt])
            guess = first_guess(self.training, family_named(family), states, attempt, rng)
            return baum_welch(guess, self.training, iterations, self.tol, self.progress)

        if states == 1 or family_named(family).remembers or self.restarts == 1:
            return trial(0, self.max_iter)
        brief = min(TRIAL_ITERATIONS, self.max_iter)
        briefly = partial(trial, iterations=brief)
        trials = each(briefly, range(self.restarts), len(self.training.series))
        best = max(trials, key=lambda fit: fit.log_likelihood)
        if best.converged or brief == self.max_iter:
            return best
        rest = baum_welch(best.model, self.training, self.max_iter - brief, self.tol, self.progress)
        return replace(rest, history=best.history[:-1] + rest.history)

    def bic(self, fit: Fit) -> float:
        """The Bayesian information criterion; lower is better."""
        model, readings = fit.model, self.training.any_observed.sum()
        parameters = len(model.states) * (len(model.states) - 1) + model.emission.free_parameters
        if len(model.states) > 1 and model.stationary.min() * readings < FEWEST_VISITS:
            parameters += readings  # a state made for a stray reading or two
        return float(parameters * math.log(readings) - 2 * fit.log_likelihood)
