from .cartography.render import Rendering as Rendering
from .cartography.render import render as render
from .errors import RsganError as RsganError
from .errors import RsganWarning as RsganWarning
from .evaluation.ablate import ablate as ablate
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.metrics import Evaluation as Evaluation
from .evaluation.segmenter import segmenter as segmenter
from .example_files import example as example
from .models.archive import Model as Model
from .models.archive import load_model as load_model
from .pairs.spec import PairSpec as PairSpec
from .quantisation.quantise import Quantisation as Quantisation
from .quantisation.quantise import quantise as quantise
from .training.dry_run import DryRun as DryRun
from .training.train import train as train
from .translation.arrays import translate_array as translate_array
from .translation.explain import ExplainedScenes as ExplainedScenes
from .translation.explain import explain as explain
from .translation.folders import translate_scenes as translate_scenes
from .translation.info import info as info
from .translation.reports import SceneReport as SceneReport
from .translation.reports import ScenesReport as ScenesReport
from .translation.reports import Translation as Translation
from .translation.translate import translate as translate

__version__: str
