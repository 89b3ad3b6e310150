"""How this package's numba functions are compiled, cached and called."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from lookahead_planner.rollout.lanes import LANES

# Without numba's runtime a function cannot allocate, and counts no references.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _cache_folder() -> str:
    """numba notices an edit to a function's own file only, so the folder is named for them all.

    Each width of lanes has its own: two processors that fill one folder at once can overwrite
    each other's code.
    """
    package = Path(__file__).parents[1]
    patterns = (
        "rollout/*.py",
        "optimizers/*.py",
        "control/boundary.py",
        "models/*.py",
        "blocks/*.py",
    )
    sources = sorted(path for pattern in patterns for path in package.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.join(os.path.expanduser(root), "lookahead_planner", f"{digest[:16]}-{LANES}")


_CACHE = _cache_folder()
if not os.path.isdir(_CACHE):
    logging.getLogger(__name__).info("compiling the planner for this processor; this happens once")


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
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


def bind(function: Any, *example: object) -> Callable[..., Any]:
    """A `compiled` function's machine code for arguments like these, compiled now.

    Calling it skips numba's look at each argument's type, which takes as long as a short rollout.
    The caller must keep to the example's types.
    """
    entry: Callable[..., Any] = function.compile(tuple(map(numba.typeof, example)))
    return entry
