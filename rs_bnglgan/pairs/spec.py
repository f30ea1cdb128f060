"""What names pairs, for ``train``, ``evaluate``, ``quantise``, ``ablate`` and ``segmenter``."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, get_args

from ..errors import InputError, OptionError
from ..files import Name
from ..redaction import redact

Side = Literal["left", "right"]
PixelKind = Literal["auto", "picture", "values", "classes"]

_TWO_FOLDERS = ("{split}/{side}", "{side}/{split}", "{split}{side}", "{split}_{side}")
_VALIDATION = ("val", "test")


class PairKeywords(TypedDict, total=False):
    """The fields of ``PairSpec`` after ``data``, as a caller may give them."""

    source: Name | Sequence[Name] | None
    target: Name | None
    source_side: Side | None
    source_bands: Sequence[int] | None
    target_bands: Sequence[int] | None
    source_kind: PixelKind
    target_kind: PixelKind
    source_nodata: float | None
    target_nodata: float | None
    stack: bool
    aoi: Any
    mapping: Name | None
    keep_shift: bool


@dataclass(frozen=True)
class PairSpec:
    """Where the pairs are, and how to take them. Each field is a keyword of the same name.

    ``train``, ``evaluate``, ``quantise``, ``ablate`` and ``segmenter`` all take these keywords.
    With a trained model, the side and the bands are by default those of its training.

    Attributes:
        data: A folder of pairs in one of pix2pix's layouts. Or give ``source`` and ``target``.
        source: A raster or a folder of them, or one or more vector files.
        target: A raster or a folder of them, on any grid.
        source_side: Which half of each pair in ``data`` is the source: left (A) or right (B).
        source_bands: The source's bands to use, counted from 1.
        target_bands: The target's bands to use.
        source_kind: Whether the source is a ``picture``, ``values`` or ``classes``. A trained
            model knows that, and takes only ``auto``.
        target_kind: The same for the target.
        source_nodata: The source's nodata value, in place of the one that it declares.
        target_nodata: The same for the target.
        stack: Files of one footprint are the bands of one source, whatever they are called.
        aoi: Polygons. Only the ground within them is used.
        mapping: A TOML file that says how to draw vector sources.
        keep_shift: Leave targets where they are, even if all lie shifted against their sources.
    """

    data: Path | None = None
    source: tuple[str, ...] = ()
    target: str | None = None
    source_side: Side | None = None
    source_bands: Sequence[int] | None = None
    target_bands: Sequence[int] | None = None
    source_kind: PixelKind = "auto"
    target_kind: PixelKind = "auto"
    aoi: Name | None = None
    mapping: Path | None = None
    source_nodata: float | None = None
    target_nodata: float | None = None
    stack: bool = False
    keep_shift: bool = False

    def __post_init__(self) -> None:
        given = self.data is not None, bool(self.source), self.target is not None
        if given not in ((True, False, False), (False, True, True)):
            raise OptionError("Give either --data, or both --source and --target.")
        for kind in self.source_kind, self.target_kind:
            _check_kind(kind)
        if self.source_side not in (None, *get_args(Side)):
            raise OptionError(f"--source-side is left or right, not {self.source_side}.")
        if self.source_side is not None and self.data is None:
            raise OptionError("--source-side is for --data. Swap --source and --target instead.")
        if self.stack and self.data is not None:
            raise OptionError("--stack is for --source, not for --data.")

    @classmethod
    def of(cls, data: Name | None = None, **keywords: Unpack[PairKeywords]) -> Self:
        """From a caller's keywords, in which a file may be a string or any path."""
        given: dict[str, Any] = {"data": data, **keywords}
        source = keywords.get("source") or ()
        sources = [source] if isinstance(source, str | os.PathLike) else source
        given["source"] = tuple(os.fspath(name) for name in sources)
        if (target := keywords.get("target")) is not None:
            given["target"] = os.fspath(target)
        paths = (key for key in ("data", "mapping") if given.get(key) is not None)
        given |= {key: Path(given[key]) for key in paths}
        return cls(**given)

    @property
    def choices(self) -> dict[str, "BandChoice"]:
        """Those of the ``source`` and of the ``target``."""
        return {
            "source": BandChoice(self.source_bands, self.source_kind, self.source_nodata),
            "target": BandChoice(self.target_bands, self.target_kind, self.target_nodata),
        }

    def check_for_model(self) -> None:
        for role, choice in self.choices.items():
            if choice.kind != "auto":
                raise OptionError(f"A model knows the kind of its {role}. Leave {role}_kind out.")


@dataclass(frozen=True)
class BandChoice:
    """The bands of one side to use, counted from 1, and how to take them."""

    numbers: Sequence[int] | None = None
    kind: PixelKind = "auto"
    nodata: float | None = None

    def __post_init__(self) -> None:
        _check_kind(self.kind)

    @property
    def stored_nodata(self) -> float | Literal["nan"] | None:
        """As JSON can hold it. What is not finite is never valid, so all of those mean the same."""
        if self.nodata is None:
            return None
        return float(self.nodata) if math.isfinite(self.nodata) else "nan"


@dataclass(frozen=True)
class DataLayout:
    """One of pix2pix's ways of storing pairs in a folder.

    Each part is one folder of side-by-side pairs, or the folders A and B.
    """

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


def last_part(path: Name) -> str:
    """What cards and reports call a file: they should not tell where files are kept."""
    return Path(redact(str(path))).absolute().name


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _check_kind(kind: str) -> None:
    if kind not in get_args(PixelKind):
        raise OptionError(f"There is no kind {kind}. Use {', '.join(get_args(PixelKind))}.")
