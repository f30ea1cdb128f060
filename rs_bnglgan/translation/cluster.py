"""Runs whole scenes, or the blocks of one scene, on a Dask cluster.

A block travels with the pixels around it. Dask runs a task again if its worker dies.
"""

import copyreg
import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..cartography.kinds import Drawn, KindRaster
from ..errors import OptionError, RsganError, RsganWarning, needs_extra
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..inference.held_kinds import HeldKinds
from ..inference.kind_planes import KindInput
from ..inference.options import Options
from ..inference.scene import Scene, SceneConstants, chip_shape, context, lattice_context
from ..models.archive import Model
from ..parallel import in_order
from ..progress import Progress
from ..raster.interface import Mask, Patch, Raster
from ..raster.parts import Stencil
from ..raster.regrid import Regridded
from .batch import overheard
from .outputs import RasterOutput
from .pipeline import OutputPatches, Pipeline

with needs_extra("--scheduler", "cluster"):
    import dask.config
    from distributed import Client, Future, KilledWorker
    from distributed.comm.addressing import get_address_host_port
    from distributed.utils import silence_logging_cmgr

type Task[Result] = Callable[[Model], Result]
Waiting = Callable[[str], None]
"""Told what is awaited, about twice a second. It may raise, to give up."""

CONNECT_SECONDS = 10
WORKER_SECONDS = 300
_POLL_SECONDS = 0.5
_USUAL_SIDE, _LARGEST_SIDE = 1024, 2048
_FINEST = 1 / 8
_ALIKE = "The scheduler and every worker need the same releases of Python, Dask and rsgan."

# A WindowsPath cannot be unpickled on Linux, nor a PosixPath on Windows. A Path can on both.
copyreg.pickle(type(Path()), lambda path: (Path, (path.as_posix(),)))


class Cluster:
    def __init__(self, client: Client, model: Model) -> None:
        self._client, self._attended = client, time.monotonic()
        # As a task's result, and not scattered, it can be made again after a worker is lost.
        self._model = client.submit(partial(replace, model), pure=False)

    @property
    def threads(self) -> int:
        with self._blaming_the_cluster():
            return sum(self._client.nthreads().values())  # type: ignore[no-untyped-call]

    def run[Result](self, task: Task[Result], waiting: Waiting) -> Result:
        """``task(model)``, on some worker. Any number of threads may call this."""
        result: Result = self._result(self._submit(task), waiting)
        return result

    def in_order[Result](
        self, tasks: Iterable[Task[Result] | None], waiting: Waiting
    ) -> Generator[Result | None]:
        """The result of each, or None for None, with enough in hand to keep every worker busy."""
        pending: deque[Future[Any] | None] = deque()
        for task in tasks:
            pending.append(task and self._submit(task))
            ahead = 2 * self.threads + 2
            while len(pending) > ahead:
                yield self._result(pending.popleft(), waiting)
        while pending:
            yield self._result(pending.popleft(), waiting)

    def pipeline(
        self,
        scene: Scene,
        options: Options,
        outputs: Sequence[RasterOutput],
        part: Stencil,
        progress: Progress,
    ) -> "RemotePipeline":
        # Workers read no source, so what says how to draw or cut it need not go with each block.
        options = replace(options, aoi=None, mapping=None, like=None)
        options = replace(options, resolution=scene.options.resolution)
        return RemotePipeline(self, scene, options, outputs, part, progress)

    def _submit(self, task: Task[Any]) -> "Future[Any]":
        with self._blaming_the_cluster():
            return self._client.submit(partial(rsgan, __version__, task), self._model, pure=False)

    def _result(self, future: "Future[Any] | None", waiting: Waiting) -> Any:
        if future is None:
            return None
        while True:
            with self._blaming_the_cluster():
                with suppress(TimeoutError):  # A limit on result() would cut its transfer short.
                    future.exception(_POLL_SECONDS)  # type: ignore[no-untyped-call]
                if future.done():  # type: ignore[no-untyped-call]
                    result, messages = future.result()
                    self._attended = time.monotonic()
                    break
            if has_workers := self.threads > 0:
                self._attended = time.monotonic()
            elif time.monotonic() - self._attended > WORKER_SECONDS:
                raise RsganError(
                    f"The cluster has had no worker for {WORKER_SECONDS} seconds. Start one: "
                    "dask worker ADDRESS"
                )
            waiting("Translating" if has_workers else "Waiting for a worker")
        for message in messages:
            warnings.warn(message, RsganWarning, stacklevel=2)
        return result

    @contextmanager
    def _blaming_the_cluster(self) -> Iterator[None]:
        try:
            yield
        except RsganError:
            raise
        except KilledWorker as error:
            raise RsganError(
                f"Several workers died on one task. Give them more memory, or give a smaller "
                f"--chip. {_ALIKE}"
            ) from error
        except Exception as error:  # A lost connection, or whatever unpickling raised there.
            if self._client.status != "running" or "connection-lost" in str(error):
                raise RsganError(
                    "The connection to the scheduler was lost. Start it, and run this again."
                ) from error
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise RsganError(f"The cluster failed: {cause.rstrip('.')}. {_ALIKE}") from error


@dataclass
class _Excerpt(Raster):
    """A ``Raster`` that holds only ``window`` of its grid."""

    grid: Grid
    window: Box
    patch: Patch
    masked: bool

    def read(self, box: Box) -> Patch:
        assert box.clipped(self.window) == box, f"{box} is not in {self.window}"
        place = box.inside(self.window)
        return Patch(self.patch.values[:, *place], self.patch.valid[place])


