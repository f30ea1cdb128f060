"""pix2pix's ways of storing pairs in one folder: side by side in a file, or in folders A and B."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

_TWO_FOLDERS = ("{split}/{side}", "{side}/{split}", "{split}{side}", "{split}_{side}")
_VALIDATION = ("val", "test")


@dataclass(frozen=True)
class DataLayout:
    """Each part is one folder of side-by-side pairs, or the folders A and B."""

    training: tuple[Path, ...]
    validation: tuple[Path, ...] = ()

    @property
    def side_by_side(self) -> bool:
        return len(self.training) == 1


def find_layout(data: Path) -> DataLayout:
    if not data.is_dir():
        raise InputError(f"There is no folder {data}.")

    def folders(pattern: str, split: str) -> tuple[Path, ...]:
        paths = dict.fromkeys(data / pattern.format(split=split, side=side) for side in "AB")
        return tuple(paths) if all(path.is_dir() for path in paths) else ()

    for pattern in (*_TWO_FOLDERS, "{split}"):
        if training := folders(pattern, "train"):
            found = (folders(pattern, split) for split in _VALIDATION)
            return DataLayout(training, next(filter(None, found), ()))
    return DataLayout(folders("{side}", "") or (data,))
