"""Kernels compiled for one number of states, whose loops then unroll and stay in registers.

Such a kernel takes a `Size`. A tuple's length is part of its type, so numba compiles the kernel
once for each, with the length as a constant. The empty tuple means "look it up at run time".
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from streamhmm.hmm.compiled import Floats, inlined

Size = tuple[int, ...]
WORTH_COMPILING = 20_000  # rows; for fewer, the general kernel is done in milliseconds
MOST_UNROLLED = 64


def size_for(states: int, rows: int) -> Size:
    return (0,) * states if rows >= WORTH_COMPILING and states <= MOST_UNROLLED else ()


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array, step = context.make_array(kind)(context, builder), context.get_constant(types.intp, 8)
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


def _by_columns(width: int, best_only: bool) -> Any:
    """`out[j : j + width]` of a vector times a flat square matrix, as vector instructions.

    With `best_only` it adds where it would multiply, and takes the maximum for the sum. The
    compiler does not vectorise these loops once it has unrolled them.
    """
    lanes, index = ir.VectorType(ir.DoubleType(), width), ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = zip(signature.args[:3], arguments, strict=False)
        vector, matrix, out = (context.make_array(kind)(context, builder, a) for kind, a in given)

        def at(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), lanes.as_pointer())

        nothing, column, fused = -math.inf if best_only else -0.0, arguments[3], ["contract"]
        total = cgutils.alloca_once_value(builder, lanes([nothing] * width))
        with cgutils.for_range(builder, vector.nitems) as loop:
            entry = builder.load(builder.gep(vector.data, [loop.index]))
            first = builder.insert_element(lanes(None), entry, index(0))
            weight = builder.shuffle_vector(first, first, ir.VectorType(index, width)(None))
            offset = builder.add(builder.mul(loop.index, vector.nitems), column)
            row, before = builder.load(at(matrix, offset), align=8), builder.load(total)
            if best_only:
                term = builder.fadd(weight, row)
                after = builder.select(builder.fcmp_ordered(">", term, before), term, before)
            else:
                after = builder.fadd(builder.fmul(weight, row, flags=fused), before, flags=fused)
            builder.store(after, total)
        builder.store(builder.load(total), at(out, column), align=8)

    def typed(_: Any, vector: Any, matrix: Any, out: Any, j: Any) -> Any:
        return types.void(vector, matrix, out, types.intp), generate

    return intrinsic(typed)


def product(best_only: bool) -> Callable[[Floats, Floats, Floats], None]:
    """A kernel for a vector times a matrix: sums of products, or else maxima of sums."""
    by_64, by_16, by_4 = (_by_columns(width, best_only) for width in (64, 16, 4))

    @inlined
    def multiply(vector: Floats, matrix: Floats, out: Floats) -> None:
        n = len(vector)
        for j in range(n // 64):
            by_64(vector, matrix, out, 64 * j)
        for j in range(n % 64 // 16):
            by_16(vector, matrix, out, n // 64 * 64 + 16 * j)
        for j in range(n % 16 // 4):
            by_4(vector, matrix, out, n // 16 * 16 + 4 * j)
        for rest in range(n % 4):
            j = n // 4 * 4 + rest
            total = vector[0] + matrix[j] if best_only else vector[0] * matrix[j]
            for i in range(n - 1):
                weight, entry = vector[i + 1], matrix[(i + 1) * n + j]
                if best_only:
                    total = weight + entry if weight + entry > total else total
                else:
                    total += weight * entry
            out[j] = total

    return multiply


# An array on the caller's stack, which the compiler knows to overlap nothing. Not in a loop.
scratch: Callable[[int], Floats] = intrinsic(_scratch)
# `row.reshape(-1, 1)`, without the call into numba's runtime.
as_column: Callable[[Floats], Floats] = intrinsic(_as_column)
