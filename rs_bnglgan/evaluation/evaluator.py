"""One evaluation: sets up the meters, passes the tiles through them, and gathers the scores."""

import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..errors import InputError, ModelError, OptionError, RsganError, RsganWarning
from ..inference.runtimes import choose_precision
from ..models.archive import Model
from ..models.bands import Bands
from ..models.devices import full_precision, memory_errors, torch_device
from ..pairs.spec import counted
from ..progress import Progress
from . import backbones
from .backbones import find_published_weights
from .baselines import Baselines, against_real, verdict
from .class_metrics import Agreement
from .feature_metrics import GENERATED, REAL, Perceptual, SetDistances, linear_layers
from .generation import generate
from .legend import Legend
from .metrics import (
    BASELINES,
    METRICS,
    OF_CLASSES,
    OF_LPIPS,
    OF_SETS,
    OF_VERSIONS,
    Evaluation,
    MetricContext,
    Score,
    ScoringOptions,
    Table,
    TileScores,
    shown,
)
from .pixel_metrics import Diversity, Errors, Similarity, SpectralAngle
from .report import RANKED_BY, Examples
from .segmenter_file import Segmenter, load_segmenter
from .selection import FolderTiles, TileSelection
from .tiles import Meter, Tile

_FEW_TILES = 50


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
        self._beside = {
            baseline: [other for meter in meters if (other := meter.for_baseline(baseline))]
            for baseline in BASELINES
        }
        self._first: Tile | None = None
        self._last: Tile | None = None
        self.measured = {name for meter in meters for name in meter.methods}
        self.notes: list[str] = []

    def add(self, tile: Tile, baselines: Baselines | None = None) -> TileScores:
        values = {name: v for meter in self._meters for name, v in meter.add(tile).items()}
        if baselines:
            self._add_beside(baselines.of(tile))
            if self._last:
                self._add_beside({"real": against_real(tile, self._last)})
            self._first, self._last = self._first or tile, tile
        ordered = {name: values[name] for name in METRICS if name in values}
        return TileScores(name=tile.name, box=tile.box, values=ordered)

    def add_unpaired(self, side: int, tile: Tile, baselines: Baselines) -> None:
        mean = baselines.of(tile)["mean"]
        for meters, given in (self._meters, tile), (self._beside["mean"], mean):
            for meter in meters:
                if isinstance(meter, SetDistances):
                    meter.add_to(side, given)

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
        scores = self._with_baselines(scores)
        if counts := [score.tiles for name, score in scores.items() if name in OF_SETS]:
            self._note_sets(counts[0])
        if halved := [
            f"{METRICS[name].label} {shown(name, score.halved)}"
            for name, score in scores.items()
            if score.halved is not None
        ]:
            self.notes.append(
                "For sets, real against real compares one half of the tiles with the other. On "
                f"those terms the generated pictures score {', '.join(halved)}."
            )
        if not self._target.is_picture and any(name in OF_SETS + OF_LPIPS for name in scores):
            self.notes.append("The networks saw three bands, stretched as in the report.")
        return scores

    def table(self, kind: type[Errors | Agreement]) -> Table:
        return next((meter.table() for meter in self._meters if isinstance(meter, kind)), {})

    def _add_beside(self, tiles: dict[str, Tile]) -> None:
        for baseline, tile in tiles.items():
            for meter in self._beside[baseline]:
                meter.add(tile)

    def _with_baselines(self, scores: dict[str, Score]) -> dict[str, Score]:
        if self._first and self._last and self._first is not self._last:
            self._add_beside({"real": against_real(self._first, self._last)})
            self._first = self._last = None
        scores = dict(scores)
        for baseline, meters in self._beside.items():
            for name, theirs in (each for meter in meters for each in meter.scores().items()):
                if name in scores:
                    scores[name] = scores[name].model_copy(update={baseline: theirs.value})
        return scores

    def _note_sets(self, tiles: int) -> None:
        note = "Fewer tiles give a higher FID and FD-DINO, so compare only equal counts and sizes."
        if tiles < _FEW_TILES:
            note = (
                f"FID, KID and FD-DINO compare whole sets, and {tiles} tiles are too few to rank "
                f"models by. Give {_FEW_TILES} or more, or cut smaller ones with --tile."
            )
            warnings.warn(note, RsganWarning, stacklevel=2)
        self.notes.append(note)


