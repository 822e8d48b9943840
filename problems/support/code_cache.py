"""The disk cache of compiled code, in place of Numba's own.

Numba's misses a change in any file but the function's own, ignores a folder that it cannot write,
raises if a file is damaged or the disk is full, and keeps an index that processes race to update.
Here each signature has one file, written atomically, and anything wrong with it is only a miss.
"""

import ast
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import scipy
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import AppDirs

from dualgap.problems.support import compile_clock

# Whether SciPy's BLAS and LAPACK take 64-bit integers, which is built into code that calls them.
ILP64 = bool(scipy.show_config("dicts")["Build Dependencies"]["blas"].get("cython blas ilp64"))

_SEAL_BYTES = hashlib.sha256().digest_size


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """One function's machine code. A file holds a seal, and then the pickled code.

    The seal is a hash of that code and of all that went into it, so one comparison finds both
    staleness and damage.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        self._name = f"{function.__module__}.{function.__name__}"
        self._identity = function.__qualname__, serialize.dumps(captured)
        self._stamp = _stamp(function.__module__)
        if numba.config.CACHE_DIR:
            self._folders = [Path(numba.config.CACHE_DIR, "dualgap")]
        else:
            self._folders = [
                Path(inspect.getfile(function)).parent / "__pycache__",
                Path(AppDirs("numba", appauthor=False).user_cache_dir, "dualgap"),
            ]

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = self._identity, str(signature), codegen.magic_tuple(), sys.implementation.cache_tag
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return [folder / f"{self._name}.{digest}.nbc" for folder in self._folders]

    def _seal(self, path: Path, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + path.name.encode() + code).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                stored = path.read_bytes()
                seal, code = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
                if seal == self._seal(path, code):
                    return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        compile_clock.announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        code = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            with suppress(OSError):
                _write_atomically(path, self._seal(path, code) + code)
                return


def _write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(uuid.uuid4().hex)
    try:
        draft.write_bytes(contents)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _stamp(module: str) -> bytes:
    """A hash of the toolchain, and of the module's source with all of ours that it imports."""
    sources, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imported = _read(name)
            waiting.extend(imported)
    toolchain = numba.__version__, llvmlite.__version__, np.__version__, ILP64
    return hashlib.sha256(repr((toolchain, sorted(sources.items()))).encode()).digest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A hash of the module's source, and the modules of its own package that it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    package = module.partition(".")[0] + "."
    imported = [name for name in _imports(source) if name.startswith(package)]
    return hashlib.sha256(source).digest(), [name for name in imported if name in sys.modules]


def _imports(source: bytes) -> Iterator[str]:
    """Every name that may be a module imported at the top level, all that compiled code can see."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield f"{statement.module}"
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
