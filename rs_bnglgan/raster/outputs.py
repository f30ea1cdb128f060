"""Writes several rasters in one pass. Each is checked before the work and appears whole."""

from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import OptionError
from ..files import name_key, scratch_beside
from ..geo.chips import Box
from ..progress import Progress
from .destination import Destination
from .formats import Format
from .reader import Patch
from .writer import Layout, Writer, writing

Patches = Generator[tuple[Box, Sequence[Patch]]]
"""Boxes that cover a grid, each with a patch for every output, or with none if nothing is valid."""


@dataclass(frozen=True)
class Output:
    """One raster to write."""

    path: Path
    layout: Layout
    form: Format
    overwrite: bool = False


@dataclass(frozen=True)
class _Open:
    output: Output
    destination: Destination
    writer: Writer


@dataclass(frozen=True)
class Outputs:
    """Rasters on one grid. ``scratch`` is a folder beside the first, for working files."""

    _parts: Sequence[_Open]
    scratch: Path

    def build(
        self,
        patches: Patches,
        tags: Sequence[Mapping[str, str]],
        progress: Progress,
        activity: str,
    ) -> list[Path]:
        """Write each output with its ``tags``, and return the finished files, not yet in place."""
        done, area = 0, self._parts[0].output.layout.grid.box.area
        with ExitStack() as stack:
            for part, own in zip(self._parts, tags, strict=True):
                stack.enter_context(part.writer.started(own))
            for box, group in stack.enter_context(closing(patches)):
                for index, part in enumerate(self._parts):
                    with writing(part.output.path):
                        part.writer.put(box, group[index] if group else _blank(part.output, box))
                done += box.area
                progress(done / area, activity)
            finished = []
            for part in self._parts:
                with writing(part.output.path):
                    finished.append(part.writer.finish(progress))
        return finished

    def publish(self, finished: Sequence[Path]) -> None:
        for part in self._parts:
            part.destination.check()
        for part, path in zip(self._parts, finished, strict=True):
            with writing(part.output.path):
                part.destination.receive(path)


def check_distinct(paths: Sequence[Path]) -> None:
    """Refuse two outputs of one name, in any letter case: many disks do not tell cases apart."""
    keys = [name_key(path) for path in paths]
    counts = Counter(keys)
    for path, key in zip(paths, keys, strict=True):
        if counts[key] > 1:
            raise OptionError(f"{path} is named for two outputs. Give each its own name.")


@contextmanager
def open_outputs(
    outputs: Sequence[Output], inputs: Collection[Path], valid_share: Callable[[], float]
) -> Iterator[Outputs]:
    """Refuse all that can be foreseen. ``inputs`` are the files that must survive."""
    check_distinct([output.path for output in outputs])
    destinations = [Destination(output.path, output.overwrite, inputs) for output in outputs]
    for destination in destinations:
        destination.check()
    with ExitStack() as stack:
        folders = [stack.enter_context(scratch_beside(output.path)) for output in outputs]
        stack.enter_context(writing(outputs[0].path))
        parts, needed = [], dict[int, float]()
        for output, destination, folder in zip(outputs, destinations, folders, strict=True):
            writer, disk = Writer(output.layout, output.form, folder), folder.stat().st_dev
            needed[disk] = needed.get(disk, 0) + writer.least_bytes()
            destination.check_room(needed[disk], valid_share)
            parts.append(_Open(output, destination, writer))
        yield Outputs(parts, folders[0])


def _blank(output: Output, box: Box) -> Patch:
    nothing = np.zeros((len(output.layout.band_names), *box.shape), output.layout.dtype)
    return Patch(nothing, np.zeros(box.shape, bool))
