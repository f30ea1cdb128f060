"""What a user asks of ``translate``, checked, with the small files that it names already read."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypedDict

from ..cartography.kinds import Purpose
from ..errors import OptionError
from ..explanation.focus import DEFAULT_FOCUS, Focus, check_gradcam
from ..files import is_file
from ..geo.grid import Grid
from ..inference.options import Options, RunKeywords, options_from
from ..inference.painter import check_samples
from ..models.archive import Model
from ..progress import Progress
from ..raster.folders import is_vector
from ..raster.formats import Format
from ..raster.gdal import files_behind, gdal_session, open_dataset
from ..raster.parts import choose_area
from .deviation import DEFAULT_SAMPLES
from .sources import Drawing, Name
from .tags import leaf

if TYPE_CHECKING:
    from ..geo.area import Area


class AreaKeywords(TypedDict, total=False):
    aoi: "Name | Area | None"
    aoi_layer: str | None
    bounds: Sequence[float] | None
    bounds_crs: str | None


class Keywords(RunKeywords, AreaKeywords, total=False):
    """The options of ``translate`` and ``translate_scenes``. The former describes each."""

    mapping: Name | None
    crs: str | None
    like: Name | None
    layer: str | Sequence[str] | None
    samples: int | None
    keep_samples: bool
    std: Name | None
    gradcam: Name | None
    preview: Name | None
    cog: bool
    creation_options: Mapping[str, object] | None
    nodata: float | None
    overwrite: bool
    focus: Focus | None  # Both are ``explain``'s, whose output is the overlay.
    heat: Name | None


@dataclass(frozen=True)
class Request:
    """It can be sent to another machine.

    Attributes:
        kept: How many of the samples are written. With a ``focus``, none is.
        files: Those that the options name, which must survive.
        words: The options that shape every output, as they would be typed.
        sha256: Of the same, with the content of files in place of their names.
    """

    options: Options
    drawing: Drawing
    area: "Area | None"
    kept: int
    cog: bool
    creation_options: Mapping[str, object]
    nodata: float | None
    overwrite: bool
    files: frozenset[Path]
    words: tuple[str, ...]
    sha256: str
    focus: Focus | None = None

    @classmethod
    def of(cls, model: Model, given: Keywords, progress: Progress) -> Self:
        samples, has_std = given.get("samples"), given.get("std") is not None
        samples = (DEFAULT_SAMPLES if has_std else 1) if samples is None else samples
        check_samples(samples, least=1 + has_std)
        focus = given.get("focus")
        if focus or given.get("gradcam") is not None:
            check_gradcam(model.card, focus or DEFAULT_FOCUS)
        elif given.get("heat") is not None:
            raise OptionError("The heat map is a Grad-CAM's. Give gradcam too, or use explain.")
        region = focus.region if focus else None
        options = options_from(model, given, Keywords, progress, samples)
        area = _area(given)
        drawing, files = _drawing(given, model, area)
        files |= {*(area.files if area else ()), *(options.style.files if options.style else ())}
        files |= {*(region.files if region else ())}

        plain, style = _plain_words(given, options) + (focus.words if focus else []), options.style
        plain += [f"--precision={options.precision}"] * (len(model.precisions) > 1)
        content = [
            area and area.sha256,
            region and region.sha256,
            style and style.content,
            drawing.like and drawing.like.profile(),
            drawing.mapping and is_file(drawing.mapping) and Path(drawing.mapping).read_bytes(),
        ]
        return cls(
            options,
            drawing,
            area,
            0 if focus else samples if given.get("keep_samples") or not has_std else 1,
            given.get("cog", False),
            dict(given.get("creation_options") or {}),
            given.get("nodata"),
            given.get("overwrite", False),
            frozenset(path.resolve() for path in files),
            (*plain, *_file_words(given)),
            hashlib.sha256(repr((plain, content)).encode()).hexdigest(),
            focus,
        )

    def cutting(self, names: Sequence[str]) -> "Area | None":
        """The area to cut from that source. Vectors may be drawn in another CRS than their own."""
        area, drawing = self.area, self.drawing
        if area is None or area.crs or drawing.crs or drawing.like or not is_vector(names[0]):
            return area
        from ..cartography.reading import data_crs

        return replace(area, crs=data_crs(area, list(map(Path, names)), drawing.layers))

    def format_of(self, output: Path) -> Format:
        return Format.choose(output, self.creation_options, self.nodata, cog=self.cog)


def _area(given: Keywords) -> "Area | None":
    return choose_area(
        given.get("aoi"), given.get("aoi_layer"), given.get("bounds"), given.get("bounds_crs")
    )


def _drawing(given: Keywords, model: Model, area: "Area | None") -> tuple[Drawing, set[Path]]:
    mapping, like, layer = given.get("mapping"), given.get("like"), given.get("layer")
    grid, files = None, set[Path]()
    if like is not None:
        with gdal_session(), open_dataset(os.fspath(like)) as dataset:
            grid, files = Grid.of(dataset), files_behind(dataset)
    layers = (layer,) if isinstance(layer, str) else tuple(layer or ())
    place = None if mapping is None else str(Path(mapping).absolute())
    card = model.card
    purpose: Purpose = "kinds" if card.palette else "map"
    crs = given.get("crs")
    return Drawing(place, crs, grid, layers, area, card.pixel_size, card.mapping, purpose), files


def _plain_words(given: Keywords, options: Options) -> list[str]:
    layer, nodata = given.get("layer"), given.get("nodata")
    lists = {"bands": options.bands, "bounds": given.get("bounds")}
    pairs: list[tuple[str, object]] = [
        *(
            (key, ",".join(f"{n:.12g}" for n in each))
            for key, each in lists.items()
            if each is not None
        ),
        ("resolution", None if options.resolution == "auto" else options.resolution),
        *((key.replace("_", "-"), given.get(key)) for key in ("bounds_crs", "aoi_layer", "crs")),
        *(("layer", name) for name in ([layer] if isinstance(layer, str) else layer or ())),
        ("nodata", None if nodata is None else f"{nodata:.12g}"),
        *sorted(
            ("co", f"{k.upper()}={v}") for k, v in (given.get("creation_options") or {}).items()
        ),
    ]
    words = [f"--{key}={value}" for key, value in pairs if value is not None]
    return words + ["--cog"] * given.get("cog", False)


def _file_words(given: Keywords) -> list[str]:
    named = {key: given.get(key) for key in ("aoi", "style", "mapping", "like")}
    return [
        f"--{key}={leaf(os.fspath(name)) if isinstance(name, str | os.PathLike) else 'FILE'}"
        for key, name in named.items()
        if name is not None
    ]
