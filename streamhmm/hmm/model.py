"""A hidden Markov model: its file format and every question it can answer."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import yaml
from numpy.typing import ArrayLike
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from streamhmm.base.documents import Section, parse, read_document
from streamhmm.hmm.arrays import Distributions, Names, check_shape, normalised
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.categorical import Categorical
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.emissions.families import emission_from
from streamhmm.hmm.inference import viterbi
from streamhmm.hmm.inference.backward import forward_backward
from streamhmm.hmm.inference.by_phase import phase_transitions
from streamhmm.hmm.inference.forecast import Forecast
from streamhmm.hmm.inference.forward import forward
from streamhmm.hmm.inference.online import OnlineFilter
from streamhmm.hmm.inference.sampling import simulate
from streamhmm.hmm.kernels import layout
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.series import Links, Series
from streamhmm.hmm.stays import FOREVER, MOST_PHASES, Stay, packed_stays

FORMAT = 1
MAX_STATES = 1024


class HMM(Section):
    """States, the transitions between them, and how each produces observations.

    In every method `x` is a list, an array or a data frame column, with None or NaN for a missing
    reading. `lengths` cuts it into several sequences. `times` matters only to a regression
    emission's seasons, which follow the wall clock of the times' own zone.
    """

    format: int = FORMAT
    states: Annotated[Names, Field(min_length=1, max_length=MAX_STATES)]
    prior: Distributions | None = None  # the belief one step before the first observation
    initial: Distributions | None = None  # the distribution at the first observation
    transition: Distributions  # row = from, column = to
    stays: list[Stay | None] | None = None  # for each state; None for a memoryless one
    ordered: bool | None = None  # a reading beyond the first or last state's level is that state's
    emission: SerializeAsAny[Emission]

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this streamhmm reads format {FORMAT}, not {version}")
        return version

    @field_validator("emission", mode="before")
    @classmethod
    def _by_family(cls, given: Any) -> Emission:
        return emission_from(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        k = len(self.states)
        check_shape("transition", self.transition, (k, k), "a row and a column per state")
        if self.prior is not None and self.initial is not None:
            raise ValueError("give `prior` or `initial`, not both")
        for name, start in (("prior", self.prior), ("initial", self.initial)):
            if start is not None:
                check_shape(name, start, (k,), "one per state")
        for name, array in self.emission.state_fields.items():
            check_shape(f"emission.{name}", array, (k, *array.shape[1:]), f"there are {k} states")
        if self.stays is not None:
            self._check_stays(self.stays)
        by_level = not (
            self.emission.remembers or self.emission.symbol_names or self.emission.feature_names
        )
        if self.ordered and not (by_level and (np.diff(self.emission.levels()) >= 0).all()):
            raise ValueError(
                "an `ordered` model has single numbers, and its states' levels must rise"
            )
        return self

    def _check_stays(self, stays: list[Stay | None]) -> None:
        if len(stays) != len(self.states):
            raise ValueError(
                f"stays needs {len(self.states)} entries, with null for a memoryless state"
            )
        if len(stays) * self.phases > MOST_PHASES:
            raise ValueError(
                f"stays may have {MOST_PHASES // len(stays)} phases at most; use `stride`"
            )
        for name, stay, staying in zip(self.states, stays, np.diag(self.transition), strict=True):
            if stay and staying == 1:
                raise ValueError(
                    f"{name!r} has a stay, so its transitions must say where it goes next"
                )

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        if isinstance(document, dict) and "predictor" in document:
            raise ValueError(
                "this is a stream's whole predictor, not one HMM: use streamhmm.Predictor.load, "
                "or export with --regime or --dynamics"
            )
        return parse(cls, document)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a YAML or JSON model file."""
        try:
            return cls.from_dict(read_document(Path(path)))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def to_yaml(self) -> str:
        style: dict[str, Any] = {"default_flow_style": None, "allow_unicode": True, "width": 100}
        return str(yaml.safe_dump(self.to_dict(), sort_keys=False, **style))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON if the name ends in .json, and YAML otherwise."""
        is_json = Path(path).suffix.lower() == ".json"
        text = json.dumps(self.to_dict(), ensure_ascii=False) + "\n" if is_json else self.to_yaml()
        Path(path).write_text(text, encoding="utf-8")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HMM) and self.to_dict() == other.to_dict()

    def filter(
        self, x: Any, lengths: ArrayLike | None = None, *, times: ArrayLike | None = None
    ) -> Floats:
        """p(state at t | observations up to t), with a row for each step."""
        rows, links = self._rows(x, lengths, times)
        filtered = np.empty((len(rows), len(self.states) * self.phases))
        forward(self.by_phase, rows, links, filtered)
        return self.by_state(filtered)

    def smooth(
        self, x: Any, lengths: ArrayLike | None = None, *, times: ArrayLike | None = None
    ) -> Floats:
        """p(state at t | the whole sequence), with a row for each step."""
        return self.by_state(
            forward_backward(self.by_phase, *self._rows(x, lengths, times)).smoothed
        )

    def decode(
        self, x: Any, lengths: ArrayLike | None = None, *, times: ArrayLike | None = None
    ) -> Ints:
        """The most likely path, as positions in `states`."""
        return self._states_of(viterbi.best_path(self.by_phase, *self._rows(x, lengths, times)))

    def log_likelihood(
        self, x: Any, lengths: ArrayLike | None = None, *, times: ArrayLike | None = None
    ) -> float:
        """log p(x); -inf if any observation is impossible."""
        return forward(self.by_phase, *self._rows(x, lengths, times)).log

    def path_log_probability(
        self,
        x: Any,
        states: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> float:
        """log p(x, states), with the states given by position or by name."""
        rows, links = self._rows(x, lengths, times)
        known = {key: k for k, name in enumerate(self.states) for key in (k, name)}
        path = np.array([known.get(state, -1) for state in np.ravel(states).tolist()], dtype=int)
        if len(path) != len(rows) or (path < 0).any():
            raise ValueError(f"states must name one of {', '.join(self.states)} for each step")
        # The path's own probability is the likelihood under a model that shows its states.
        shown = Categorical.model_construct(
            symbols=self.states, probabilities=np.eye(len(self.states))
        )
        chain = self.changed(emission=shown, ordered=None).by_phase
        return forward(chain, path[:, None] * 1.0, links).log + viterbi.log_likelihood_on(
            path, self.packed, rows
        )

    def forecast(
        self, x: Any = (), steps: int = 1, *, times: ArrayLike | None = None, seed: int = 0
    ) -> Forecast:
        """What follows the sequence `x`."""
        live = self.online()
        live.follow(Series.of(self.emission.encode(x), times=times))
        return live.forecast(steps, seed)

    def sample(self, n: int, seed: int | None = None) -> tuple[Any, Ints]:
        """Simulate `n` observations and their states."""
        if n < 0:
            raise ValueError("the number of observations cannot be negative")
        memory = self.first_memory()
        layout.filter_memory(self.packed, memory).past[:] = self.emission.first_past()
        values, states = simulate(self.packed, memory, 1, n, np.random.default_rng(seed))
        inputs = np.zeros((n, len(self.emission.input_names)))
        return self.emission.decode(np.hstack([values[0], inputs])), states[0]

    def describe(self) -> list[dict[str, Any]]:
        """Each state's name, long-run share, usual duration in steps, level and spread."""
        with np.errstate(divide="ignore"):
            durations = 1 / (1 - np.diag(self.mean_transition))
        rows = zip(self.states, self.stationary.tolist(), durations.tolist(), strict=True)
        return [
            {"name": name, "share": share, "duration": duration, **self.emission.describe(k)}
            for k, (name, share, duration) in enumerate(rows)
        ]

    def online(self) -> OnlineFilter:
        """A filter that takes one observation at a time."""
        return OnlineFilter(self)

    @cached_property
    def stationary(self) -> Floats:
        """The long-run share of each state; from an even start, if that makes a difference."""
        # Standing still half the time leaves the shares alone, and makes a cycle converge.
        power = (self.mean_transition + np.eye(len(self.states))) / 2
        for _ in range(64):
            power = normalised(power @ power)
        return normalised(power.sum(axis=0))

    @cached_property
    def first_distribution(self) -> Floats:
        """The distribution of the state at the first observation."""
        if self.prior is not None:
            return self.prior @ self.mean_transition
        return self.stationary if self.initial is None else self.initial

    @cached_property
    def packed(self) -> layout.Packed:
        stays = packed_stays(self._all_stays) if self.stays else ()
        chain = self._edges(1) | {"phases": self.phases if self.stays else 0}
        return self.emission.pack(self.first_distribution, self.mean_transition, stays, **chain)

    @property
    def phases(self) -> int:
        """Of each state's stay."""
        return max((len(stay.leaving) for stay in self.stays or () if stay), default=1)

    @cached_property
    def mean_transition(self) -> Floats:
        """That of a memoryless model whose stays are as long on average."""
        if not self.stays:
            return self.transition
        leaving = 1 / np.array([min(stay.mean, FOREVER) for stay in self._all_stays])
        moves = self.transition - np.diag(np.diag(self.transition))
        leaving *= moves.any(axis=1)
        return np.asarray(
            np.diag(1 - leaving)
            + moves / (moves.sum(axis=1, keepdims=True) + TINY) * leaving[:, None]
        )

    @cached_property
    def by_phase(self) -> layout.Packed:
        """The same as a memoryless model with a state for each phase, for whole sequences."""
        if not self.stays:
            return self.packed
        states = np.arange(len(self.states))
        initial = np.kron(self.first_distribution, np.arange(self.phases) == 0)
        emission = self.emission.reordered(states.repeat(self.phases))
        return emission.pack(initial, phase_transitions(self.packed), **self._edges(self.phases))

    def by_state(self, by_phase: Floats) -> Floats:
        """With the last axis summed over each state's phases."""
        if not self.stays:
            return by_phase
        return np.asarray(
            by_phase.reshape(*by_phase.shape[:-1], len(self.states), self.phases).sum(axis=-1)
        )

    def first_memory(self) -> layout.Memory:
        """That of a stream that has seen nothing."""
        belief = self.first_distribution if self.prior is None else self.prior
        header = layout.header_of(self.packed)
        return layout.new_memory(belief, header.past_size + header.states * header.phases)

    def changed(self, **fields: Any) -> Self:
        """A copy with other values, unchecked. Unlike `model_copy`, it forgets what was cached."""
        return self.model_construct(**{n: getattr(self, n) for n in HMM.model_fields} | fields)

    def named(self) -> Self:
        """With its states put in order and named, so that fitting twice gives the same names."""
        model = self.reordered(np.argsort(self.emission.levels(), kind="stable"))
        numbered = tuple(f"state {k + 1}" for k in range(len(self.states)))
        return model.changed(states=model.emission.state_names() or numbered)

    def reordered(self, order: Ints) -> Self:
        """The same model with the states' parameters, but not their names, in another order."""
        return self.changed(
            prior=None if self.prior is None else self.prior[order],
            initial=None if self.initial is None else self.initial[order],
            transition=self.transition[np.ix_(order, order)],
            stays=self.stays and [self.stays[k] for k in order],
            emission=self.emission.reordered(order),
        )

    @cached_property
    def _all_stays(self) -> list[Stay]:
        memoryless = [
            Stay.model_construct(leaving=np.array([1 - p])) for p in np.diag(self.transition)
        ]
        return [stay or own for stay, own in zip(self.stays or memoryless, memoryless, strict=True)]

    def _edges(self, copies: int) -> dict[str, Any]:
        if not self.ordered:
            return {}
        ends = 0, len(self.states) - 1
        spreads = [self.emission.describe(k)["spread"] + TINY for k in ends]
        return {
            "outermost": copies,
            "edges": self.emission.levels()[[*ends]],
            "edge_spreads": spreads,
        }

    def _states_of(self, phases: Ints) -> Ints:
        return phases // self.phases if self.stays else phases

    def _rows(
        self, x: Any, lengths: ArrayLike | None, times: ArrayLike | None
    ) -> tuple[Floats, Links]:
        series = x if isinstance(x, Series) else Series.of(self.emission.encode(x), lengths, times)
        return self.emission.prepare(series), series.links
