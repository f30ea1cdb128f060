"""``translate(..., into=...)``: from a source and a photo to the finished files.

1. ``sites`` finds the sites, and the source is opened as a scene on the photo's grid around them.
2. ``redrawing`` fits each site to its surroundings and paints it, into a sparse patch.
3. A VRT lays the patch over the photo, or the photo is copied with the patch in it.
"""

import math
import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import rasterio
import shapely

from ...errors import InputError, RsganWarning
from ...files import scratch_beside
from ...geo.box import Box
from ...inference.options import FileOption, Options
from ...inference.resolution import working_size
from ...models.archive import Model
from ...models.card import Card
from ...progress import Progress
from ...raster.arguments import HeldName
from ...raster.interface import Patch
from ...raster.outputs import Destination, OutputFiles, open_outputs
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

_LEAST_MARGIN = 96
_PREVIEW_MARGIN = 0.3
_COARSEST = 16


class _Patches(NamedTuple):
    """They cover ``box`` of the photo. ``drafts`` are where each output is until all are whole."""

    photo: Photo
    box: Box
    drafts: Mapping[Output, Path]
    tags: Mapping[Picture, Mapping[str, str]]


class _Redrawn(NamedTuple):
    """``whites`` has a box around each site, with the photo's value of white there."""

    chips: int
    whites: Mapping[Box, int]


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
            name, bands = options.into.value, options.into_bands
            photo = stack.enter_context(
                open_photo(name, self.model.card.target, bands, for_gaps=not options.aoi)
            )
            named = (path for each in options.file_options.values() for path in each.files)
            inputs = {*photo.files, *map(Path.resolve, named)}
            inputs.update(name.files if isinstance(name, HeldName) else ())
            self._checked(inputs)  # Finding gaps and reading vectors may take minutes.
            _check_scale(photo, self.model.card, options.resolution)
            if is_vrt(out):
                name_in_vrt(photo, out)
            sites = find_sites(photo, options.aoi.value if options.aoi else None, self.progress)
            frame = _frame(photo, sites)
            on_photo = replace(
                options, like=FileOption(name, photo.grid.cropped(frame)), aoi=None, bounds=None
            )
            source = stack.enter_context(
                open_source(self.names, self.model.card, on_photo, self.progress)
            )
            inputs.update(source.files)
            self._checked(inputs)
            copies = None
            if not is_vrt(out):
                copy = partial(whole_copy, photo, options, overwrite=self.overwrite)
                files = {each: copy(targets[each]) for each in self._pictures}
                copies = stack.enter_context(open_outputs(files, inputs, lambda: 1))
            scratch = stack.enter_context(scratch_beside(out))
            stack.enter_context(writing(out))
            drafts = {
                each: stack.enter_context(scratch_beside(targets.get(each, out))) / "output.partial"
                for each in (*targets, *map(VrtPatch, self._pictures))
            }
            scene = stack.enter_context(open_scene(source, self.model, options, scratch=scratch))
            tags = {
                each: edit_tags(scene, each.options(options), self.recorded, photo, self._mask)
                for each in self._pictures
            }
            box = frame.clipped(photo.grid.box)
            patches = _Patches(photo, box, drafts, tags)
            redrawn = self._redraw(patches, PlacedScene(scene, frame), sites, scratch)
            drafts |= self._assemble(patches, copies, redrawn.whites)
            for output, place in reversed(self._checked(inputs).items()):  # The main file is last.
                place.receive(drafts[output])
            if kept := photo.kept_bands:
                _warn(
                    f"The model does not make band {', '.join(kept)} of {photo.name}, so that "
                    "keeps its old values in the site."
                )
        return Translation(
            output=out,
            width=photo.grid.width,
            height=photo.grid.height,
            model=self.model.card.name,
            seed=options.seed,
            device=scene.device,
            scale=scene.lattice.scale,
            chips=redrawn.chips,
            seconds=0,
            samples=tuple(targets[each] for each in self._pictures),
            preview=targets.get(Preview()),
            precision=scene.precision,
            mask=self._mask,
            patches=tuple(path for each, path in targets.items() if isinstance(each, VrtPatch)),
        )

    @property
    def _pictures(self) -> list[Picture]:
        return [each for each in self.targets if isinstance(each, Picture)]

    @property
    def _mask(self) -> Path:
        return self.targets[RedrawnMask()]

    def _checked(self, inputs: set[Path]) -> dict[Output, Destination]:
        places = {
            each: Destination(path, self.overwrite, inputs) for each, path in self.targets.items()
        }
        for place in places.values():
            place.check()
        return places

    def _redraw(
        self, patches: _Patches, placed: PlacedScene, sites: Sequence[Site], scratch: Path
    ) -> _Redrawn:
        """Write the patches and the mask."""
        photo, box, drafts, tags = patches
        chips, undrawn, whites, versions = 0, 0, dict[Box, int](), placed.scene.versions
        with ExitStack() as stack:
            first = tags[self._pictures[0]]
            mask = stack.enter_context(new_mask(drafts[RedrawnMask()], photo, first))
            create = partial(new_patch, photo=photo, box=box, kept=is_vrt(main_path(self.targets)))
            files = [
                stack.enter_context(create(drafts[VrtPatch(each)], tags=tags[each]))
                for each in tags
            ]
            for number, site in enumerate(sites):
                redrawing = Redrawing(photo, placed, site)
                for index, (version, file) in enumerate(zip(versions, files, strict=True)):
                    report = partial(self._report, number * len(files) + index, len(sites))
                    for core, patch in redrawing.patches(version, scratch, report):
                        file.put(core, patch)
                        if not index:
                            mask.put(core, patch.valid)
                chips, undrawn = chips + redrawing.chips, undrawn + redrawing.undrawn
                around = box_around(site.outline)
                margin = max(_LEAST_MARGIN, round(_PREVIEW_MARGIN * max(around.shape)))
                whites[around.grown(margin).clipped(photo.grid.box)] = redrawing.white
        if not files[0].pixels:
            raise InputError(
                f"{self.names[0]} has no valid pixel in the site, so there is nothing to draw. "
                "Check its extent and its CRS."
            )
        if undrawn:
            _warn(
                f"The source does not cover {undrawn // len(files):,} px of the site, so they stay "
                "as they were."
            )
        return _Redrawn(chips, whites)

    def _assemble(
        self, patches: _Patches, copies: OutputFiles[Picture] | None, whites: Mapping[Box, int]
    ) -> dict[Output, Path]:
        """Write the preview, and the ``copies`` or else the VRTs. Returns where the copies are."""
        (photo, box, drafts, tags), targets = patches, self.targets
        with ExitStack() as stack:
            versions = {
                each: Patched(
                    photo, stack.enter_context(rasterio.open(drafts[VrtPatch(each)])), box
                )
                for each in tags
            }
            if Preview() in targets:
                shown, first = list(versions.values()), tags[self._pictures[0]]
                png = before_and_after(photo, shown, self.model.card.target, whites, first)
                drafts[Preview()].write_bytes(png)
            if copies:
                pixels = _copied(photo, versions)
                return dict(copies.build(pixels, tags, self.progress, "Copying the photo").items())
        for each in tags:
            write_vrt(drafts[each], photo, targets[each], targets[VrtPatch(each)], box, tags[each])
        return {}

    def _report(self, done: int, sites: int, share: float) -> None:
        self.progress((done + share) / (sites * self.options.samples), "Redrawing")