class Evaluator:
    """Finds the device and opens the user's own networks, so that a slip shows before any work."""

    def __init__(self, scoring: ScoringOptions) -> None:
        self._started, self._scoring = time.monotonic(), scoring
        self._device = torch_device(scoring.device.removeprefix("torch-"))
        self._published = find_published_weights(scoring.fid_weights)
        path = scoring.segmenter
        self._segmenter = load_segmenter(path, self._device) if path else None
        self.examples: Examples | None = None

    def metrics_for(self, source: Bands, target: Bands) -> tuple[str, ...]:
        """What will be measured of a model with these sides."""
        if self._segmenter:
            _check_fit(self._segmenter, source, target)
        return self._choose(
            MetricContext(target, True, bool(self._segmenter), bool(self._published))
        )

    def of_model(
        self, model: Model, selection: TileSelection, seed: int, progress: Progress
    ) -> Evaluation:
        card = model.card
        scorer = self._scorer(self.metrics_for(card.source, card.target), card.target)
        twice = not scorer.measured.isdisjoint(OF_VERSIONS)
        device = self._scoring.device
        precision = choose_precision(model, self._scoring.precision, device)
        if device == "auto" and precision == "float32":
            device = str(self._device)
        tiles = generate(model, selection, device, seed, precision=precision, twice=twice)
        result = self._run(card.name, selection, scorer, tiles, card.source, progress)
        facts = {"model_sha256": model.sha256, "seed": seed, "precision": precision}
        return result.model_copy(update=facts)

    def of_folders(self, subject: str, folders: FolderTiles, progress: Progress) -> Evaluation:
        target, paired = folders.reader.target, not folders.unpaired_real
        names = self._choose(MetricContext(target, False, False, bool(self._published), paired))
        scorer, tiles = self._scorer(names, target), folders.tiles()
        return self._run(subject, folders, scorer, tiles, None, progress, folders.unpaired_real)

    def _choose(self, context: MetricContext) -> tuple[str, ...]:
        names = context.choose(self._scoring.metrics)
        if not names:
            raise InputError(
                "The folders share no name or ground, and only colour pictures are compared "
                "unpaired. Give each generated file the name of its real one."
            )
        if self._segmenter and set(names).isdisjoint(OF_CLASSES):
            raise OptionError(f"--segmenter is for {', '.join(OF_CLASSES)}. Add one to --metrics.")
        if self._scoring.fid_weights and "fid-published" not in names:
            raise OptionError("--fid-weights is for fid-published. Add that to --metrics.")
        return names

    def _scorer(self, names: tuple[str, ...], target: Bands) -> Scorer:
        return Scorer(names, target, self._device, self._segmenter, self._published)

    def _run(
        self,
        subject: str,
        selection: TileSelection,
        scorer: Scorer,
        tiles: Iterator[Tile | None],
        source: Bands | None,
        progress: Progress,
        unpaired_real: int = 0,
    ) -> Evaluation:
        count, rows, empty = len(selection.blocks), list[TileScores](), 0
        ranking = next(name for name in RANKED_BY if name in scorer.measured)
        self.examples = Examples(ranking, count, source)
        ground = selection.training or (selection.blocks[: unpaired_real or None], selection.reader)
        baselines = Baselines(*ground, with_source=source is not None)
        for number, tile in enumerate(tiles):
            with measuring(self._device):
                if tile is None:
                    empty += 1
                elif unpaired_real:
                    scorer.add_unpaired(
                        REAL if number < unpaired_real else GENERATED, tile, baselines
                    )
                else:
                    rows.append(scorer.add(tile, baselines))
                    self.examples.offer(tile, rows[-1])
            progress((number + 1) / count, f"Scoring tile {number + 1:,} of {count:,}")
        if empty == count:
            raise InputError("No pixel is valid on both sides, so there is nothing to score.")
        with measuring(self._device):
            scores = scorer.scores()
        left_out = [f"Left out, with no valid pixel: {counted(empty, 'tile')}."] * (empty > 0)
        return Evaluation(
            subject=subject,
            data=selection.description,
            device=_named(self._device),
            seconds=round(time.monotonic() - self._started, 1),
            scores=scores,
            verdict=verdict(subject, scores),
            bands=scorer.table(Errors) if "error" in scores else {},
            classes=scorer.table(Agreement),
            notes=(*selection.notes, *left_out, *scorer.notes, *_on_baselines(scores, selection)),
            tiles=tuple(rows),
        )


@contextmanager
def measuring(device: torch.device) -> Iterator[None]:
    """No gradients, and no TF32: with its 10 bits a GPU would not give the CPU's scores."""
    try:
        with torch.inference_mode(), full_precision, memory_errors():
            yield
    except MemoryError as error:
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


def _on_baselines(scores: dict[str, Score], selection: TileSelection) -> Iterator[str]:
    if any(score.mean is not None for score in scores.values()):
        ground = "the training ground" if selection.training else "the scored ground, to their gain"
        yield f"The baselines were fitted to {ground}."


def _named(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def _check_fit(segmenter: Segmenter, source: Bands, target: Bands) -> None:
    card = segmenter.card
    if target.classes:
        raise OptionError("The model makes classes, which are scored without --segmenter.")
    if len(card.centre) != len(target.names):
        raise ModelError(
            f"{segmenter.name} takes {counted(len(card.centre), 'band')}, and the model makes "
            f"{len(target.names)}."
        )
    if card.legend.colours and not source.is_picture:
        raise ModelError(f"{segmenter.name} finds colours, and the model's source is no picture.")
    if card.legend.values and len(source.names) != 1:
        raise ModelError(f"{segmenter.name} finds values, and the model's source has no classes.")
