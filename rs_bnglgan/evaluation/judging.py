"""One evaluation: from a model's pairs, or from two folders, to scores and examples."""

import time
from collections.abc import Iterator

import torch

from ..errors import InputError, ModelError, OptionError
from ..inference.runtimes import choose_precision
from ..models.archive import Model
from ..models.bands import Bands
from ..models.devices import torch_device
from ..progress import Progress
from .backbones import find_published_weights
from .catalogue import OF_CLASSES, OF_VERSIONS, Means
from .classes import Agreement
from .examples import RANKED_BY, Examples
from .folders import Folders
from .generation import generate
from .options import Scoring
from .pixels import Errors
from .results import Evaluation, TileScores
from .scoring import Scorer, measuring
from .segmenter_file import Segmenter, load_segmenter
from .selection import Selection, counted
from .sets import GENERATED, REAL
from .tiles import Tile


class Judge:
    """Finds the device and opens the user's own networks, so that a slip shows before any work."""

    def __init__(self, scoring: Scoring) -> None:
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
        return self._choose(Means(target, True, bool(self._segmenter), bool(self._published)))

    def of_model(
        self, model: Model, selection: Selection, seed: int, progress: Progress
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

    def of_folders(self, subject: str, folders: Folders, progress: Progress) -> Evaluation:
        target, paired = folders.reader.target, not folders.unpaired_real
        names = self._choose(Means(target, False, False, bool(self._published), paired))
        scorer, tiles = self._scorer(names, target), folders.tiles()
        return self._run(subject, folders, scorer, tiles, None, progress, folders.unpaired_real)

    def _choose(self, means: Means) -> tuple[str, ...]:
        names = means.choose(self._scoring.metrics)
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
        selection: Selection,
        scorer: Scorer,
        tiles: Iterator[Tile | None],
        source: Bands | None,
        progress: Progress,
        unpaired_real: int = 0,
    ) -> Evaluation:
        count, rows, empty = len(selection.blocks), list[TileScores](), 0
        ranking = next(name for name in RANKED_BY if name in scorer.measured)
        self.examples = Examples(ranking, count, source)
        for number, tile in enumerate(tiles):
            with measuring(self._device):
                if tile is None:
                    empty += 1
                elif unpaired_real:
                    scorer.add_unpaired(REAL if number < unpaired_real else GENERATED, tile)
                else:
                    rows.append(scorer.add(tile))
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
            bands=scorer.table(Errors) if "error" in scores else {},
            classes=scorer.table(Agreement),
            notes=(*selection.notes, *left_out, *scorer.notes),
            tiles=tuple(rows),
        )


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
