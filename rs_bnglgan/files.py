"""Writing a file so that it is whole or absent, and a folder from one process at a time."""

import os
import re
import shutil
import tempfile
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

from .errors import OutputError

LOCK_NAME = ".rsgan.lock"


Name = str | PathLike[str]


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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(".partial", _scratch_prefix(target), target.parent))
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
    finished.replace(target)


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


def _scratch_prefix(target: Path) -> str:
    name = target.name
    return f"{name}." if len(name) <= 50 else f"{name[:41]}~{zlib.crc32(os.fsencode(name)):08x}."
