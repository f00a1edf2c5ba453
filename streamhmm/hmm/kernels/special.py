"""scipy's special functions, callable from kernels that are cached on disk."""

from collections.abc import Callable

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address


def _linked(name: str, arguments: int) -> Callable[..., float]:
    """Link by symbol, as an address would not survive in the cache. Pass 0 as a last argument."""
    symbol = f"streamhmm_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.special.cython_special", name))
    signature = types.float64(*[types.float64] * arguments, types.intc)
    function: Callable[..., float] = types.ExternalFunction(symbol, signature)
    return function


betainc = _linked("__pyx_fuse_0betainc", 3)
chdtrc = _linked("chdtrc", 2)
gammainc = _linked("gammainc", 2)
gammaincc = _linked("gammaincc", 2)
ndtri = _linked("ndtri", 1)
stdtr = _linked("__pyx_fuse_0stdtr", 2)
