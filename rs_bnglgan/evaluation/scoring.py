"""Sets up the meters for some metrics, and passes tiles through them."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..errors import InputError, RsganError, RsganWarning
from ..models.bands import Bands
from ..models.devices import full_precision
from . import backbones
from .catalogue import METRICS, OF_CLASSES, OF_LPIPS, OF_SETS
from .classes import Agreement
from .legend import Legend
from .meter import Meter
from .perceptual import Perceptual, linear_layers
from .pixels import Diversity, Errors, Similarity, SpectralAngle
from .results import Score, Table, TileScores
from .segmenter_file import Segmenter
from .sets import SetDistances
from .tiles import Tile

_FEW_TILES = 50


@contextmanager
def measuring(device: torch.device) -> Iterator[None]:
    """No gradients, and no TF32: with its 10 bits a GPU would not give the CPU's scores."""
    try:
        with torch.inference_mode(), full_precision:
            yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise RsganError(f"The {device} ran out of memory. Give a smaller --tile.") from error


def fetch_weights(names: Collection[str]) -> None:
    """Fail now, not after hours of training, if these metrics lack their networks."""
    needs = {
        backbones.INCEPTION: ("fid", "kid"),
        backbones.DINO: ("fd-dino",),
        backbones.VGG: OF_LPIPS,
    }
    for network, users in needs.items():
        if any(name in users for name in names):
            backbones.metric_weights(network)
    if any(name in OF_LPIPS for name in names):
        linear_layers()


class Scorer:
    """``names`` are the metrics to report. ``notes`` fills as ``scores`` finds things to say."""

    def __init__(
        self,
        names: tuple[str, ...],
        target: Bands,
        device: torch.device,
        segmenter: Segmenter | None = None,
        published_weights: Path | None = None,
    ) -> None:
        def among(*group: str) -> list[str]:
            return [name for name in names if name in group]

        fetch_weights(names)
        self._names, self._target = names, target
        # These two cost little, and so tiles can always be ranked.
        meters: list[Meter] = [
            Agreement(Legend(values=target.classes)) if target.classes else Errors(target)
        ]
        if chosen := among("fid", "kid"):
            meters.append(SetDistances(backbones.inception(device), chosen, device))
        if chosen := among("fd-dino"):
            meters.append(SetDistances(backbones.dino(device), chosen, device))
        if (chosen := among("fid-published")) and published_weights:
            published = backbones.published_inception(published_weights, device)
            meters.append(SetDistances(published, chosen, device))
        if chosen := among(*OF_LPIPS):
            meters.append(Perceptual(chosen, device))
        if among("ssim"):
            meters.append(Similarity(target, device))
        if among("spectral-angle"):
            meters.append(SpectralAngle())
        if among("diversity"):
            meters.append(Diversity(target))
        if among(*OF_CLASSES) and segmenter:
            meters.append(Agreement(segmenter.card.legend, segmenter))
        self._meters = meters
        self.measured = {name for meter in meters for name in meter.methods}
        self.notes: list[str] = []

    def add(self, tile: Tile) -> TileScores:
        values = {name: v for meter in self._meters for name, v in meter.add(tile).items()}
        ordered = {name: values[name] for name in METRICS if name in values}
        return TileScores(name=tile.name, box=tile.box, values=ordered)

    def add_unpaired(self, side: int, tile: Tile) -> None:
        for meter in self._meters:
            if isinstance(meter, SetDistances):
                meter.add_to(side, tile)

    def scores(self) -> dict[str, Score]:
        found = {name: s for meter in self._meters for name, s in meter.scores().items()}
        scores = {name: found[name] for name in self._names if name in found}
        lacking: dict[str, list[str]] = {}
        for meter in self._meters:
            for name in meter.methods:
                if name in self._names and name not in scores:
                    lacking.setdefault(meter.needs, []).append(METRICS[name].label)
        missed = [f"No {', '.join(labels)}: that takes {why}." for why, labels in lacking.items()]
        if not scores:
            raise InputError(f"Nothing could be scored. {' '.join(missed)}")
        self.notes += missed
        if counts := [score.tiles for name, score in scores.items() if name in OF_SETS]:
            self._note_sets(counts[0])
        if not self._target.is_picture and any(name in OF_SETS + OF_LPIPS for name in scores):
            self.notes.append("The networks saw three bands, stretched as in the report.")
        return scores

    def table(self, kind: type[Errors | Agreement]) -> Table:
        return next((meter.table() for meter in self._meters if isinstance(meter, kind)), {})

    def _note_sets(self, tiles: int) -> None:
        note = "Fewer tiles give a higher FID and FD-DINO, so compare only equal counts and sizes."
        if tiles < _FEW_TILES:
            note = (
                f"FID, KID and FD-DINO compare whole sets, and {tiles} tiles are too few to rank "
                f"models by. Give {_FEW_TILES} or more, or cut smaller ones with --tile."
            )
            warnings.warn(note, RsganWarning, stacklevel=2)
        self.notes.append(note)
