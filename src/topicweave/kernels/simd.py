"""An explicit SIMD vector of 16 float32 lanes for Numba kernels, and the aligned, padded arrays that it reads.

LLVM's auto-vectorizer needs about 64 topics to amortize its runtime checks and remainder loops. Here rows are padded to
a multiple of ``LANES`` instead, and LLVM maps each vector operation to the registers that the CPU has. Offsets count
elements of the flattened, C-contiguous array, and are not bounds-checked.

Each intrinsic is a typer function: it receives the Numba types of its arguments and returns its signature and a code
generator, or None if the types are unsupported. Its decorator states the signature that kernels call.
"""

import operator
from collections.abc import Callable
from typing import Protocol, Self, SupportsFloat, SupportsIndex, cast, overload

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numpy.typing import DTypeLike, NDArray

from topicweave.utils.array_types import Float32Array, UInt16Array

LANES = 16
ALIGNMENT = 64  # bytes: a load that straddles two cache lines costs twice as much

_FLOAT32_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_INT16_VECTOR = ir.VectorType(ir.IntType(16), LANES)

type _Operands = tuple[ir.Value, ...]
type _Lowering = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, _Operands], ir.Value | None]]
type _LaneArray = Float32Array | UInt16Array


def round_up_to_lanes(n_topics: int) -> int:
    """Return the padded row width for ``n_topics``: the next multiple of ``LANES``."""
    return -(-n_topics // LANES) * LANES


@overload
def allocate_aligned(n_rows: int, width: int, *, zero_fill: bool = True) -> Float32Array: ...
@overload
def allocate_aligned(n_rows: int, width: int, dtype: DTypeLike, zero_fill: bool = True) -> np.ndarray: ...
def allocate_aligned(n_rows: int, width: int, dtype: DTypeLike = np.float32, zero_fill: bool = True) -> np.ndarray:
    """Allocate a matrix that starts on a cache line. It is uninitialized unless ``zero_fill``."""
    n_bytes = n_rows * width * np.dtype(dtype).itemsize
    memory = (np.zeros if zero_fill else np.empty)(n_bytes + ALIGNMENT, np.uint8)
    return np.ndarray((n_rows, width), dtype, memory, -memory.__array_interface__["data"][0] % ALIGNMENT)


def copy_aligned[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a writable, C-contiguous copy that starts on a cache line."""
    copy = allocate_aligned(1, array.size, array.dtype, zero_fill=False).reshape(array.shape)
    copy[...] = array
    return copy


def pad_to_lanes(values: NDArray[np.floating]) -> Float32Array:
    """Copy ``values``, (n_topics,) or (n_rows, n_topics), to an aligned, zero-padded (1 or n_rows, width) table."""
    rows = values[None] if values.ndim == 1 else values
    table = allocate_aligned(len(rows), round_up_to_lanes(rows.shape[1]))
    table[:, : rows.shape[1]] = rows
    return table


class Vector(Protocol):
    """The static type of a SIMD vector. Values exist only in compiled code, and arithmetic is lane-wise."""

    def __add__(self, other: Self, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...
    def __truediv__(self, other: Self, /) -> Self: ...


class _VectorType(types.Type):
    """The Numba type of a ``Vector``."""


_vector_type = _VectorType("vector")


@extending.register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """Represents a ``Vector`` as an LLVM vector value."""

    def __init__(self, manager: DataModelManager, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _FLOAT32_VECTOR)


class _Intrinsic[**Parameters, Result]:
    """``numba.extending.intrinsic`` with the call signature that type checkers should see in kernels."""

    @staticmethod
    def from_typer(typer: Callable[..., _Lowering | None]) -> Callable[Parameters, Result]:
        return cast("Callable[Parameters, Result]", extending.intrinsic(typer))


def _get_element_pointer(
    context: BaseContext, builder: ir.IRBuilder, array_type: types.Array, operands: _Operands, pointee: ir.Type
) -> ir.Value:
    """Emit the address of ``array.flat[offset]`` as a pointer to ``pointee``. ``operands`` start with these two."""
    array, offset = operands[:2]
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _is_lane_compatible(array: types.Array) -> bool:
    return array.layout == "C" and array.dtype in (types.float32, types.uint16)


@_Intrinsic[[_LaneArray, SupportsIndex], Vector].from_typer
def load(typing_context: TypingContext, array: types.Array, offset: types.Integer) -> _Lowering | None:
    """Load ``LANES`` consecutive values from a float32 or uint16 array."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        if array.dtype == types.float32:
            return builder.load(_get_element_pointer(context, builder, array, operands, _FLOAT32_VECTOR), align=4)
        integers = builder.load(_get_element_pointer(context, builder, array, operands, _INT16_VECTOR), align=2)
        return builder.uitofp(integers, _FLOAT32_VECTOR)

    return (_vector_type(array, types.intp), codegen) if _is_lane_compatible(array) else None


@_Intrinsic[[_LaneArray, SupportsIndex, Vector], None].from_typer
def store(
    typing_context: TypingContext, array: types.Array, offset: types.Integer, vector: _VectorType
) -> _Lowering | None:
    """Store a vector in a float32 array or, truncated to integers, in a uint16 array."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> None:
        floats = operands[2]
        if array.dtype == types.float32:
            builder.store(floats, _get_element_pointer(context, builder, array, operands, _FLOAT32_VECTOR), align=4)
            return
        integers = builder.trunc(builder.fptosi(floats, _INT32_VECTOR), _INT16_VECTOR)
        builder.store(integers, _get_element_pointer(context, builder, array, operands, _INT16_VECTOR), align=2)

    return (types.void(array, types.intp, _vector_type), codegen) if _is_lane_compatible(array) else None


@_Intrinsic[[_LaneArray, SupportsIndex], None].from_typer
def prefetch(typing_context: TypingContext, array: types.Array, offset: types.Integer) -> _Lowering:
    """Prefetch the cache line at ``offset`` for reading. An offset outside the array is harmless."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> None:
        address = _get_element_pointer(context, builder, array, operands, ir.IntType(8))
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, maximum locality, data cache

    return types.void(array, types.intp), codegen


@_Intrinsic[[SupportsFloat], Vector].from_typer
def broadcast_scalar(typing_context: TypingContext, value: types.Number) -> _Lowering:
    """Return a vector with ``value`` in every lane."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        vector = builder.insert_element(ir.Constant(_FLOAT32_VECTOR, None), operands[0], ir.IntType(32)(0))
        return builder.shuffle_vector(vector, vector, ir.Constant(_INT32_VECTOR, None))

    return _vector_type(types.float32), codegen


@_Intrinsic[[Vector], float].from_typer
def reduce_sum(typing_context: TypingContext, vector: _VectorType) -> _Lowering:
    """Return the sum of the lanes, as a float32."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOAT32_VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [ir.FloatType()(-0.0), operands[0]], fastmath=["reassoc"])

    return types.float32(_vector_type), codegen


@_Intrinsic[[Vector], Vector].from_typer
def scan_sum(typing_context: TypingContext, vector: _VectorType) -> _Lowering:
    """Return the inclusive prefix sums of the lanes."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        sums, zeros = operands[0], ir.Constant(_FLOAT32_VECTOR, None)
        for shift in (1, 2, 4, 8):
            mask = ir.Constant(_INT32_VECTOR, list(range(LANES - shift, 2 * LANES - shift)))
            sums = builder.fadd(sums, builder.shuffle_vector(zeros, sums, mask))
        return sums

    return _vector_type(_vector_type), codegen


@_Intrinsic[[Vector, Vector], int].from_typer
def count_lanes_below(typing_context: TypingContext, values: _VectorType, limits: _VectorType) -> _Lowering:
    """Count the lanes in which ``values < limits``."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered("<", *operands), ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), context.get_value_type(types.intp))

    return types.intp(_vector_type, _vector_type), codegen


@_Intrinsic[[Float32Array, UInt16Array, SupportsIndex], Vector].from_typer
def gather_lanes(
    typing_context: TypingContext, table: types.Array, indices: types.Array, offset: types.Integer
) -> _Lowering | None:
    """Return ``table[indices[offset : offset + LANES]]`` as a vector."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        table_data = context.make_array(table)(context, builder, operands[0]).data
        index_data = _get_element_pointer(context, builder, indices, operands[1:], ir.IntType(16))
        result, intp = ir.Constant(_FLOAT32_VECTOR, None), context.get_value_type(types.intp)
        for lane in range(LANES):
            index = builder.zext(builder.load(builder.gep(index_data, [intp(lane)])), intp)
            result = builder.insert_element(result, builder.load(builder.gep(table_data, [index])), intp(lane))
        return result

    is_supported = table.dtype == types.float32 and indices.dtype == types.uint16
    return (_vector_type(table, indices, types.intp), codegen) if is_supported else None


@_Intrinsic[[Vector, Vector], Vector].from_typer
def select_max(typing_context: TypingContext, left: _VectorType, right: _VectorType) -> _Lowering:
    """Return the lane-wise maximum, or ``right`` in a lane where either value is NaN."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", *operands), *operands)

    return _vector_type(_vector_type, _vector_type), codegen


def _define_arithmetic(instruction: str, *operators: Callable[[Vector, Vector], Vector]) -> None:
    """Overload the Python ``operators`` on two vectors with the LLVM ``instruction``."""

    @_Intrinsic[[Vector, Vector], Vector].from_typer
    def apply_instruction(typing_context: TypingContext, left: _VectorType, right: _VectorType) -> _Lowering:
        def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands) -> ir.Value:
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _vector_type(_vector_type, _vector_type), codegen

    # Numba requires the same signature as the lambda's, annotations included.
    def select_overload(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply_instruction(left, right)) if left == right == _vector_type else None

    for python_operator in operators:
        extending.overload(python_operator)(select_overload)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
