"""Eight float32 values as one number, for kernels. LLVM maps them to whatever vector registers the CPU has.

numba's own vectorizer wants long loops, and a row of 25 topics is a short one. Here the order of every sum is fixed
too, so results do not depend on where an array happens to lie.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from coocdb.arrays import Array

LANES = 8
Lanes: TypeAlias = Any

_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


def padded_zeros(n_rows: int, n_columns: int) -> Array:
    """A float32 matrix that starts on a cache line, with its columns rounded up to whole lanes."""
    width = -(-n_columns // LANES) * LANES
    memory = np.zeros(n_rows * width + _CACHE_LINE // 4, np.float32)
    skipped = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[skipped : skipped + n_rows * width].reshape(n_rows, width)


def padded(matrix: Array) -> Array:
    """A copy in the form of `padded_zeros`."""
    copy = padded_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x8")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, data: Any, index: Any) -> Any:
    """`data[index : index + 8]` of a float32 pointer."""
    return _lanes(data, types.int64), lambda context, builder, _, args: builder.load(_address(builder, *args), align=4)


@intrinsic
def store(typing: Any, data: Any, index: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, *args[:2]), align=4)
        return context.get_dummy_value()

    return types.void(data, types.int64, _lanes), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES([0] * LANES))

    return _lanes(types.float32), emit


def _binary(operation: Callable[..., Any]) -> Any:
    def typed(typing: Any, first: Any, second: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, _, args: operation(builder, *args)

    return intrinsic(typed)


add = _binary(ir.IRBuilder.fadd)
multiply = _binary(ir.IRBuilder.fmul)
divide = _binary(ir.IRBuilder.fdiv)


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.fmuladd.v8f32"), args)

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def where_above(typing: Any, tested: Any, floor: Any, values: Any) -> Any:
    """`values` in the lanes where `tested` exceeds `floor`, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), args[2], _VECTOR(None))

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def any_above(typing: Any, tested: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes, _lanes), emit


# Each step adds two shuffles of a pair of vectors, which halves the number of vectors.
_FOLDS = (
    ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)


@intrinsic
def totals(typing: Any, eight: Any) -> Any:
    """Lane i is the sum of the lanes of item i of a tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, args[0])
        for masks in _FOLDS:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.fadd(*(builder.shuffle_vector(*two, _INDICES(m)) for m in masks)) for two in pairs]
        return vectors[0]

    return _lanes(types.UniTuple(_lanes, LANES)), emit
