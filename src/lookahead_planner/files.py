"""Output files, which are written whole or not at all."""

import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lookahead_planner.errors import LookaheadError


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that `whole_file` could not or must not write."""
    if os.path.isdir(path):
        raise LookaheadError(f"{path} is a folder; name a file")
    if os.path.lexists(path) and not overwrite:
        raise LookaheadError(
            f"{path} exists already; name another file, or pass --overwrite to train or report"
        )
    if os.path.exists(path) and not os.path.isfile(path):
        raise LookaheadError(f"{path} is not a regular file")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise LookaheadError(f"cannot write {path}: {path.parent} is not a writable folder")


@contextmanager
def whole_file(path: Path, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A file that gets its name once all of it is on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_destination(path, overwrite)
        draft.replace(path)
    except OSError as error:
        raise LookaheadError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def free_name(stem: str, suffix: str = "") -> Path:
    """The first of STEM, STEM_2, STEM_3... that nothing has yet."""
    stems = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return Path(next(name + suffix for name in stems if not os.path.lexists(name + suffix)))
