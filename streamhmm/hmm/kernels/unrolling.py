"""Kernels compiled for one number of states, whose loops then unroll and stay in registers.

Such a kernel takes a `Size`. A tuple's length is part of its type, so numba compiles the kernel
once for each, with the length as a constant. The empty tuple means "look it up at run time".
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamhmm.hmm.kernels.compiling import Floats, inlined

Size = tuple[int, ...]
WORTH_COMPILING = 20_000  # rows; for fewer, the general kernel is done in milliseconds
MOST_UNROLLED = 64


def size_for(states: int, rows: int) -> Size:
    return (0,) * states if rows >= WORTH_COMPILING and states <= MOST_UNROLLED else ()


def _add_in_any_order(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return types.float64(types.float64, types.float64), generate


def _by_columns(width: int, ways: int, best_only: bool) -> Any:
    """`out[j : j + width]` of a vector times a flat square matrix, as vector instructions.

    With `best_only` it adds where it would multiply, and takes the maximum for the sum. The
    compiler does not vectorise these loops once it has unrolled them. The rows are dealt out to
    `ways` totals, so that each addition need not wait for the last.
    """
    lanes, index = ir.VectorType(ir.DoubleType(), width), ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = zip(signature.args[:3], arguments, strict=False)
        vector, matrix, out = (context.make_array(kind)(context, builder, a) for kind, a in given)

        def at(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), lanes.as_pointer())

        def join(total: Any, term: Any) -> Any:
            if best_only:
                return builder.select(builder.fcmp_ordered(">", term, total), term, total)
            return builder.fadd(term, total, flags=["contract"])

        def term(i: Any) -> Any:
            entry = builder.load(builder.gep(vector.data, [i]))
            first = builder.insert_element(lanes(None), entry, index(0))
            weight = builder.shuffle_vector(first, first, ir.VectorType(index, width)(None))
            row = builder.load(at(matrix, builder.add(builder.mul(i, n), column)), align=8)
            return (builder.fadd if best_only else builder.fmul)(weight, row, flags=["contract"])

        def take(i: Any, total: Any) -> None:
            builder.store(join(builder.load(total), term(i)), total)

        n, column = vector.nitems, arguments[3]
        totals = [cgutils.alloca_once_value(builder, term(n.type(way))) for way in range(ways)]
        with cgutils.for_range(builder, builder.udiv(n, n.type(ways)), start=n.type(1)) as loop:
            for way, total in enumerate(totals):
                take(builder.add(builder.mul(loop.index, n.type(ways)), n.type(way)), total)
        with cgutils.for_range(builder, n, start=builder.and_(n, n.type(-ways))) as loop:
            take(loop.index, totals[0])
        parts = [builder.load(total) for total in totals]
        while len(parts) > 1:
            parts = list(map(join, parts[::2], parts[1::2]))
        builder.store(parts[0], at(out, column), align=8)

    def typed(_: Any, vector: Any, matrix: Any, out: Any, j: Any) -> Any:
        return types.void(vector, matrix, out, types.intp), generate

    return intrinsic(typed)


def product(best_only: bool) -> Callable[[Floats, Floats, Floats], None]:
    """A kernel for a vector times a matrix: sums of products, or else maxima of sums."""
    shapes = (64, 1), (16, 4), (4, 2), (1, 1)
    by_64, by_16, by_4, by_1 = (_by_columns(width, ways, best_only) for width, ways in shapes)

    @inlined
    def multiply(vector: Floats, matrix: Floats, out: Floats) -> None:
        n = len(vector)
        for j in range(n // 64):
            by_64(vector, matrix, out, 64 * j)
        for j in range(n % 64 // 16):
            by_16(vector, matrix, out, n // 64 * 64 + 16 * j)
        for j in range(n % 16 // 4):
            by_4(vector, matrix, out, n // 16 * 16 + 4 * j)
        for j in range(n % 4):
            by_1(vector, matrix, out, n // 4 * 4 + j)

    return multiply


# `a + b`, which lets a loop that sums be vectorised.
add_in_any_order: Callable[[float, float], float] = intrinsic(_add_in_any_order)
