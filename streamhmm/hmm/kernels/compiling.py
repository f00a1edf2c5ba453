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
    numba.config.CACHE_DIR = str(cache_directory(Path(function.__code__.co_filename).parent))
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

    It also suits a large function with one caller, which would otherwise be optimised twice.
    """
    return _without_wrappers(function, allocates=False, inline="always")


def allocating(function: Function) -> Function:
    """Like `inner`, for the rare path that needs arrays of its own."""
    return _without_wrappers(function, allocates=True)


def _without_wrappers(function: Function, allocates: bool, **more: Any) -> Function:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    return cast(Function, numba.njit(**_OPTIONS | options | more)(function))


@functools.cache
def cache_directory(package: Path) -> Path:
    """A writable folder named after the sources that a package's kernels are built from.

    numba's own cache misses a change in a kernel's callees, and needs a writable installation.
    """
    paths = sorted({*Path(__file__).parent.rglob("*.py"), *package.rglob("*.py")})
    sources = [path.read_bytes() for path in paths]
    marked = [
        text for text in sources if b"\n@in" in text or b"@kernel" in text or b"@allocating" in text
    ]
    return _cache_root() / hashlib.sha256(b"".join(marked)).hexdigest()[:16]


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
