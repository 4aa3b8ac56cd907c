"""How kernels are compiled and cached, and the few machine operations that they share.

Kernels allocate nothing and check no bounds: the caller owns the buffers and sizes them.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numba
import xxhash
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Pointer: TypeAlias = Any

# Kernels compute in one integer type: mixing others gives floats, or compiles a helper once for each literal.
int64: Callable[[Any], int] = numba.int64

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _shared_source_digest() -> str:
    package = Path(__file__).parent
    shared = [package / "jit.py", package / "storage" / "format.py", *sorted(package.glob("storage/*_kernels.py"))]
    return xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in shared))


_SHARED_SOURCE_DIGEST = _shared_source_digest()


class _QuickCache(FunctionCache):
    """Loads a kernel without first importing all that numba can compile, which takes a quarter of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, without the GIL, and keep the result on disk."""
    # numba watches only the defining file; the name makes its cache follow the helpers too.
    function.__qualname__ += f"_{_SHARED_SOURCE_DIGEST}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder for the cache
        compiled._cache = _QuickCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and inline it there."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("coocdb."):
            self.shown = True
            logging.getLogger("coocdb").warning("Compiling the kernels for this work, once. That takes some seconds.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """An array's data. Indexing it skips numba's test for negative indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def pointer_at(typing: Any, address: Any, dtype: Any) -> Any:
    """The memory at an address, as items of a numpy scalar type."""
    result = types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, dtype), emit


@intrinsic
def load_word(typing: Any, data: Any, offset: Any) -> Any:
    """The eight bytes at `data[offset]`, aligned or not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), _I64.as_pointer()), align=1)

    return types.int64(data, types.int64), emit


@intrinsic
def store_word(typing: Any, data: Any, offset: Any, word: Any) -> Any:
    """Write eight bytes at `data[offset]`, aligned or not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], builder.bitcast(builder.gep(args[0], [args[1]]), _I64.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.int64), emit


@intrinsic
def low_bytes(typing: Any, word: Any, n_bytes: Any) -> Any:
    """The lowest 0 to 8 bytes of a word, without a branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        half = builder.mul(args[1], _I64(4))  # a single shift by 64 is undefined
        return builder.and_(args[0], builder.not_(builder.shl(builder.shl(_I64(-1), half), half)))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def prefetch(typing: Any, data: Any, index: Any) -> Any:
    """Start loading `data[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(data, types.int64), emit


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The index of a non-zero word's lowest set bit."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    """How many bits lie above a non-zero word's highest set bit."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctlz(args[0], cgutils.true_bit)


@intrinsic
def lesser(typing: Any, first: Any, second: Any) -> Any:
    """`min` of two integers, in a fraction of its compile time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *args), *args)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def greater(typing: Any, first: Any, second: Any) -> Any:
    """`max` of two integers, in a fraction of its compile time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *args), *args)

    return types.int64(types.int64, types.int64), emit


@helper
def lower_bound(values: Pointer, start: int, stop: int, target: int) -> int:
    """The first index in [start, stop) whose value is at least `target`, or `stop`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (values[start + half - 1] < target)
        size -= half
    return start + (size == 1 and values[start] < target)
