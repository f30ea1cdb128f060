"""Keeps a benchmark's scores in the model that they are of."""

from collections.abc import Mapping

from rs_bnglgan.evaluation.backbones import DINO, INCEPTION
from rs_bnglgan.models.archive import Model, save_model
from rs_bnglgan.models.card import Scores


def record_scores(model: Model, values: Mapping[str, float], pictures: str, precision: str) -> None:
    """Replace the scores in the card of ``model``'s file. ``pictures`` says what was scored."""
    protocol = (
        f"{pictures}, in {precision}. FID uses timm/{INCEPTION}, not the TensorFlow weights of "
        f"published FIDs; FD-DINO uses timm/{DINO}"
    )
    scores = Scores(protocol=protocol, values=dict(values))
    save_model(model.path, model.card.model_copy(update={"scores": scores}), model.members)
