"""One training run: from pairs and settings to the files of the run folder."""

import csv
import io
import math
import platform
from collections.abc import Sequence
from pathlib import Path

import torch
from huggingface_hub import try_to_load_from_cache

from ..errors import TrainingError
from ..files import write_whole
from ..models.card import Card, Training, Variant
from ..models.export import export_model, geometry_of
from ..models.weights import build_networks
from ..networks.discriminators import Discriminators
from ..networks.features import FrozenFeatures
from ..progress import Progress
from .checkpoint import RunState, load_checkpoint, save_checkpoint
from .folder import RunFolder
from .loop import Budget, run_loop
from .pairs import find_pairs, measure_bands, read_pairs
from .previews import Previews
from .recipe import Backbone
from .sampling import PictureStore, Sampler, rarity_weights
from .settings import Settings
from .step import Trainer

_PREVIEW_ROWS = 4


class Run:
    """Reads the pairs and builds everything that trains on them."""

    def __init__(
        self, data: Path, settings: Settings, variant: Variant, seed: int, device: torch.device
    ) -> None:
        self._settings, self._variant, recipe = settings, variant, settings.recipe
        files, held_out = find_pairs(data)
        pairs = read_pairs(files, settings.data.source_side)
        self._pairs = len(files)
        self._pixels = sum(math.prod(target.shape[:2]) for target in pairs.targets)
        self._source = source = measure_bands(pairs.sources)
        self._target = target = measure_bands(pairs.targets)
        shown = held_out[:: math.ceil(len(held_out) / _PREVIEW_ROWS)]
        previewed = read_pairs(shown, settings.data.source_side)
        self._previews = Previews(previewed, source, target, device)
        self._request = settings.model_dump(mode="json", exclude={"model", "data"}) | {
            "source_side": settings.data.source_side,
            "variant": variant,
            "seed": seed,
            "device": device.type,
            "pairs": [self._pairs, self._pixels, *source.spread, *target.spread],
        }

        if device.type == "cuda":
            torch.cuda.set_device(device.index or 0)
            torch.backends.cudnn.benchmark = True
        backbones = [_pretrained(backbone) for backbone in recipe.backbones]
        torch.manual_seed(seed)
        bands = len(source.names), len(target.names)
        channels = [count for backbone in backbones for count in backbone.channels]
        self.trainer = Trainer(
            build_networks(settings.architecture, variant, *bands),
            Discriminators(*bands, recipe.patch_width, channels),
            backbones,
            Sampler(
                PictureStore(pairs.sources, source.centre, source.spread, device),
                PictureStore(pairs.targets, target.centre, target.spread, device),
                rarity_weights(pairs.sources, recipe.rarity),
            ),
            recipe,
        )
        self._state = RunState(self._request)

    def steps_in(self, epochs: float) -> int:
        """An epoch is as many crops as have the area of all the pairs."""
        recipe = self._settings.recipe
        return math.ceil(epochs * self._pixels / (recipe.batch * recipe.crop**2))

    def resume(self, folder: RunFolder) -> None:
        self._state = load_checkpoint(folder.checkpoint, self.trainer, self._request)

    def train(self, folder: RunFolder, budget: Budget, progress: Progress) -> None:
        fresh = not self.trainer.steps

        def save() -> None:
            nonlocal fresh
            if fresh:
                folder.clear_previews()
                fresh = False
            save_checkpoint(folder.checkpoint, self.trainer, self._state)
            write_whole(folder.losses, _as_csv(self._state.history))
            self._previews.write(
                self.trainer.average.generator,
                self._settings.model,
                folder.preview(self.trainer.steps),
            )

        run_loop(self.trainer, self._state, budget, save, progress)

    def export(self, path: Path, command: str) -> None:
        settings, trainer, device = self._settings, self.trainer, self.trainer.device
        # The very last row may cover a single step.
        *_, last = self._state.history[:-1] or self._state.history
        card = Card(
            **settings.model.model_dump(),
            variant=self._variant,
            source=self._source,
            target=self._target,
            architecture=settings.architecture,
            geometry=geometry_of(trainer.average.generator),
            training=Training(
                data=settings.data.description,
                terms=settings.data.terms,
                pairs=self._pairs,
                command=command,
                steps=trainer.steps,
                minutes=round(self._state.seconds / 60, 1),
                hardware=torch.cuda.get_device_name(device)
                if device.type == "cuda"
                else f"{torch.get_num_threads()} {platform.machine()} CPU cores",
                losses={k: round(v, 3) for k, v in last.items() if k not in ("step", "seconds")},
            ),
        )
        export_model(path, card, trainer.average, trainer.discriminators.patch)


def _pretrained(backbone: Backbone) -> FrozenFeatures:
    try:
        # Given the file, timm does not ask the hub whether there is a newer one.
        cached = try_to_load_from_cache(f"timm/{backbone.name}", "model.safetensors")
        weights = cached if isinstance(cached, str) else None
        return FrozenFeatures(backbone.name, backbone.layers, weights)
    except (OSError, RuntimeError, ValueError, LookupError) as error:
        raise TrainingError(
            f"Cannot load the pretrained network timm/{backbone.name}, which the first run "
            f"downloads from huggingface.co: {error} To train without it, give a --config file "
            "with `backbones = []` under [recipe]."
        ) from error


def _as_csv(rows: Sequence[dict[str, float]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows({name: round(value, 4) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()
