"""What an edit writes besides its pictures, the tags of all of them, and its preview."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...errors import OptionError
from ...explanation.sheets import sheet, thumbnail
from ...geo.box import Box
from ...inference.options import Options, chosen, flag_of
from ...inference.scene import Scene
from ...models.bands import Bands
from ...raster.bands import to_bytes
from ...raster.formats import Format
from ...raster.interface import Patch, Raster
from ...raster.outputs import OutputFile, check_distinct
from ...raster.writer import Layout
from ..outputs import Output, OutputPlan, Picture, Preview, Targets
from ..tags import PREFIX, command_tags, prefixed, scene_tags
from .copies import create_like
from .photo import Photo

_SET_BY_THE_PHOTO = ("like", "pixel_size", "style", "nodata")
_DESCRIPTION, _COPYRIGHT = "TIFFTAG_IMAGEDESCRIPTION", "TIFFTAG_COPYRIGHT"
_PREVIEWED_SITES, _PREVIEWED_VERSIONS = 3, 3


@dataclass(frozen=True)
class RedrawnMask(Output):
    """Which pixels are not the photo's. It is the same for every version."""

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return []

    def path(self, given: Path) -> Path:
        return given.with_name(f"{given.stem}_mask.tif")


@dataclass(frozen=True)
class VrtPatch(Output):
    """The redrawn pixels that the VRT of a ``picture`` lays over the photo."""

    picture: Picture

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return []

    def path(self, given: Path) -> Path:
        return given.with_name(f"{given.stem}_patch.tif")


def is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def edit_targets(plan: OutputPlan, options: Options) -> Targets:
    """Every file of an edit. It refuses what an edit cannot do."""
    for option, _ in chosen(options):
        if option.name in _SET_BY_THE_PHOTO:
            raise OptionError(
                f"With --into, the photo sets the grid, the colours and the nodata value. Leave "
                f"{flag_of(option)} out."
            )
    out = Path(plan.out)
    if out.suffix.lower() not in (".tif", ".tiff", ".png", ".vrt"):
        raise OptionError(
            f"--into writes one file that keeps the photo's pixels exactly, so {out} must end in "
            ".tif, .vrt or .png."
        )
    if is_vrt(out) and (options.cog or options.creation_options):
        raise OptionError("--cog and --co are not for a VRT. Leave them out, or write a .tif.")
    if not is_vrt(out) and Picture().form(options, out).is_lossy:
        raise OptionError("Lossy compression would change the photo's own pixels. Leave --co out.")
    targets = dict(plan.files())
    for output, path in list(targets.items()):
        if not isinstance(output, Picture | Preview):
            flags = (word.partition("=")[0] for word in output.words(options, ()))
            flag = next(each for each in flags if each != "--samples")
            raise OptionError(
                f"{flag} describes a whole painted scene, so it cannot go with --into."
            )
        if isinstance(output, Picture) and is_vrt(path):
            targets[VrtPatch(output)] = VrtPatch(output).path(path)
    targets[RedrawnMask()] = RedrawnMask().path(out)
    check_distinct(list(targets.values()))
    return targets


def whole_copy(photo: Photo, options: Options, path: Path, overwrite: bool) -> OutputFile:
    form: Format = replace(Picture().form(options, path), nodata=None)
    names = tuple(each.name for each in photo.dataset.colorinterp)
    create = partial(create_like, photo)
    layout = Layout(photo.grid, names, photo.dtype, photo.has_mask, create=create)
    return OutputFile(path, layout, form, overwrite)


def edit_tags(
    scene: Scene, options: Options, sources: Sequence[str], photo: Photo, mask: Path
) -> dict[str, str]:
    """Those to add to the photo's own. Its description and software stay, if it has them."""
    own = photo.dataset.tags()
    tags = scene_tags(scene.model, options, scene.lattice, scene.constants, scene.source.credit)
    tags |= command_tags(scene.model, options, sources, [])
    tags[_DESCRIPTION] = "Partly synthetic: the pixels in its mask are from a GAN."
    if credit := own.get(_COPYRIGHT):
        due = [each for each in tags.get(_COPYRIGHT, "").split(". ") if each not in credit]
        own[_COPYRIGHT] = ". ".join([credit.removesuffix("."), *due]) if due else credit
    earlier = own.get(f"{PREFIX}SYNTHETIC")
    masks = [own.get(f"{PREFIX}MASK"), own.get(f"{PREFIX}EARLIER_MASKS")]
    facts = {"SYNTHETIC": "YES" if earlier == "YES" else "PARTLY", "MASK": mask.name}
    facts |= {"EARLIER_MASKS": ", ".join(filter(None, masks))} if any(masks) else {}
    facts |= {"KEPT_BANDS": ", ".join(photo.kept_bands)} if photo.kept_bands else {}
    kept = {key: own[key] for key in tags.keys() & own.keys() if not key.startswith(PREFIX)}
    return tags | prefixed(facts) | kept


def before_and_after(
    photo: Photo,
    versions: Sequence[Raster],
    target: Bands,
    whites: Mapping[Box, int],
    tags: Mapping[str, str],
) -> bytes:
    """A PNG with a row for each of the largest boxes, which have the photo's white there."""

    def shown(raster: Raster, white: int, box: Box) -> Patch:
        values, valid = raster.read(box)
        values = values[photo.drawn]
        return Patch(to_bytes(values, white) if target.is_picture else values, valid)

    rasters = {"Before": photo, "After": versions[0]}
    for number, version in enumerate(versions[1:_PREVIEWED_VERSIONS], 2):
        rasters[f"After, sample {number}"] = version
    boxes = sorted(whites, key=lambda box: -box.area)[:_PREVIEWED_SITES]
    panels = [
        (label, [thumbnail(partial(shown, raster, whites[box]), box, target)])
        for box in boxes
        for label, raster in rasters.items()
    ]
    footer = f"The {len(boxes)} largest of {len(whites)} sites." * (len(whites) > len(boxes))
    return sheet(panels, len(rasters), footer, tags)
