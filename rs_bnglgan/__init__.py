"""Turn one kind of raster into another with the BnGLGAN paired GAN.

Names load on first use, so that ``rsgan --help`` does not wait for GDAL or torch.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .cartography.render import Rendering, render
    from .errors import RsganError, RsganWarning
    from .evaluation.ablate import ablate
    from .evaluation.evaluate import evaluate
    from .evaluation.results import Evaluation
    from .evaluation.segmenter import segmenter
    from .example_files import example
    from .inference.arrays import translate_array
    from .inference.explain import ExplainedScenes, explain
    from .inference.info import info
    from .inference.reports import SceneReport, ScenesReport
    from .inference.scenes import translate_scenes
    from .inference.translate import Translation, translate
    from .models.archive import Model, load_model
    from .training.dry_run import DryRun
    from .training.quantise import Quantisation, quantise
    from .training.train import train

# ONNX Runtime reads this as it is imported, whether by the runtime or by the exporter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# In a checkout, cli/ and configs/ lie beside the package. This finds them with no install.
if not (Path(__file__).parent / "cli").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

__version__ = "0.4.0"
__all__ = [
    "DryRun",
    "Evaluation",
    "ExplainedScenes",
    "Model",
    "Quantisation",
    "Rendering",
    "RsganError",
    "RsganWarning",
    "SceneReport",
    "ScenesReport",
    "Translation",
    "ablate",
    "evaluate",
    "example",
    "explain",
    "info",
    "load_model",
    "quantise",
    "render",
    "segmenter",
    "train",
    "translate",
    "translate_array",
    "translate_scenes",
]

_HOMES = {
    "DryRun": "training.dry_run",
    "Evaluation": "evaluation.results",
    "ExplainedScenes": "inference.explain",
    "Model": "models.archive",
    "Quantisation": "training.quantise",
    "Rendering": "cartography.render",
    "RsganError": "errors",
    "RsganWarning": "errors",
    "SceneReport": "inference.reports",
    "ScenesReport": "inference.reports",
    "Translation": "inference.translate",
    "ablate": "evaluation.ablate",
    "evaluate": "evaluation.evaluate",
    "example": "example_files",
    "explain": "inference.explain",
    "info": "inference.info",
    "load_model": "models.archive",
    "quantise": "training.quantise",
    "render": "cartography.render",
    "segmenter": "evaluation.segmenter",
    "train": "training.train",
    "translate": "inference.translate",
    "translate_array": "inference.arrays",
    "translate_scenes": "inference.scenes",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
