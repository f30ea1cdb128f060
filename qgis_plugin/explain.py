"""Show where a model attends."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterDestination, QgsProcessingParameterRasterLayer

from . import fields
from .algorithm import Algorithm
from .job import Job


class Explain(Algorithm):
    NAME, TITLE = "explain", "Explain with Grad-CAM"
    HELP = (
        "Shows which parts of a raster matter most to a model: warm is high.",
        "The colour scale is the same over the whole scene. It needs rsgan's train extra.",
    )

    def fields(self) -> list[fields.Field]:
        return [
            QgsProcessingParameterRasterLayer("INPUT", "Input layer"),
            *fields.area(),
            *fields.model(),
            *fields.advanced(*fields.reading(), fields.as_drawn(), fields.device()),
            fields.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Grad-CAM overlay"),
        ]

    def work(self, job: Job) -> None:
        layer = job.raster("INPUT")
        options = [f"--model={job.model}", *job.options("SEED", "BANDS", "RESOLUTION", "DEVICE")]
        job.run("explain", [*job.area_options(layer), *options], job.stage(layer))
        job.present("OUTPUT", f"{layer.name}, Grad-CAM")
