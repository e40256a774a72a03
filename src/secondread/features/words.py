"""`Words`: sixteen 16-bit integers that a Numba kernel holds in one vector register.

Numba will not vectorise a loop that reads what it wrote a row earlier. These operations say so in LLVM's portable
vector types. Arrays are contiguous uint16, and places are flat.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from secondread.kernel import Registers, address, repeated

WIDTH = 16
_VECTOR = ir.VectorType(ir.IntType(16), WIDTH)
Words = Registers(_VECTOR)


@intrinsic
def load(typing_context: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, array, arguments[0], arguments[1], _VECTOR), align=2)

    return Words(array, numba.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, place: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address(context, builder, array, arguments[0], arguments[1], _VECTOR), align=2)

    return numba.void(array, numba.int64, Words), emit


@intrinsic
def full(typing_context: Any, value: Any) -> Any:
    return Words(numba.uint16), lambda context, builder, signature, arguments: repeated(builder, _VECTOR, arguments[0])


@intrinsic
def marked(typing_context: Any, words: Any) -> Any:
    """A bit for each word that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("!=", arguments[0], _VECTOR(None)), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return numba.uint64(Words), emit


def _of_two(operation: Callable[..., Any]) -> Any:
    def typed(typing_context: Any, a: Any, b: Any) -> Any:
        return Words(Words, Words), lambda context, builder, signature, arguments: operation(builder, *arguments)

    return intrinsic(typed)


add, subtract = _of_two(ir.IRBuilder.add), _of_two(ir.IRBuilder.sub)
both, either = _of_two(ir.IRBuilder.and_), _of_two(ir.IRBuilder.or_)
equal = _of_two(lambda builder, a, b: builder.sext(builder.icmp_unsigned("==", a, b), _VECTOR))
"""All ones, which is -1, where they are equal, and otherwise 0."""
