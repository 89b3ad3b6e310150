"""How this package's numba functions are compiled, cached and called."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numba

from lookahead_planner.files import cache_folder
from lookahead_planner.rollout.lanes import LANES

# Without numba's runtime a function cannot allocate, and counts no references.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


# Imports point one way, and these have no compiled code, so none can depend on them.
UNCOMPILED = {"cli", "ros", "report", "learning", "bags", "supervision"}


def _cache_folder(package: Path = Path(__file__).parents[1]) -> str:
    """numba notices an edit to a function's own file only, so the folder is named for them all.

    Each width of lanes has its own: two processors that fill one folder at once can overwrite
    each other's code.
    """
    found = sorted(package.rglob("*.py"))
    sources = [path for path in found if path.relative_to(package).parts[0] not in UNCOMPILED]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return str(cache_folder(numba.config.CACHE_DIR) / f"{digest[:16]}-{LANES}")


_CACHE = _cache_folder()
if not os.path.isdir(_CACHE):
    logging.getLogger(__name__).info("compiling the planner for this processor; this happens once")


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    assert not UNCOMPILED & set(function.__module__.split(".")), "its cache could go stale"
    dispatcher = numba.njit(**_OPTIONS)(function)
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    # With nowhere to write, numba raises; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = theirs
    return dispatcher


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(forceinline=False, **_INTERNAL)(function)


def part(function: Callable[..., Any]) -> Any:
    """Compile a small function into each compiled function that calls it."""
    return numba.njit(forceinline=True, **_INTERNAL)(function)


class _Bound(partial[Any]):
    """Machine code. A copy or a pickle finds it again by its function's name and its types."""

    source: tuple[str, str, tuple[Any, ...]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _bound, self.source


def _bound(module: str, name: str, types: tuple[Any, ...]) -> _Bound:
    entry = _Bound(getattr(import_module(module), name).compile(types))
    entry.source = module, name, types
    return entry


def bind(function: Any, *example: object) -> Callable[..., Any]:
    """A `compiled` function's machine code for arguments like these, compiled now.

    Calling it skips numba's look at each argument's type, which takes as long as a short rollout.
    The caller must keep to the example's types.
    """
    return _bound(function.__module__, function.__name__, tuple(map(numba.typeof, example)))
