"""Files on any system: each is whole or absent, and a folder has one writer at a time."""

import os
import re
import shutil
import sqlite3
import time
import unicodedata
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path

from .errors import OutputError, RsganWarning

LOCK_NAME = ".rsgan.lock"

# A virus scanner or an indexer holds a new file for a moment.
_WAITS = (0.05, 0.15, 0.3, 0.5)
_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32

Name = str | PathLike[str]


class FileInUseError(OutputError):
    """Windows will not replace or delete a file that a program has open."""


def is_file(name: str | Path) -> bool:
    """Unlike ``Path.is_file``, it is False for a name too long to be one."""
    return os.path.isfile(name)  # noqa: PTH113


def folded(name: str | Path) -> str:
    """The same for any two names that some disk does not tell apart."""
    return unicodedata.normalize("NFC", os.fspath(name)).casefold()


def name_key(path: Path) -> str:
    """The same for any two paths that some disk takes as one file."""
    return folded(os.path.realpath(path))


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A folder on the target's disk, removed afterwards with all that is left in it.

    Only a killed process leaves it behind, so it is in plain sight and named as unfinished.
    """
    # Not by mkdtemp. On Windows its folder is private, and so is all that is moved out of it.
    folder = target.parent.absolute() / f"{_scratch_prefix(target)}{os.urandom(4).hex()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir()
    except OSError as error:
        raise OutputError(f"Cannot write in {target.parent}: {error.strerror}.") from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep_beside(targets: Iterable[Path]) -> None:
    """Remove what killed runs left of these targets. No live run may be writing them."""
    prefixes = {(target.parent, _scratch_prefix(target)) for target in targets}
    for parent in {parent for parent, _ in prefixes}:
        for folder in parent.glob("*.partial"):
            match = re.fullmatch(r"(.*\.)[a-z0-9_]{8}\.partial", folder.name)
            if match and (parent, match[1]) in prefixes:
                shutil.rmtree(folder, ignore_errors=True)


def publish(finished: Path, target: Path) -> None:
    """Flush a finished file to disk, then give it the target's name in one step."""
    with finished.open("rb+") as file:
        os.fsync(file.fileno())
    _when_free(target, lambda: finished.replace(target))


def remove(path: Path) -> None:
    _when_free(path, path.unlink)


def check_replaceable(path: Path) -> None:
    """Find out now what Windows would say after the work. Other systems replace any file."""
    if os.name == "nt" and is_file(path):
        if not os.access(path, os.W_OK):
            raise OutputError(f"{path} is read-only. Clear that, or choose another output name.")
        _when_free(path, lambda: path.rename(path))


@contextmanager
def unless_in_use() -> Iterator[None]:
    """For a log or a preview, which a user may be looking at while the work goes on."""
    try:
        yield
    except FileInUseError as error:
        warnings.warn(f"{error} Until then it is out of date.", RsganWarning, stacklevel=3)


def rename_all(moves: list[tuple[Path, Path]]) -> None:
    """Those that are there. If one fails, or the user interrupts, none has moved."""
    moves = [move for move in moves if move[0].exists()]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise


def write_whole(target: Path, content: bytes) -> None:
    """Write ``content`` beside ``target``, then rename it."""
    with scratch_beside(target) as folder:
        try:
            (folder / "content").write_bytes(content)
            publish(folder / "content", target)
        except OSError as error:
            raise OutputError(f"Cannot write {target}: {error.strerror}.") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of ``folder``. The lock ends with the process, though its file stays."""
    import filelock  # It takes a while to import, and most commands never lock.

    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder / LOCK_NAME, timeout=0))
        except filelock.Timeout:
            raise OutputError(
                f"Another run is writing in {folder}. Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise OutputError(f"Cannot write in {folder}: {error.strerror}.") from error
        yield


def read_sqlite(path: Path, *, immutable: bool = True) -> closing[sqlite3.Connection]:
    """``immutable`` locks and creates nothing, but misses what a writer still has in its log."""
    # SQLite takes no host in a URI, so a network share's goes in the path.
    address = re.sub(r"^file://(?!/)", "file:////", path.resolve().as_uri())
    return closing(sqlite3.connect(f"{address}?mode=ro&immutable={immutable:d}", uri=True))


def _when_free(path: Path, action: Callable[[], object]) -> None:
    for wait in (*_WAITS, 0):
        try:
            action()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in (_ACCESS_DENIED, _SHARING_VIOLATION):
                raise
            time.sleep(wait)
    raise FileInUseError(
        f"{path} is open in another program, such as QGIS or Excel, or is not yours to change. "
        "Close it there."
    )


def _scratch_prefix(target: Path) -> str:
    name = target.name
    return f"{name}." if len(name) <= 50 else f"{name[:41]}~{zlib.crc32(os.fsencode(name)):08x}."
