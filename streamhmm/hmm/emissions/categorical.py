"""Symbols, such as `open` and `closed`."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from streamhmm.hmm.arrays import Distributions, Names, check_shape, normalised
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.kernels.compiling import Floats, inner, kernel
from streamhmm.hmm.kernels.layout import Belief, Packed, View, parameters_of
from streamhmm.hmm.learning.data import Training

CODE = 0
UNKNOWN = -1.0  # a symbol that the model does not list
MAX_SYMBOLS = 10_000


class Categorical(Emission):
    code: ClassVar = CODE
    per_state: ClassVar = ("probabilities",)

    family: Literal["categorical"] = "categorical"
    symbols: Names
    probabilities: Distributions

    @model_validator(mode="after")
    def _check(self) -> Self:
        shape = (len(self.probabilities), len(self.symbols))
        check_shape("probabilities", self.probabilities, shape, "one per state and symbol")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        counts = np.zeros((len(training.symbols), posteriors.shape[1]))
        _count(training.values, posteriors, counts)
        probabilities = normalised(counts.T + training.priors.emissions + 1e-300)
        return cls.model_construct(symbols=training.symbols, probabilities=probabilities)

    def parameters(self) -> list[Any]:
        with np.errstate(divide="ignore"):
            return [self.probabilities.T, np.log(self.probabilities.T)]

    def header(self) -> dict[str, float]:
        return {"symbols": len(self.symbols)}

    def describe(self, state: int) -> dict[str, Any]:
        """The level is its likeliest symbol."""
        shares = dict(zip(self.symbols, self.probabilities[state].tolist(), strict=True))
        return {
            "level": max(shares, key=shares.__getitem__),
            "spread": None,
            "probabilities": shares,
        }

    def levels(self) -> Floats:
        return self.probabilities @ np.arange(len(self.symbols), dtype=np.float64)

    def state_names(self) -> tuple[str, ...] | None:
        names = tuple(map(self._commonest, self.probabilities))
        return names if len(set(names)) == len(names) else None

    def _commonest(self, probabilities: Floats) -> str:
        """As many symbols as make up most of a state's readings."""
        order = np.argsort(-probabilities, kind="stable")
        enough = 1 + int(np.searchsorted(np.cumsum(probabilities[order]), 0.5, side="right"))
        return " or ".join(self.symbols[s] for s in order[: min(enough, 3)])

    @property
    def free_parameters(self) -> int:
        return self.probabilities.size - len(self.probabilities)

    def encode(self, x: Any) -> Floats:
        return encode_symbols(x, self.symbols)[0]

    def decode(self, values: Floats) -> Any:
        return np.array(self.symbols)[values[:, 0].astype(np.intp)]

    def keeping_zeros(self, written: Self) -> Self:
        probabilities = normalised(self.probabilities * (written.probabilities > 0))
        return self.model_copy(update={"probabilities": probabilities})

    def with_symbols(self, symbols: tuple[str, ...]) -> Self:
        """The same over another list of symbols; the new ones get a small probability."""
        known = dict(zip(self.symbols, self.probabilities.T, strict=True))
        unseen = np.full(len(self.probabilities), 1e-6)
        probabilities = normalised(np.column_stack([known.get(s, unseen) for s in symbols]))
        return self.model_copy(update={"symbols": symbols, "probabilities": probabilities})


def spell(symbol: object) -> str:
    """A symbol as text, so that 1, 1.0 and "1" are the same one."""
    if isinstance(symbol, bool | np.bool_):
        return str(symbol).lower()
    return str(int(symbol)) if isinstance(symbol, float) and symbol % 1 == 0 else str(symbol)


def encode_symbols(x: Any, symbols: Sequence[str] = ()) -> tuple[Floats, tuple[str, ...]]:
    """Each observation's position among the symbols, which are those in `x` if none are given.

    Letter case makes no difference. Where no symbol is itself a number, integers are positions.
    """
    given = np.asarray(x, dtype=None if hasattr(x, "dtype") or hasattr(x, "columns") else object)
    if given.ndim == 0 or given.size != len(given):
        raise ValueError("expected a sequence of symbols")
    seen: dict[Any, int] = {}
    whole = given.dtype.kind in "iu" and given.size
    if whole and given.min() >= 0 and (largest := int(given.max())) < MAX_SYMBOLS:
        index = given.ravel()
        occurring = range(largest + 1) if symbols else np.flatnonzero(np.bincount(index)).tolist()
        seen = {item: item for item in occurring}
    else:
        items = [item if item == item else None for item in given.ravel().tolist()]
        index = np.array([seen.setdefault(item, len(seen)) for item in items], dtype=np.intp)
    present = [item for item in seen if item is not None]
    if not symbols:
        ordered = sorted(present, key=lambda item: (isinstance(item, str), item))
        symbols = list({spell(item).casefold(): spell(item) for item in ordered}.values())
    positions = {symbol.casefold(): float(i) for i, symbol in enumerate(symbols)}
    by_position = not any(symbol.lstrip("-").isdigit() for symbol in symbols)
    table = np.full(max(seen.values(), default=0) + 1, np.nan)
    for item in present:
        is_position = by_position and type(item) is int and 0 <= item < len(symbols)
        table[seen[item]] = item if is_position else positions.get(spell(item).casefold(), UNKNOWN)
    return table.take(index, mode="wrap").reshape(-1, 1), tuple(symbols)


@kernel
def _count(values: Floats, posteriors: Floats, counts: Floats) -> None:
    for t in range(len(values)):
        if values[t, 0] >= 0:
            for k in range(posteriors.shape[1]):
                counts[np.uint64(values[t, 0]), k] += posteriors[t, k]


@inner
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    states, steps = header.components, columns.shape[1]
    logs = parameters[states * header.symbols :]
    for k in range(states):
        own = out[k * steps :]
        for t in range(steps):
            symbol = columns[0, t]
            listed = logs[np.uint64(symbol if symbol > 0 else 0) * np.uint64(states) + np.uint64(k)]
            own[t] = listed if symbol >= 0 else 0.0 if math.isnan(symbol) else -math.inf


@inner
def symbol_probability(model: Packed, weights: Belief, symbol: int) -> float:
    parameters = parameters_of(model).emission
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * parameters[symbol * len(weights) + k]
    return total