def _check_scale(photo: Photo, card: Card, resolution: str | float) -> None:
    size = resolution == "auto" and working_size(photo.grid, card, resolution)
    if size and min(photo.ground) > _COARSEST * size:
        raise InputError(
            f"The pixels of {photo.name} are {min(photo.ground):,.0f} m and the model's are "
            f"{size:g} m, so little that it draws would show. Give a finer photo, with pixels of "
            f"at most {_COARSEST * size:g} m."
        )


def _frame(photo: Photo, sites: Sequence[Site]) -> Box:
    """All that is read of the source. It may reach past the photo."""
    margin = max(_LEAST_MARGIN, math.ceil(LIGHT_METRES / min(photo.ground)))
    return box_around(shapely.geometrycollections([site.outline for site in sites])).grown(margin)


def _copied(
    photo: Photo, versions: Mapping[Picture, Patched]
) -> Generator[tuple[Box, Mapping[Picture, Patch]]]:
    """Whole rows of the photo's blocks, so that each is decoded once."""
    rows = BLOCK * min(4, math.ceil(photo.dataset.block_shapes[0][0] / BLOCK))
    for box in photo.grid.box.chips(rows, BLOCK * max(1, 16 // len(versions))):
        yield box, {each: version.read(box) for each, version in versions.items()}


def _warn(message: str) -> None:
    warnings.warn(message, RsganWarning, stacklevel=2)
