"""Sixteen float32 numbers as one value in a kernel, for loops too short for the compiler to vectorise by itself.

LLVM splits such a value among as many registers as the processor needs. Positions in arrays are flat and unchecked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

VECTOR = 16
_LANES = ir.VectorType(ir.FloatType(), VECTOR)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LANES)


register_model(_Vector)(_InRegisters)
_VECTOR = _Vector()


def _holds_vectors(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _LANES.as_pointer())


def _zero(_: Any) -> Any:
    """A vector of zeros."""
    return _VECTOR(), lambda *_: _LANES(None)


def _load(_: Any, array: Any, at: Any) -> Any:
    """array[at:at + VECTOR]."""

    def build(context: Any, builder: Any, *given: Any) -> Any:
        return builder.load(_address(context, builder, *given), align=4)

    return (_VECTOR(array, types.intp), build) if _holds_vectors(array) else None


def _store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """array[at:at + VECTOR] = vector."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, _VECTOR), build) if _holds_vectors(array) else None


def _plus(_: Any, base: Any, scale: Any, vector: Any) -> Any:
    """base + scale · vector, where `scale` is a vector or one number."""

    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        scales = arguments[1]
        if scale != _VECTOR:
            first = builder.insert_element(_LANES(None), scales, ir.IntType(32)(0))
            scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR)(None))
        return builder.fadd(arguments[0], builder.fmul(scales, arguments[2], flags=["fast"]), flags=["fast"])

    return _VECTOR(_VECTOR, scale if scale == _VECTOR else types.float32, _VECTOR), build


zero: Any = intrinsic(_zero)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
plus: Any = intrinsic(_plus)
