"""``translate(..., into=...)``: from a source and a photo to the finished files.

1. ``sites`` finds the sites, and the source is opened as a scene on the photo's grid around them.
2. ``redrawing`` fits each site to its surroundings and paints it, into a sparse patch.
3. A VRT lays the patch over the photo, or the photo is copied with the patch in it.
"""

import math
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import rasterio
import shapely

from ...errors import InputError, RsganWarning
from ...files import scratch_beside
from ...geo.box import Box
from ...inference.options import FileOption, Options
from ...models.archive import Model
from ...progress import Progress
from ...raster.interface import Patch, Raster
from ...raster.outputs import Destination, open_outputs
from ...raster.writer import BLOCK, writing
from ..outputs import Output, Picture, Preview, Targets, main_path
from ..reports import Translation
from ..sources import open_scene, open_source
from .copies import name_in_vrt, write_vrt
from .outputs import RedrawnMask, VrtPatch, before_and_after, edit_tags, is_vrt, whole_copy
from .patches import Patched, new_mask, new_patch
from .photo import Photo, open_photo
from .placing import PlacedScene
from .redrawing import LIGHT_METRES, Redrawing
from .sites import Site, box_around, find_sites

_LEAST_MARGIN = 64
_PREVIEW_MARGIN = 0.3


@dataclass(frozen=True)
class PhotoEdit:
    """``names`` are the files of the source, and ``recorded`` what the tags call them."""

    model: Model
    options: Options
    names: Sequence[str]
    recorded: Sequence[str]
    targets: Targets
    overwrite: bool
    progress: Progress

    def write(self) -> Translation:
        options, targets, out = self.options, self.targets, main_path(self.targets)
        assert options.into
        with ExitStack() as stack:
            target = self.model.card.target
            photo = stack.enter_context(
                open_photo(options.into.value, target, options.into_bands, for_gaps=not options.aoi)
            )
            named = (path for each in options.file_options.values() for path in each.files)
            inputs = {*photo.files, *map(Path.resolve, named)}
            self._checked(inputs)  # Finding gaps and reading vectors may take minutes.
            if is_vrt(out):
                name_in_vrt(photo, out)
            sites = find_sites(photo, options.aoi.value if options.aoi else None, self.progress)
            frame = _frame(photo, sites)
            source = stack.enter_context(self._source_on(photo, frame))
            inputs |= {*source.files}
            places = self._checked(inputs)

            pictures = [each for each in targets if isinstance(each, Picture)]
            copies = None
            if not is_vrt(out):
                files = {
                    each: whole_copy(photo, options, targets[each], self.overwrite)
                    for each in pictures
                }
                copies = stack.enter_context(open_outputs(files, inputs, lambda: 1))
            drafts = {
                each: stack.enter_context(scratch_beside(out)) / "output.partial"
                for each in (*pictures, *map(VrtPatch, pictures), RedrawnMask())
            }
            scratch = stack.enter_context(scratch_beside(out))
            stack.enter_context(writing(out))
            scene = stack.enter_context(open_scene(source, self.model, options, scratch=scratch))
            mask = targets[RedrawnMask()]
            tags = {
                each: edit_tags(scene, each.options(options), self.recorded, photo, mask)
                for each in pictures
            }
            box = frame.clipped(photo.grid.box)
            placed = PlacedScene(scene, frame)
            chips, whites = self._redraw(photo, placed, sites, box, drafts, tags, scratch)

            with _patched(photo, box, {each: drafts[VrtPatch(each)] for each in tags}) as versions:
                if path := targets.get(Preview()):
                    drafts[Preview()] = stack.enter_context(scratch_beside(path)) / "preview.png"
                    shown = list(versions.values())
                    png = before_and_after(photo, shown, target, whites, tags[pictures[0]])
                    drafts[Preview()].write_bytes(png)
                if copies:
                    patches = _copied(photo, versions)
                    drafts.update(copies.build(patches, tags, self.progress, "Copying the photo"))
            for each in () if copies else pictures:
                write_vrt(
                    drafts[each], photo, targets[each], targets[VrtPatch(each)], box, tags[each]
                )
            self._checked(inputs)
            for output in reversed(list(targets)):  # The main file is the last to appear.
                places[output].receive(drafts[output])
            if kept := photo.kept_bands:
                _warn(
                    f"The model does not make band {', '.join(kept)} of {photo.name}, so the "
                    "sites keep the old values there."
                )
        return Translation(
            output=out,
            width=photo.grid.width,
            height=photo.grid.height,
            model=self.model.card.name,
            seed=options.seed,
            device=scene.device,
            scale=scene.lattice.scale,
            chips=chips,
            seconds=0,
            samples=tuple(targets[each] for each in pictures),
            preview=targets.get(Preview()),
            precision=scene.precision,
            mask=mask,
            patches=tuple(path for each, path in targets.items() if isinstance(each, VrtPatch)),
        )

    def _checked(self, inputs: set[Path]) -> dict[Output, Destination]:
        places = {
            each: Destination(path, self.overwrite, inputs) for each, path in self.targets.items()
        }
        for place in places.values():
            place.check()
        return places

    @contextmanager
    def _source_on(self, photo: Photo, frame: Box) -> Iterator[Raster]:
        like = FileOption(photo.name, photo.grid.cropped(frame))
        options = replace(self.options, like=like, aoi=None, bounds=None)
        with open_source(self.names, self.model.card, options, self.progress) as source:
            yield source

    def _redraw(
        self,
        photo: Photo,
        placed: PlacedScene,
        sites: Sequence[Site],
        box: Box,
        drafts: Mapping[Output, Path],
        tags: Mapping[Picture, Mapping[str, str]],
        scratch: Path,
    ) -> tuple[int, dict[Box, int]]:
        """Write the patches, over ``box``, and the mask. Returns the chips, and what to preview."""
        chips, undrawn, whites, versions = 0, 0, {}, placed.scene.versions
        with ExitStack() as stack:
            mask = stack.enter_context(
                new_mask(drafts[RedrawnMask()], photo, next(iter(tags.values())))
            )
            patches = [
                stack.enter_context(
                    new_patch(
                        drafts[patch], photo, box, tags[patch.picture], kept=patch in self.targets
                    )
                )
                for patch in map(VrtPatch, tags)
            ]
            for number, site in enumerate(sites):
                redrawing = Redrawing(photo, placed, site)
                for index, (version, patch) in enumerate(zip(versions, patches, strict=True)):
                    report = partial(
                        self._report, number * len(versions) + index, len(sites) * len(versions)
                    )
                    for core, pixels in redrawing.patches(version, scratch, report):
                        patch.put(core, pixels)
                        if not index:
                            mask.put(core, pixels.valid)
                chips, undrawn = chips + redrawing.chips, undrawn + redrawing.undrawn
                around = box_around(site.outline)
                around = around.grown(
                    max(_LEAST_MARGIN, round(_PREVIEW_MARGIN * max(around.shape)))
                )
                whites[around.clipped(photo.grid.box)] = redrawing.white
        if not patches[0].pixels:
            raise InputError(
                f"{self.names[0]} has no valid pixel in the site, so there is nothing "
                "to draw. Check its extent and its CRS."
            )
        if undrawn:
            _warn(
                f"The source does not cover {undrawn // len(versions):,} px of the site, so they "
                "stay as they were."
            )
        return chips, whites

    def _report(self, done: int, count: int, share: float) -> None:
        self.progress((done + share) / count, "Redrawing")


