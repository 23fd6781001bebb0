"""The `kernel` decorator: Numba compilation without the GIL, cached on disk.

Numba's own cache misses an edit to a callee in another file, and fails where the package's folder
is read-only. Ours lives in the user's cache folder (or GSTAR_CACHE) and is keyed on the source of
the kernel's module and of every module from which that one takes compiled code.
"""

import functools
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from llvmlite import binding, ir
from numba import types
from numba.core import caching, cgutils, serialize
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from gstar.pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": Pipeline}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. Kernels take and return arrays, numbers and tuples.

    One that allocates no array compiles and loads sooner.
    """
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a small piece of a kernel into each caller. It cannot be called from Python."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """In a kernel: ask the processor to fetch `array[index]`. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        emit_prefetch(builder, builder.gep(data, [values[1]]), 0)

    return types.void(array, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(typing: Any, word: Any) -> Any:
    """In a kernel: the number of bits that are set."""
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


def emit_prefetch(builder: Any, pointer: Any, offset: int) -> None:
    word = ir.IntType(32)
    line = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [ir.IntType(64)(offset)])
    kind = ir.FunctionType(ir.VoidType(), [line.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [line, word(0), word(3), word(1)])


def cache_folder() -> Path:
    return Path(os.environ.get("GSTAR_CACHE") or platformdirs.user_cache_dir("gstar"))


def installation() -> str:
    """Changes whenever a kernel may need compiling again."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    edits = [(file.name, file.stat().st_mtime_ns) for file in files]
    key = edits, binding.get_host_cpu_name(), numba.__version__, sys.version
    return xxhash.xxh3_64_hexdigest(repr(key).encode())


def _compiled_sources(module: str, found: set[str]) -> set[str]:
    found.add(module)
    for value in vars(sys.modules[module]).values():
        if type(value).__module__.startswith("numba."):
            origin = getattr(value, "__module__", "")
            if origin.startswith("gstar.") and origin not in found:
                _compiled_sources(origin, found)
    return found


@functools.cache
def _stamp(module: str) -> str:
    names = _compiled_sources(module, {__name__, Pipeline.__module__})
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(names))
    return xxhash.xxh3_64_hexdigest(b"".join(sources))


class _Locator:
    def __init__(self, function: Any) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Any, path: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / self._function.__module__)

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return ""

    def get_disambiguator(self) -> str:
        return "0"


class _CacheFormat(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.Cache):  # type: ignore[misc]
    """One file for each compiled form, named by its key.

    Numba's shared index numbers its files, so two processes that compile different forms at once
    can each leave the index pointing at the other's code. A file begins with the hash of the rest,
    so one that is damaged, or half written, is a miss.
    """

    _impl_class = _CacheFormat

    def _file(self, signature: Any, context: Any) -> Path:
        key = (str(signature), context.codegen().magic_tuple(), numba.__version__, sys.version)
        stamp = _stamp(self._py_func.__module__)
        name = f"{self._py_func.__name__}-{xxhash.xxh3_128_hexdigest(f'{key}{stamp}'.encode())}"
        return Path(self._cache_path, f"{name}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that loading needs; Numba's own cache sets up far more
        with suppress(OSError):
            stored = self._file(signature, context).read_bytes()
            digest, content = stored[:16], stored[16:]
            if digest == xxhash.xxh3_128_digest(content):
                return self._impl.rebuild(context, pickle.loads(content))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            content = serialize.dumps(self._impl.reduce(result))
            with suppress(OSError):  # without a writable cache, each process compiles for itself
                self._impl.locator.ensure_cache_path()
                file = self._file(signature, result.target_context)
                file.write_bytes(xxhash.xxh3_128_digest(content) + content)


@functools.cache
def _announce() -> None:
    logging.getLogger("gstar").warning("Compiling kernels for this machine; later runs reuse them.")
