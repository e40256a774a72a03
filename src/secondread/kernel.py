"""How every Numba kernel is compiled: once per machine, and free to run in threads."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    return cast(F, numba.njit(**_OPTIONS)(function))


def fast_kernel(function: F) -> F:
    """A kernel whose sums may be reordered and fused, so that they run in vector registers."""
    return cast(F, numba.njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, **_OPTIONS)(function))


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
        data = context.make_array(target)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), builder.fmul(*factors)), address, align=4)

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
