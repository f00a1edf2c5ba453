"""How this project compiles and caches its numba kernels."""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])

# No blanket fast-math: NaN and -inf carry meaning here.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**_OPTIONS, no_cfunc_wrapper=True, _nrt=False)(function)
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_directory(function.__module__.split(".")[1]))
    try:
        compiled.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_choice
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call.

    It cannot allocate, and in return its array views cost no reference counting.
    """
    return _without_wrappers(function, allocates=False)


def inlined(function: Function) -> Function:
    """Like `inner`, but merged into its caller before either is optimised, so that a loop whose
    length is known there can unroll into registers.

    It also suits a large function with one caller, which would otherwise be optimised twice,
    and it is the only way to return a slice, or a record in a tuple.
    """
    return _without_wrappers(function, allocates=False, inline="always")


def shared(function: Function) -> Function:
    """Like `inner`, and Python can call it too, as plain Python."""
    return cast(Function, register_jitable(**_OPTIONS, _nrt=False)(function))


def allocating(function: Function) -> Function:
    """Like `inner`, for the rare path that needs arrays of its own."""
    return _without_wrappers(function, allocates=True)


def _without_wrappers(function: Function, allocates: bool, **more: Any) -> Function:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    return cast(Function, numba.njit(**_OPTIONS | options | more)(function))


@functools.cache
def source_digest(layer: str) -> str:
    """Of every file that a layer's kernels can take code or constants from."""
    package = Path(__file__).parents[2]
    folders = sorted({"base", "hmm", layer})
    paths = [path for folder in folders for path in sorted((package / folder).rglob("*.py"))]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def _cache_directory(layer: str) -> Path:
    """A writable folder for one version of the source.

    numba's own cache needs a writable installation, and notices no change in a kernel's callees,
    in its constants, or in whether bounds are checked.
    """
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    return _cache_root() / f"{source_digest(layer)}{checked}"


@functools.cache
def _cache_root() -> Path:
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamhmm"))
    if os.access(next(p for p in (root, *root.parents) if p.exists()), os.W_OK):
        return root
    return Path(tempfile.mkdtemp(prefix="streamhmm-"))


@inlined
def copy(source: Floats, target: Floats) -> None:
    """`target[:n] = source`, without the overlap check and temporary that slicing compiles to."""
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def fetch(source: Floats, target: Floats) -> None:
    """`copy`, for when it is the target's length that the compiler knows."""
    for k in range(len(target)):
        target[k] = source[k]


@inlined
def argmax(values: Floats) -> int:
    """The first of the largest."""
    best = 0
    for k in range(len(values)):
        best = k if values[k] > values[best] else best
    return best
