"""Show where a model attends."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterDestination, QgsProcessingParameterRasterLayer

from . import fields
from .algorithm import Algorithm
from .job import QgisJob


class Explain(Algorithm):
    NAME, TITLE = "explain", "Explain with Grad-CAM"
    HELP = (
        "Shows which parts of a raster matter most to a model: warm is high.",
        "The colour scale is the same over the whole scene. It needs rsgan's train extra.",
    )

    def fields(self) -> list[fields.Field]:
        instead = "Its number. Without one, the realism of the whole output is explained."
        return [
            QgsProcessingParameterRasterLayer("INPUT", "Input layer"),
            *fields.area(),
            *fields.model(),
            *fields.advanced(
                fields.text("SCORE_BAND", "Output band to explain", instead),
                fields.text("SCORE_CLASS", "Output class to explain", instead),
                *fields.reading(),
                fields.as_drawn(),
                fields.device(),
            ),
            fields.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Grad-CAM overlay"),
            fields.extra_raster("HEAT", "Heat map", "The heat alone, as numbers."),
        ]

    def work(self, job: QgisJob) -> None:
        layer = job.raster("INPUT")
        options = [f"--model={job.model}", *job.reading_options(), *job.options("SEED", "DEVICE")]
        options += job.options("SCORE_BAND", "SCORE_CLASS", "HEAT")
        job.run("explain", [*job.area_options(layer), *options], job.stage(layer))
        job.present("OUTPUT", f"{layer.name}, Grad-CAM")
        job.present("HEAT", f"{layer.name}, heat")
