"""`Lanes`: a row of float32 values that a Numba kernel holds in three vector registers.

Numba vectorises loops, but cannot keep a block of sums in registers from one pass to the next. These
operations say so in LLVM's portable vector types. Arrays are contiguous float32, and places are flat.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from secondread.kernel import Registers, address, repeated

_REGISTER = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
WIDTH = 3 * _REGISTER
_VECTOR, _INDEX = ir.VectorType(ir.FloatType(), _REGISTER), ir.IntType(32)
_INTEGERS = ir.VectorType(_INDEX, _REGISTER)
Lanes = Registers(ir.ArrayType(_VECTOR, 3))


def _by_register(operation: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        registers = zip(*(cgutils.unpack_tuple(builder, lanes, 3) for lanes in arguments), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *operands) for operands in registers])

    return emit


@intrinsic
def load(typing_context: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = (
            address(context, builder, array, arguments[0], arguments[1], _VECTOR, step)
            for step in range(0, WIDTH, _REGISTER)
        )
        return cgutils.pack_array(builder, [builder.load(one, align=4) for one in addresses])

    return Lanes(array, numba.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for number, register in enumerate(cgutils.unpack_tuple(builder, arguments[2], 3)):
            builder.store(
                register,
                address(context, builder, array, arguments[0], arguments[1], _VECTOR, number * _REGISTER),
                align=4,
            )

    return numba.void(array, numba.int64, Lanes), emit


def _repeated(builder: Any, value: Any) -> Any:
    return cgutils.pack_array(builder, [repeated(builder, _VECTOR, value)] * 3)


@intrinsic
def full(typing_context: Any, value: Any) -> Any:
    return Lanes(numba.float32), lambda context, builder, signature, arguments: _repeated(builder, arguments[0])


@intrinsic
def broadcast(typing_context: Any, array: Any, place: Any) -> Any:
    """One value of the array in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(
            builder, builder.load(address(context, builder, array, arguments[0], arguments[1], ir.FloatType()))
        )

    return Lanes(array, numba.int64), emit


@intrinsic
def subtract(typing_context: Any, a: Any, b: Any) -> Any:
    return Lanes(Lanes, Lanes), _by_register(lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def add_product(typing_context: Any, total: Any, a: Any, b: Any) -> Any:
    def fused(builder: Any, total: Any, a: Any, b: Any) -> Any:
        return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])

    return Lanes(Lanes, Lanes, Lanes), _by_register(fused)


def _less(builder: Any, a: Any, b: Any) -> Any:
    """Compares the bits as integers, for which processors have more units. Two negative values come out reversed."""
    return builder.icmp_signed("<", builder.bitcast(a, _INTEGERS), builder.bitcast(b, _INTEGERS))


@intrinsic
def if_less(typing_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        choices = builder.bitcast(then, _INTEGERS), builder.bitcast(otherwise, _INTEGERS)
        return builder.bitcast(builder.select(_less(builder, a, b), *choices), _VECTOR)

    return Lanes(Lanes, Lanes, Lanes, Lanes), _by_register(choose)


@intrinsic
def any_less(typing_context: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second, third = cgutils.unpack_tuple(builder, _by_register(_less)(context, builder, None, arguments), 3)
        bits = builder.bitcast(builder.or_(builder.or_(first, second), third), ir.IntType(_REGISTER))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return numba.boolean(Lanes, Lanes), emit


@intrinsic
def transpose(typing_context: Any, array: Any, source: Any, target: Any) -> Any:
    """Copies the WIDTH x WIDTH square at `source` to `target`, transposed, 8 x 8 at a time."""
    eight, order = ir.VectorType(ir.FloatType(), 8), ir.VectorType(_INDEX, 8)
    # Each round pairs the rows that are `apart`, with the shuffles that x86 and Arm have as one instruction.
    rounds = [
        (2, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
    ]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row(start: Any, down: Any, across: Any, line: int) -> Any:
            corner = builder.mul(builder.add(builder.mul(down, down.type(WIDTH)), across), down.type(8))
            return address(context, builder, array, arguments[0], builder.add(start, corner), eight, line * WIDTH)

        squares = arguments[1].type(WIDTH // 8)
        with cgutils.for_range(builder, squares) as i, cgutils.for_range(builder, squares) as j:
            rows = [builder.load(row(arguments[1], i.index, j.index, line), align=4) for line in range(8)]
            for apart, low, shift in rounds:
                rows = [
                    builder.shuffle_vector(
                        rows[line & ~apart], rows[line | apart], order([k + shift * bool(line & apart) for k in low])
                    )
                    for line in range(8)
                ]
            for line, values in enumerate(rows):
                builder.store(values, row(arguments[2], j.index, i.index, line), align=4)

    return numba.void(array, numba.int64, numba.int64), emit
