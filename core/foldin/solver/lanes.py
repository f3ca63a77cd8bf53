"""A numba type for one SIMD register of float32, built on LLVM's generic vectors.

Indices count floats from the start of a contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from foldin.arrays import Floats

# numba's cache is keyed by the same features.
_CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8

Lanes = Any
_Typed = tuple[Any, Callable[..., Any]]
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType()


def _intrinsic(typer: Callable[..., _Typed]) -> Callable[..., Lanes]:
    return intrinsic(typer)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    shape = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def _splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


@_intrinsic
def load(_: Any, array: Floats, index: int) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _VECTOR), align=4)

    return _lanes(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Floats, index: int, value: Lanes) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, _VECTOR), align=4)

    return types.none(array, types.intp, _lanes), emit


@_intrinsic
def broadcast(_: Any, array: Floats, index: int) -> _Typed:
    """One float of the array in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.FloatType())
        return _splat(builder, builder.load(address))

    return _lanes(array, types.intp), emit


@_intrinsic
def splat(_: Any, value: float) -> _Typed:
    return _lanes(types.float32), lambda _c, builder, _s, args: _splat(builder, args[0])


@_intrinsic
def prefetch(_: Any, array: Floats, index: int) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        read, into_level_2, data = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, into_level_2, data)

    return types.none(array, types.intp), emit


@_intrinsic
def transpose(_: Any, source: Floats, index: int, stride: int, target: Floats, to: int) -> _Typed:
    """Copy a square whose rows are `stride` apart, with its columns one after the other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row_at(array: Any, first: Any, step: Any, number: int) -> Any:
            index = builder.add(first, builder.mul(step, step.type(number)))
            return _address(context, builder, signature, (array, index), _VECTOR)

        rows = [
            builder.load(row_at(args[0], args[1], args[2], number), align=4)
            for number in range(LANES)
        ]
        for bit in (1 << power for power in range(LANES.bit_length() - 1)):
            # Swaps this bit of a float's row number with the same bit of its column number.
            low = [lane + (LANES - bit) * bool(lane & bit) for lane in range(LANES)]
            masks = [ir.VectorType(_INT, LANES)([at + up for at in low]) for up in (0, bit)]
            rows = [
                builder.shuffle_vector(rows[at & ~bit], rows[at | bit], masks[bool(at & bit)])
                for at in range(LANES)
            ]
        for number, row in enumerate(rows):
            builder.store(row, row_at(args[3], args[4], args[2].type(LANES), number), align=4)

    return types.none(source, types.intp, types.intp, source, types.intp), emit


@_intrinsic
def sqrt(_: Any, value: Lanes) -> _Typed:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f32", _VECTOR, *args)

    return _lanes(_lanes), emit


@_intrinsic
def maximum(_: Any, left: Lanes, right: Lanes) -> _Typed:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _lanes(_lanes, _lanes), emit


def _define(instruction: str, *operators: Any) -> None:
    @_intrinsic
    def apply(_: Any, left: Lanes, right: Lanes) -> _Typed:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            # "contract" lets LLVM fuse a product and a sum into one multiply-add.
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _lanes(_lanes, _lanes), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # must match the lambda exactly
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None

    for symbol in operators:
        overload(symbol)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
