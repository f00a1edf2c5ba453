"""What every emission family provides."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from streamhmm.base.documents import Section
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.kernels.layout import HEADER, Belief, Packed, as_floats
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.series import Series, as_numbers

MAX_FEATURES = 256
LEVEL_NAMES = {
    1: ("normal",),
    2: ("low", "high"),
    3: ("low", "normal", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "normal", "high", "very high"),
}


class Emission(Section):
    """A family's parameters, as they stand in a model file.

    Beside its class, a family's file has two kernels, which `families.py` dispatches to:
    `log_likelihoods` of a block of rows, and, if it is numeric, `locate`, which gives each
    feature's distribution in each state given the features before it.
    """

    code: ClassVar[int]
    per_state: ClassVar[tuple[str, ...]]  # the fields that have a row for each state
    counts_only: ClassVar = False
    # Whether an observation depends on earlier ones too. The states are then not levels, which a
    # search could count or a restart could find, so there is a usual number of them.
    remembers: ClassVar = False
    usual_states: ClassVar[int | None] = None
    autoregressive: ClassVar = False  # it follows from the last one, and from any inputs

    family: str

    @classmethod
    @abstractmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        """First parameters, from each row's probability of each state."""

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        """The M step. `rows` is what `prepare` made of the training series."""
        return self.estimate(training, posteriors)

    def settled(self) -> Self:
        """The parameters to use once EM has ended."""
        return self

    @abstractmethod
    def parameters(self) -> list[Any]:
        """The arrays that this family's kernels read, in order."""

    @abstractmethod
    def header(self) -> dict[str, float]:
        """This family's entries in the header of a packed model."""

    @abstractmethod
    def levels(self) -> Floats:
        """A number for each state, by which fitted states are put in order."""

    @abstractmethod
    def describe(self, state: int) -> dict[str, Any]:
        """A state's `level` (its mean) and `spread` (its standard deviation)."""

    def state_names(self) -> tuple[str, ...] | None:
        """For states in rising order of `levels`; None if no words suit them."""
        count = len(self.levels())
        # One state of a vector can be high in one feature and low in another.
        return LEVEL_NAMES.get(count) if self.dimensions == 1 or count == 1 else None

    def keeping_zeros(self, written: Self) -> Self:
        """With whatever `written` rules out still ruled out."""
        return self

    def mixing(self) -> list[Any]:
        """See `Mixing`."""
        return []

    @property
    def kind(self) -> "Emission":
        """Its components, if it is a mixture; otherwise itself."""
        return self

    def first_past(self) -> Floats:
        """What it remembers when a simulation sets out."""
        return np.empty(0)

    @property
    def season_lengths(self) -> tuple[float, ...]:
        """In steps."""
        return ()

    @property
    def step_seconds(self) -> float | None:
        """The sampling interval, if it has learned one."""
        return self.header().get("step_seconds") or None

    def _described_by(self, level: Any, spread: Any) -> dict[str, Any]:
        def keyed(numbers: Any) -> Any:
            listed = np.ravel(numbers).tolist()
            return dict(zip(self.feature_names, listed, strict=False)) or listed[0]

        return {"level": None if level is None else keyed(level), "spread": keyed(spread)}

    @property
    def feature_names(self) -> tuple[str, ...]:
        """Empty for a scalar."""
        return tuple(getattr(self, "features", None) or ())

    @property
    def dimensions(self) -> int:
        """The numbers in an observation."""
        return len(self.feature_names) or 1

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(getattr(self, "inputs", None) or ())

    @property
    def column_names(self) -> tuple[str, ...]:
        return (self.feature_names or ("value",)) + self.input_names

    @property
    def symbol_names(self) -> tuple[str, ...]:
        return tuple(getattr(self, "symbols", ()))

    @property
    def state_fields(self) -> dict[str, Floats]:
        fields = {name: getattr(self, name) for name in self.per_state}
        return {name: array for name, array in fields.items() if array is not None}

    @property
    def free_parameters(self) -> int:
        return sum(array.size for array in self.state_fields.values())

    def encode(self, x: Any) -> Floats:
        """A user's observations as a table of floats."""
        columns = self.column_names
        values = as_numbers(x, columns)
        if values.shape[1] != len(columns):
            wanted = f"{len(columns)} numbers ({', '.join(columns)})" if columns[1:] else "a number"
            raise ValueError(f"this model takes {wanted} at each step, not {values.shape[1]}")
        return values

    def decode(self, values: Floats) -> Any:
        """The reverse of `encode`."""
        return values if values.shape[1] > 1 else values[:, 0]

    def prepare(self, series: Series) -> Floats:
        """The rows that the kernels read: observations, then anything derived from the past."""
        return series.values

    def reordered(self, order: Ints) -> Self:
        return self.model_copy(update={n: array[order] for n, array in self.state_fields.items()})

    def blended(self, other: Self, shares: Floats) -> Self:
        """Each state's parameters moved the given share of the way to `other`'s."""
        theirs = other.state_fields
        return self.model_copy(
            update={
                name: ((1 - shares) * ours.T + shares * theirs[name].T).T
                for name, ours in self.state_fields.items()
            }
        )

    def pack(
        self, initial: Belief, transition: Floats, stays: ArrayLike = (), **chain: Any
    ) -> Packed:
        """`chain` has further entries for the header."""
        columns = len(self.column_names)
        usual = {
            "states": len(initial),
            "components": len(initial),
            "family": self.kind.code,
            "features": self.dimensions,
            "columns": columns,
            "row_size": columns,
        }
        header = as_floats(HEADER, **usual | self.header() | chain)
        return np.concatenate(
            [header, initial, transition, *self.mixing(), stays, *self.parameters()], axis=None
        )