@dataclass
class _DrawnExcerpt(_Excerpt):
    """Of vectors, whose kinds travel with it."""

    kinds: HeldKinds

    def kinds_on(self, lattice: Lattice) -> KindRaster:
        return self.kinds


@dataclass
class _RegriddedExcerpt(_Excerpt):
    """Of a source on another grid, which travels in the pixels of the lattice."""

    fine: _Excerpt
    numbered: Lattice

    def on_lattice(self, lattice: Lattice) -> tuple[Raster, Lattice]:
        return self.fine, self.numbered


@dataclass(frozen=True)
class _RemoteBlock:
    """A ``Stencil`` of one chip, with all else that painting it takes but the model."""

    box: Box
    wanted: Mask
    excerpt: _Excerpt
    options: Options
    lattice: Lattice
    constants: SceneConstants
    outputs: Sequence[RasterOutput]

    def mask(self, box: Box) -> Mask:
        return self.wanted[box.inside(self.box)]

    def paint(self, model: Model) -> list[tuple[Box, Mapping[RasterOutput, Patch]]]:
        scene = Scene(model, self.options, self.excerpt, self.lattice, self.constants)
        return list(Pipeline(scene, self.outputs, self).patches(shape=self.box.shape))


@dataclass
class RemotePipeline:
    """A ``Pipeline`` whose chips are read and written here, and painted by the workers."""

    cluster: Cluster
    scene: Scene
    options: Options
    outputs: Sequence[RasterOutput]
    part: Stencil
    progress: Progress
    painted: int = 0

    def patches(self) -> OutputPatches:
        scene, whole = self.scene, self.part.box
        if min(scene.lattice.scale) < _FINEST:
            raise OptionError(
                "The input is over 8 times as fine as the model, so sending it to workers would "
                "take longer than painting it. Leave --scheduler out."
            )
        sides = chip_shape(scene.model.card, self.options, scene.lattice, _USUAL_SIDE)
        shape = [min(side, _LARGEST_SIDE) for side in sides]
        done = 0

        def waiting(activity: str) -> None:
            self.progress(done / whole.area, activity)

        with (
            closing(in_order(self._block, whole.chips(*shape), 2)) as blocks,
            closing(
                self.cluster.in_order((each.paint if each else None for each in blocks), waiting)
            ) as results,
        ):
            for box, parts in zip(whole.chips(*shape), results, strict=True):
                self.painted += parts is not None
                done += box.area
                for piece, patches in parts or [(box.moved(-box.top, -box.left), {})]:
                    yield piece.moved(box.top - whole.top, box.left - whole.left), patches

    def _block(self, box: Box) -> _RemoteBlock | None:
        scene = self.scene
        if not (wanted := self.part.mask(box)).any():
            return None
        source, lattice = scene.source, scene.lattice
        margin = context(scene.model.card, self.options, lattice, masked=source.masked)
        window = box.grown(margin).clipped(scene.grid.box)
        if isinstance(scene.input, KindInput) and isinstance(source, Drawn):
            where = lattice.needed_for(box).grown(lattice_context(scene.model.card, self.options))
            blank = Patch(np.empty((0, *box.shape), np.uint8), np.ones(box.shape, bool))
            kinds = HeldKinds(where, scene.input.kinds.read(where))
            excerpt: _Excerpt = _DrawnExcerpt(scene.grid, box, blank, False, kinds)
        elif isinstance(source, Regridded):
            fine, numbered = source.on_lattice(lattice)
            reach = context(scene.model.card, self.options, numbered, masked=fine.masked)
            near = numbered.native_box(lattice.needed_for(box).grown(reach)).clipped(fine.grid.box)
            if min(near.shape) <= 0:
                return None
            held = _Excerpt(fine.grid, near, fine.read(near), fine.masked)
            patch = source.read(box)
            excerpt = _RegriddedExcerpt(scene.grid, box, patch, source.masked, held, numbered)
        else:
            excerpt = _Excerpt(scene.grid, window, source.read(window), source.masked)
        if not (wanted & excerpt.read(box).valid).any():
            return None
        return _RemoteBlock(
            box, wanted, excerpt, self.options, lattice, scene.constants, self.outputs
        )


@contextmanager
def connected(scheduler: str | Client, model: Model) -> Iterator[Cluster]:
    """A client that is given stays open."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            stack.enter_context(_without_tracebacks())
            scheduler = stack.enter_context(closing(_client(scheduler)))
        # Dask warns of large tasks, and these carry pixels on purpose.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
        )
        yield Cluster(scheduler, model)


def _without_tracebacks() -> AbstractContextManager[None]:
    """Dask logs several for a lost scheduler, where one line will do."""
    verbose = logging.getLogger(__name__).isEnabledFor(logging.DEBUG)
    return nullcontext() if verbose else silence_logging_cmgr(logging.CRITICAL)


def _client(scheduler: str) -> Client:
    try:
        get_address_host_port(scheduler)  # A client that fails on it takes long to close.
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, NotImplementedError) as error:
        raise OptionError(
            f"--scheduler takes an address such as tcp://10.0.0.1:8786, not {scheduler} ({error})."
        ) from error
    except OSError as error:
        raise RsganError(
            f"No Dask scheduler answers at {scheduler}. Start one with: dask scheduler"
        ) from error


def rsgan[Result](version: str, task: Task[Result], model: Model) -> tuple[Result, list[str]]:
    """What a worker runs. Dask's dashboard shows its name."""
    if version != __version__:
        raise RsganError(f"A worker has rsgan {__version__}, and this is {version}. {_ALIKE}")
    with overheard() as messages:
        return task(model), list(dict.fromkeys(messages))
