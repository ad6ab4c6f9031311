"""Compilation of plain Python functions through numba, with a safe disk cache.

`@JitFunction` marks an entry point, which is compiled when Python calls it. `@jitable`,
`@jitable_inline` and `@jitable_methods` mark what compiled code may call. With
NUMBA_DISABLE_JIT=1 nothing is compiled, and the results are the same.
"""

import functools
import gc
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted, overload_method, register_jitable

from qevo._core.log import log_once
from qevo._core.sources import PACKAGE, compute_digest, digest_directory
from qevo._core.typing import Function

# Division by zero gives inf, as in NumPy. Without fastmath, all processors agree.
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
INLINE_OPTIONS = OPTIONS | {"forceinline": True}
CACHE_LIFETIME = 30 * 24 * 3600  # seconds since a cache directory was last used

_compile_lock = threading.RLock()
_method_parameter_counts: dict[str, int] = {}
thread_state = threading.local()


class CallbackError(Exception):
    """Unwinds compiled code. Its caller then raises `thread_state.error` instead."""


def jitable[F: Function](function: F) -> F:
    """Allow compiled code to call `function`."""
    return register_jitable(**OPTIONS)(function)


def jitable_inline[F: Function](function: F) -> F:
    """Like `jitable`, for a function so small that a call would dominate its cost."""
    return register_jitable(**INLINE_OPTIONS)(function)


def jitable_methods[T: type](named_tuple: T) -> T:
    """Allow compiled code to call the public methods of a NamedTuple class.

    numba resolves a method by name, so methods of one name need the same parameters.
    """
    for name, method in vars(named_tuple).items():
        if isinstance(method, FunctionType) and not name.startswith("_"):
            if name not in _method_parameter_counts:
                _register_method_overload(method)
            count = method.__code__.co_argcount
            if _method_parameter_counts.setdefault(name, count) != count:
                raise TypeError(f"another method named {name} has other parameters")
    return named_tuple


def _register_method_overload(method: Function) -> None:
    name = method.__name__

    @overload_method(
        types.BaseNamedTuple,
        name,
        strict=False,
        # A call that can raise updates the reference count of each of its arrays,
        # which costs more than a small objective. Inlining numba's IR avoids that.
        # Store its result in a variable: numba may drop `t.array[i] = x.evaluate(...)`.
        inline="always" if name == "evaluate" else "never",
        jit_options=INLINE_OPTIONS,
    )
    @functools.wraps(method)
    def resolve_method(tuple_type: types.BaseNamedTuple, *arguments: object) -> object:
        return getattr(tuple_type.instance_class, name, None)


class JitFunction:
    """A function that runs as machine code, without the GIL, when Python calls it.

    Its arguments are numbers, arrays, records, tuples and NamedTuples of these, and
    numba functions that have exactly one signature.
    """

    def __init__(self, function: Function) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        # numba does not notice an edit to a callee, so the sources key the cache.
        directory = Path(function.__code__.co_filename).parent
        directories = (PACKAGE / "_core", PACKAGE / "_search", directory)
        self._source_digests = list(map(digest_directory, directories))
        self._specializations: dict[object, tuple[Function, Function]] = {}

    def __call__(self, *arguments: object) -> Any:
        with suppress(CallbackError):
            if numba.config.DISABLE_JIT:
                with np.errstate(all="ignore"):
                    return self.function(*arguments)
            _, entry_point = self._get_specialization(arguments)
            return entry_point(*arguments)
        raise vars(thread_state).pop("error")

    def specialize(self, *examples: object) -> Function:
        """Compile for arguments like `examples`. Compiled code can take the result."""
        if numba.config.DISABLE_JIT:
            return self.function
        return self._get_specialization(examples)[0]

    def _get_specialization(self, arguments: tuple) -> tuple[Function, Function]:
        key = _get_type_key(arguments)
        if specialization := self._specializations.get(key):
            return specialization
        with _compile_lock:
            if key not in self._specializations:  # another thread may have added it
                signature = tuple(map(_get_numba_type, arguments))
                self._specializations[key] = self._load_or_compile(signature)
        return self._specializations[key]

    def _load_or_compile(self, signature: tuple) -> tuple[Function, Function]:
        key = f"{self._source_digests} {self.function.__qualname__} {signature}"
        is_cacheable = all(map(_is_cacheable, signature))
        directory = _create_cache_directory(key) if is_cacheable else None
        if directory and any(directory.rglob("*.nbi")):
            with suppress(Exception):  # a corrupt cache can fail in any way
                return self._compile_signature(signature, directory)
            shutil.rmtree(directory, ignore_errors=True)
        log_once("compiling, which takes a few seconds")
        if directory:
            _evict_unused_caches(directory.parent)
        with suppress(OSError):  # the disk is full, or the directory was deleted
            return self._compile_signature(signature, directory)
        return self._compile_signature(signature, None)

    def _compile_signature(
        self, signature: tuple, directory: Path | None
    ) -> tuple[Function, Function]:
        default_directory = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(directory or default_directory)
        # numba retains most of what it allocates, so collecting only wastes time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            jit = numba.njit(cache=bool(directory), nogil=True, error_model="numpy")
            dispatcher = jit(self.function)
            numba.config.CACHE_DIR = default_directory
            return dispatcher, dispatcher.compile(signature)
        finally:
            numba.config.CACHE_DIR = default_directory
            if was_collecting:
                gc.enable()


def _get_type_key(value: Any) -> object:
    """Return what determines the numba type of `value`, much faster than `typeof`."""
    if isinstance(value, tuple):
        return type(value), *map(_get_type_key, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = flags.c_contiguous, flags.forc, flags.writeable
        return type(value), value.dtype, value.ndim, layout
    if isinstance(value, np.void):  # a record
        return type(value), value.dtype
    if value is None or isinstance(value, float | bool) or hasattr(value, "restype"):
        return type(value)  # `restype` marks a ctypes function
    if is_jitted(value):
        return tuple(value.nopython_signatures)
    return numba.typeof(value)


def _get_numba_type(value: Any) -> types.Type:
    """Type a function by its signature, so that one specialization serves them all."""
    if is_jitted(value):
        (signature,) = value.nopython_signatures
        return types.FunctionType(signature)
    if isinstance(value, tuple):
        members = list(map(_get_numba_type, value))
        return types.BaseTuple.from_types(members, type(value))
    return numba.typeof(value)


def _is_cacheable(numba_type: types.Type) -> bool:
    """Return False if it contains a user's class, which the digests do not cover."""
    if "jitclass" in str(numba_type):
        return False
    if not isinstance(numba_type, types.BaseTuple):
        return True
    module = getattr(numba_type, "instance_class", JitFunction).__module__
    return module.startswith("qevo.") and all(map(_is_cacheable, numba_type))


def _create_cache_directory(key: str) -> Path | None:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    parents = (numba.config.CACHE_DIR or PACKAGE / "__pycache__", f"{user_cache}/qevo")
    for parent in parents:
        directory = Path(parent, f"qevo-{compute_digest(key)}")
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            os.utime(directory)  # marks it as used
            return directory
    log_once("cannot cache compiled code; set NUMBA_CACHE_DIR to a writable directory")
    return None


def _evict_unused_caches(parent: Path) -> None:
    """Go by the last use, since another installed version may share `parent`.

    A process that loses a directory while it loads from it compiles instead.
    """
    for directory in parent.glob("qevo-" + 12 * "[0-9a-f]"):
        # Another process may be deleting it, or another user may own it.
        with suppress(OSError):
            if directory.stat().st_mtime < time.time() - CACHE_LIFETIME:
                shutil.rmtree(directory)
