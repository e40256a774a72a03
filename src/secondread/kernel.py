"""How every Numba kernel is compiled: once per machine, and free to run in threads."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    return cast(F, numba.njit(**_OPTIONS)(function))


def fast_kernel(function: F) -> F:
    """A kernel whose sums may be reordered and fused, so that they run in vector registers."""
    return cast(F, numba.njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, **_OPTIONS)(function))


class Registers(numba.types.Type):
    """Values that a kernel holds in vector registers, laid out as an LLVM type says."""

    def __init__(self, layout: ir.Type) -> None:
        self.layout = layout
        super().__init__(f"Registers({layout})")


register_model(Registers)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.layout))


def address(context: Any, builder: Any, kind: Any, array: Any, place: Any, of: ir.Type, step: int = 0) -> Any:
    """For an intrinsic: a pointer to `of`, `step` values past a flat place in a contiguous array."""
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [place])
    return builder.bitcast(builder.gep(start, [ir.IntType(32)(step)]), of.as_pointer())


def repeated(builder: Any, vector: ir.VectorType, value: Any) -> Any:
    """For an intrinsic: one value in every lane."""
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic
def add_outer(typing_context: Any, target: Any, start: Any, left: Any, right: Any) -> Any:
    """Adds the outer product of two float32 tuples to the flat array `target`, from `start` on.

    Numba vectorises loops but not short unrolled runs, so this says it as one vector operation.
    """
    size = len(left) * len(right)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, lane = ir.VectorType(ir.FloatType(), size), ir.IntType(32)
        factors = [ir.Constant(vector, None)] * 2
        for k in range(size):
            for side, place in enumerate(divmod(k, len(right))):
                value = builder.extract_value(arguments[2 + side], place)
                factors[side] = builder.insert_element(factors[side], value, lane(k))
        total = address(context, builder, target, arguments[0], arguments[1], vector)
        builder.store(builder.fadd(builder.load(total, align=4), builder.fmul(*factors)), total, align=4)

    return numba.void(target, start, left, right), emit


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    """The number of ones in a 64-bit word, as one instruction."""
    return numba.int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The place of the lowest one in a 64-bit word that is not 0, as one instruction."""
    never_zero = ir.Constant(ir.IntType(1), 1)
    return numba.uint64(word), lambda context, builder, signature, arguments: builder.cttz(arguments[0], never_zero)
