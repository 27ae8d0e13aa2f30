"""Sixteen float32 numbers as one value in a kernel, for loops too short for the compiler to vectorise by itself.

LLVM splits such a value among as many registers as the processor needs. Positions in arrays are flat and unchecked.
`exp32` and `log32` are plain arithmetic, so the compiler does vectorise a loop that calls them.
Without the vectors a fit takes 1.3 to 2 times as long, and without those two functions a query takes twice as long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from expx.runtime.kernels import subroutine

f32 = np.float32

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


@subroutine
def exp32(x: Any) -> Any:
    """exp(x) for x < 88. It stops at exp(−50), short of the subnormal numbers."""
    power = (x if x > f32(-50) else f32(-50)) * f32(1.442695041)
    whole = np.floor(power + f32(0.5))
    r = power - whole
    series = f32(0.05550411) + r * (f32(0.009618057) + r * (f32(0.001339086) + r * f32(0.000154614)))
    series = f32(1) + r * (f32(0.6931472) + r * (f32(0.2402265) + r * series))
    return series * np.int32((whole + f32(127)) * f32(2**23)).view(f32)


@subroutine
def log32(x: Any) -> Any:
    """log(x) for x > 0."""
    bits = f32(x).view(np.int32)
    power = (bits - np.int32(0x3F3504F3)) >> 23  # Leaves a factor between √½ and √2.
    factor = np.int32(bits - (power << 23)).view(f32)
    t = (factor - f32(1)) / (factor + f32(1))
    series = f32(2) + t * t * (f32(2 / 3) + t * t * (f32(2 / 5) + t * t * f32(2 / 7)))
    return f32(np.int32(power)) * f32(0.69314718) + t * series