def _frame(photo: Photo, sites: Sequence[Site]) -> Box:
    """All that is read of the source. It may reach past the photo."""
    margin = max(_LEAST_MARGIN, math.ceil(LIGHT_METRES / min(photo.ground)))
    return box_around(shapely.geometrycollections([site.outline for site in sites])).grown(margin)


@contextmanager
def _patched(
    photo: Photo, box: Box, paths: Mapping[Picture, Path]
) -> Iterator[dict[Picture, Patched]]:
    with ExitStack() as stack:
        opened = {each: stack.enter_context(rasterio.open(path)) for each, path in paths.items()}
        yield {each: Patched(photo, patch, box) for each, patch in opened.items()}


def _copied(
    photo: Photo, versions: Mapping[Picture, Patched]
) -> Generator[tuple[Box, Mapping[Picture, Patch]]]:
    """Whole rows of the photo's blocks, so that each is decoded once."""
    rows = BLOCK * min(4, math.ceil(photo.dataset.block_shapes[0][0] / BLOCK))
    for box in photo.grid.box.chips(rows, BLOCK * max(1, 16 // len(versions))):
        yield box, {each: version.read(box) for each, version in versions.items()}


def _warn(message: str) -> None:
    warnings.warn(message, RsganWarning, stacklevel=2)
