"""Outputs, which are written whole or not at all, and never over an input."""

import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lookahead_planner.errors import LookaheadError

_drafts: set[Path] = set()


class NameTakenError(LookaheadError):
    """An output's name is in use, perhaps only since it was checked."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} exists already; name another file, or pass --overwrite to train or report"
        )


def expand_home(path: str | Path) -> Path:
    """A shell leaves the `~` of `--out=~/FILE` as it is. An unknown user's stays too."""
    return Path(os.path.expanduser(path))


def cache_folder(root: str | None = None) -> Path:
    """Where this package keeps what it can work out again. It may not exist yet."""
    return expand_home(root or os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "lookahead_planner"


def protect_inputs(outputs: Iterable[Path], inputs: Mapping[Path, str]) -> None:
    """Refuse an output that is an input by any name or link, or lies in one that is a folder.

    inputs: what each is, such as "the task file".
    """
    owners: dict[tuple[int, int], Path] = {}
    for path in inputs:
        parts = [path]
        with suppress(OSError, ValueError):  # a folder's files may be links to elsewhere
            parts += path.iterdir()
        owners |= {identity: path for part in parts if (identity := _identity(part))}
    for output in outputs:
        # Writing replaces a link, not its target, so the folder that the link is in counts.
        folder = Path(os.path.realpath(output.parent))
        for place in (output, folder, *folder.parents):
            if (identity := _identity(place)) and (owner := owners.get(identity)):
                raise LookaheadError(
                    f"{output} would change {inputs[owner]}, {owner}; name a path elsewhere"
                )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that `whole_file` could not or must not write."""
    if os.path.isdir(path):
        raise LookaheadError(f"{path} is a folder; name a file")
    if os.path.lexists(path) and not overwrite:
        raise NameTakenError(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise LookaheadError(f"{path} is not a regular file")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise LookaheadError(f"cannot write {path}: {path.parent} is not a writable folder")


@contextmanager
def whole_file(path: Path, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A file that gets its name once all of it is on the disk."""
    with _writing(path), _draft(path.parent) as draft:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_destination(path, overwrite)
        if overwrite:
            draft.replace(path)
        else:
            _name_if_free(draft, path)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A folder of the same name to fill. At the end, its files go to a new or empty `path`."""
    real = Path(os.path.realpath(path))
    nearest = next(folder for folder in (real, *real.parents) if os.path.exists(folder))
    with _writing(path), _draft(nearest) as draft:
        (folder := draft / real.name).mkdir(parents=True)
        try:
            yield folder
        except LookaheadError as error:
            raise LookaheadError(str(error).replace(str(folder), str(path))) from None
        if nearest == real:  # it may be a mount point, or a shell's present folder
            for file in sorted(folder.iterdir()):
                _name_if_free(file, path / file.name)
        else:
            real.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(real)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that `discard_drafts` removes too."""
    with _draft(Path(tempfile.gettempdir())) as folder:
        with _writing(folder):
            folder.mkdir(mode=0o700)
        yield folder


def discard_drafts() -> None:
    """Remove all that is half written, for a process that is about to exit without unwinding."""
    for draft in list(_drafts):
        _remove(draft)


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A hidden name, which is listed for as long as anything may have it."""
    _drafts.add(draft := folder / f".{uuid.uuid4().hex}.part")
    try:
        yield draft
    finally:
        _remove(draft)
        _drafts.discard(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LookaheadError(f"cannot write {path}: {error.strerror}") from None


def _name_if_free(draft: Path, path: Path) -> None:
    """Of several processes that want one name, exactly one gets it."""
    try:
        try:
            os.link(draft, path)
        except OSError:  # FAT, for one, has no hard links
            path.touch(exist_ok=False)
            draft.replace(path)
    except FileExistsError:
        raise NameTakenError(path) from None


def write_under_free_name(stem: str, suffix: str, data: bytes) -> Path:
    """Write a whole file under the `free_name` of that moment, and return the name."""
    while True:
        with suppress(NameTakenError):
            with whole_file(path := free_name(stem, suffix)) as file:
                file.write(data)
            return path


def free_name(stem: str, suffix: str = "") -> Path:
    """The first of STEM, STEM_2, STEM_3... that nothing has yet. Another process may take it."""
    stems = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return Path(next(name + suffix for name in stems if not os.path.lexists(name + suffix)))
