"""States that each have several components, such as a start-up surge within `running`."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from streamhmm.hmm.arrays import Distributions, check_shape, normalised
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.emissions.gaussian import Gaussian
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.learning.data import Training

MOST_COMPONENTS = 1024
UNUSED = 1e-8  # expected observations; a component with fewer keeps its parameters


class Mixed(Emission):
    """Its kernels are its components', which `families.py` adds up by state."""

    per_state: ClassVar = ()

    family: Literal["mixture"] = "mixture"
    weights: Annotated[list[Distributions], Field(min_length=1)]  # of each state's components
    components: SerializeAsAny[Emission]  # the first state's, then the second's, and so on

    @field_validator("components", mode="before")
    @classmethod
    def _by_family(cls, given: Any) -> Emission:
        # The list of families imports this module.
        from streamhmm.hmm.emissions.families import emission_from

        emission = emission_from(given)
        if emission.symbol_names or emission.remembers or isinstance(emission, Mixed):
            raise ValueError(f"a mixture's components cannot be of the {emission.family} family")
        return emission

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.owners)
        if count > MOST_COMPONENTS or any(own.ndim > 1 for own in self.weights):
            raise ValueError(
                f"weights has a list for each state, and at most {MOST_COMPONENTS} in all"
            )
        for name, array in self.components.state_fields.items():
            check_shape(f"components.{name}", array, (count, *array.shape[1:]), "one per weight")
        return self

    @property
    def owners(self) -> Ints:
        """Each component's state."""
        return np.repeat(np.arange(len(self.weights)), [len(own) for own in self.weights])

    @classmethod
    def of(cls, components: Emission, owners: Ints, amounts: NDArray[np.number]) -> Self:
        """From components in the order of their states, weighed by any positive amounts."""
        weights = [normalised(amounts[owners == state]) for state in range(owners[-1] + 1)]
        return cls.model_construct(weights=weights, components=components)

    @classmethod
    def over(cls, emission: Emission) -> "Mixed":
        """Any emission as a mixture."""
        if isinstance(emission, Mixed):
            return emission
        states = len(emission.levels())
        return cls.of(emission, np.arange(states), np.ones(states))

    @classmethod
    def joined(cls, parts: Sequence["Mixed"]) -> Emission:
        """All their states, which must be of one family; as that family if none is mixed."""
        fields = [part.components.state_fields for part in parts]
        stacked = {name: np.concatenate([own[name] for own in fields]) for name in fields[0]}
        components = parts[0].components.model_copy(update=stacked)
        weights = [own for part in parts for own in part.weights]
        if all(len(own) == 1 for own in weights):
            return components
        return cls.model_construct(weights=weights, components=components)

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        """Two normal components for each state, one on each side of its mean."""
        means = Gaussian.estimate(training, posteriors).levels()
        above = training.values[:, :1] > means
        halves = (
            np.dstack([posteriors * ~above, posteriors * above]).reshape(len(above), -1) + 1e-12
        )
        owners = np.arange(len(means)).repeat(2)
        return cls.of(Gaussian.estimate(training, halves), owners, halves.sum(axis=0))

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        from streamhmm.hmm.inference.forward import likelihood_blocks

        owners, count = self.owners, len(self.owners)
        apart = self.components.pack(np.ones(count), np.eye(count))
        logs = np.hstack([block.copy() for _, block in likelihood_blocks(apart, rows)])
        logs = np.maximum(logs, -1e300) + np.log(np.concatenate(self.weights) + TINY)[:, None]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        shares = np.exp(logs - np.maximum.reduceat(logs, firsts)[owners])
        shares *= (posteriors.T / np.add.reduceat(shares, firsts))[owners]
        amounts = shares @ training.any_observed
        shares[amounts < UNUSED] = UNUSED
        components = self.components.maximise(training, rows, np.ascontiguousarray(shares.T))
        components = components.blended(self.components, (amounts < UNUSED).astype(float))
        return self.of(components, owners, amounts + training.priors.emissions + TINY)

    def parameters(self) -> list[Any]:
        return self.components.parameters()

    def mixing(self) -> list[Any]:
        mixed = len(self.owners) > len(self.weights)
        return [self.owners, *self.weights] if mixed else []

    def header(self) -> dict[str, float]:
        return self.components.header() | {"components": len(self.owners)}

    def levels(self) -> Floats:
        """Each state's heaviest component's."""
        levels, owners = self.components.levels(), self.owners
        return np.array([levels[owners == k][own.argmax()] for k, own in enumerate(self.weights)])

    def describe(self, state: int) -> dict[str, Any]:
        def table(key: str) -> Floats:
            numbers = [part[key] for part in parts]
            return np.array([list(n.values()) if isinstance(n, dict) else [n] for n in numbers])

        parts = [self.components.describe(c) for c in np.flatnonzero(self.owners == state).tolist()]
        level = self.weights[state] @ table("level")
        variance = self.weights[state] @ (table("spread") ** 2 + (table("level") - level) ** 2)
        return self._described_by(level, np.sqrt(variance))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.components.feature_names

    @property
    def state_fields(self) -> dict[str, Floats]:
        return {"weights": np.array([len(own) for own in self.weights])}

    @property
    def free_parameters(self) -> int:
        return self.components.free_parameters + len(self.owners) - len(self.weights)

    @property
    def kind(self) -> Emission:
        return self.components

    def decode(self, values: Floats) -> Any:
        return self.components.decode(values)

    def reordered(self, order: Ints) -> Self:
        owners = self.owners
        components = self.components.reordered(
            np.concatenate([np.flatnonzero(owners == k) for k in order])
        )
        return self.model_construct(weights=[self.weights[k] for k in order], components=components)

    def blended(self, other: Self, shares: Floats) -> Self:
        pairs = zip(self.weights, other.weights, shares, strict=True)
        return self.model_construct(
            weights=[(1 - share) * ours + share * theirs for ours, theirs, share in pairs],
            components=self.components.blended(other.components, shares[self.owners]),
        )
