"""Array fields of model files, and their checks."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator

from streamhmm.hmm.kernels.compiling import Floats

LARGEST = 1e100  # squares and products of anything up to this still fit in a float
MAX_NUMBERS = 5_000_000


def _array(given: Any) -> Floats:
    # Sized up first: YAML aliases let a short file describe an enormous array.
    size, first = 1, given
    for _ in range(4):
        if isinstance(first, list | tuple) and first:
            size, first = size * len(first), first[0]
    if size > MAX_NUMBERS or isinstance(first, list | tuple):
        raise ValueError("expected a list or table of numbers, of a reasonable size")
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("expected numbers, in rows of equal length") from None
    if array.ndim == 0 or array.size == 0:
        raise ValueError("expected a list of numbers")
    if not (np.abs(array) <= LARGEST).all():
        raise ValueError(f"every number must be finite and at most {LARGEST:g} in size")
    return array


def _positive(array: Floats) -> Floats:
    if (array < 1 / LARGEST).any():
        raise ValueError("every number must be above 0")
    return array


def _distributions(array: Floats) -> Floats:
    if (array < 0).any():
        raise ValueError("a probability cannot be negative")
    totals = array.sum(axis=-1, keepdims=True)
    # Three times 0.333 is meant to be 1.
    for row in np.flatnonzero(np.abs(totals - 1) > 0.002):
        which = f"row {row + 1} sums" if array.ndim > 1 else "the probabilities sum"
        raise ValueError(f"{which} to {totals.flat[row]:.6g}, not 1")
    # Rows that already sum to 1 are left alone, so that saving and loading changes nothing.
    return np.where(np.abs(totals - 1) > 1e-12, array / totals, array)


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f"{name!r} is listed twice")
        seen.add(name.casefold())
        name.encode()  # a lone surrogate could not be published
    return names


Numbers = Annotated[Floats, PlainValidator(_array), PlainSerializer(np.ndarray.tolist)]
Positives = Annotated[Numbers, AfterValidator(_positive)]
Distributions = Annotated[Numbers, AfterValidator(_distributions)]
Names = Annotated[tuple[str, ...], AfterValidator(_distinct), PlainSerializer(list)]


def check_shape(name: str, array: Floats, shape: tuple[int, ...], meaning: str) -> None:
    if array.shape != shape:
        found, wanted = (" × ".join(map(str, sizes)) for sizes in (array.shape, shape))
        raise ValueError(f"{name} has {found} numbers but needs {wanted}: {meaning}")


def normalised(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares
