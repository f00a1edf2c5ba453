"""Arrays that a kernel can have without allocating, and without numba's runtime."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from streamhmm.hmm.kernels.compiling import Floats


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    step = context.get_constant(types.intp, getattr(kind.dtype, "size", 8))
    data = builder.bitcast(data, array.data.type)
    strides = [step] * len(shape)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=step, meminfo=None)
    return array._getvalue()


def _scratch(_: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.alloca(context.get_value_type(types.float64), size=arguments[0])
        return _view(context, builder, signature.return_type, data, [arguments[0]])

    return types.float64[::1](types.intp), generate


def _as_column(_: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = context.make_array(row)(context, builder, arguments[0])
        shape = [given.nitems, context.get_constant(types.intp, 1)]
        return _view(context, builder, signature.return_type, given.data, shape)

    return types.float64[:, ::1](row), generate


def records(cells: Floats, dtype: np.dtype[Any]) -> Any:
    """As many whole records as lie over the start of some floats. A kernel can call it too."""
    size = dtype.itemsize // 8
    return cells[: len(cells) // size * size].view(dtype)


def _records_type(_: Any) -> Any:
    return lambda cells, dtype: types.Array(dtype.dtype, 1, "C") if cells.layout == "C" else None


def _records(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """numba's own `view` would add seconds to the first start."""
    given = context.make_array(signature.args[0])(context, builder, arguments[0])
    count = builder.sdiv(given.nitems, given.nitems.type(signature.return_type.dtype.size // 8))
    return _view(context, builder, signature.return_type, given.data, [count])


type_callable(records)(_records_type)
lower_builtin(records, types.Array, types.DType)(_records)

# An array on the caller's stack, which the compiler knows to overlap nothing. Not in a loop.
scratch: Callable[[int], Floats] = intrinsic(_scratch)
# `row.reshape(-1, 1)`, without the call into numba's runtime.
as_column: Callable[[Floats], Floats] = intrinsic(_as_column)
