"""The numba decorator for all kernels, and its on-disk cache."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

logger = logging.getLogger("calotte")

# All of "fastmath" except `nnan` and `ninf`: kernels use NaN and infinity as values.
_FASTMATH_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}
_SOURCE_ROOT = Path(__file__).parents[1]
_PACKAGE_NAME = __name__.partition(".")[0]
_IMPORT_PATTERN = re.compile(
    rf"^\s*(?:from ({_PACKAGE_NAME}[\w.]*) import (\([^)]*\)|.*)|import ({_PACKAGE_NAME}[\w.]*))", re.MULTILINE
)


@cache
def _log_once(message: str) -> None:
    logger.info(message)


@cache
def _read_module_source(module_name: str) -> str:
    """Return the source of `module_name`, or "" if the name is no module."""
    stem = _SOURCE_ROOT.joinpath(*module_name.split("."))
    paths = (stem.with_suffix(".py"), stem / "__init__.py")
    return next((path.read_text(encoding="utf-8") for path in paths if path.is_file()), "")


@cache
def _list_imported_names(module_name: str) -> list[str]:
    """Return the dotted names that `module_name` imports from this package: modules and their attributes."""
    imported_names = []
    for parent, members, plain_import in _IMPORT_PATTERN.findall(_read_module_source(module_name)):
        imported_names.append(parent or plain_import)
        imported_names += [f"{parent}.{member}" for member in re.findall(r"\w+", members)]
    return imported_names


@cache
def _hash_dependencies(module_name: str) -> str:
    """Hash numba's version and the source of `module_name` and of all that it imports from this package.

    numba compiles callees, global constants and NamedTuple layouts into a kernel, wherever they are defined.
    """
    visited = set()
    pending = [module_name]
    while pending:
        if (name := pending.pop()) not in visited:
            visited.add(name)
            pending += _list_imported_names(name)
    sources = [numba.__version__, *map(_read_module_source, sorted(visited))]
    return _hash_text("\0".join(sources))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class _ContentAddressedFiles(IndexDataCacheFile):
    """One file per overload, named by the hashes of its sources and its key.

    numba's index file is not used. It holds pickled types, so it fails to load after a class is renamed, and it is
    written before the data, so after a failed write it points to the previous version's code.
    """

    def __init__(self, directory: str, function: Callable[..., Any]) -> None:
        self._directory = Path(directory)
        self._function_prefix = f"{function.__module__.rpartition('.')[2]}.{function.__name__}-"
        self._version_prefix = f"{self._function_prefix}{_hash_dependencies(function.__module__)}."
        super().__init__(directory, self._function_prefix, source_stamp=None)

    def _get_file_name(self, key: object) -> str:
        return f"{self._version_prefix}{_hash_text(repr(key))}.nbc"

    def load(self, key: object) -> Any:
        try:
            return self._load_data(self._get_file_name(key))
        except Exception:  # Unpickling a corrupt file can raise any exception. Compiling replaces the file.
            return None

    def save(self, key: object, data: Any) -> None:
        for path in self._directory.glob(f"{self._function_prefix}*.nb[ci]"):
            if not path.name.startswith(self._version_prefix):
                path.unlink(missing_ok=True)
        self._save_data(self._get_file_name(key), data)


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Hashed at import, so that an upgrade under a running process cannot store old code as the new version's.
        self._cache_file = _ContentAddressedFiles(self.cache_path, function)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return self._impl.filename_base, *super()._index_key(sig, codegen)  # The base has the Python version.

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        overload = super().load_overload(sig, target_context)
        if overload is None:
            _log_once("Compiling kernels for this CPU. This takes some seconds, on the first run only.")
        return overload

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # After a failed write, the next run compiles again.
            super().save_overload(sig, data)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` at its first call, with the GIL released, and cache it if a directory is writable."""
    return _create_dispatcher(function)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for the body of a hot loop: it is inlined, counts no references, and cannot allocate an array."""
    return _create_dispatcher(function, forceinline=True, _nrt=False)


def _create_dispatcher[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(
        nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy", no_cfunc_wrapper=True, **options
    )(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        _log_once("No cache directory is writable, so every run compiles the kernels. Set NUMBA_CACHE_DIR.")
    return cast(Function, dispatcher)
