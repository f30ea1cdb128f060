"""Show where a model attends."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterDestination

from . import fields, groups
from .algorithm import Algorithm
from .job import QgisJob

_NETWORK_LAYERS = ["last", *(f"{side}coder{n}" for side in ("de", "en") for n in range(1, 5))]


class Explain(Algorithm):
    NAME, TITLE, COMMAND = "explain", "Explain with Grad-CAM", "explain"
    HELP = (
        "Shows which parts of a layer matter most to a model: warm is high.",
        "The colour scale is the same over the whole scene. It needs rsgan's train extra.",
    )

    def fields(self) -> list[fields.Field]:
        instead = "Its number. Without one, the realism of the whole output is explained."
        within = "Only the output within these polygons is explained."
        return [
            *groups.source(),
            *groups.area(),
            *groups.model(),
            *fields.advanced(
                fields.text("SCORE_BAND", "Output band to explain", instead),
                fields.text("SCORE_CLASS", "Output class to explain", instead),
                fields.polygons("REGION", "Region to explain", within),
                fields.choice("LAYER", "Layer of the network", _NETWORK_LAYERS, "last"),
                groups.file_layers("VECTOR_LAYER"),
                groups.mosaic(),
                *groups.reading(),
                *groups.grid(),
                groups.style(),
                groups.cog(),
                *groups.running(),
            ),
            groups.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Grad-CAM overlay"),
            fields.extra_raster("HEAT", "Heat map", "The heat alone, as numbers."),
            groups.preview(),
        ]

    def work(self, job: QgisJob) -> None:
        source = job.source()
        job.run(source.options, source.paths)
        job.present("OUTPUT", f"{source.name}, Grad-CAM")
        job.present("HEAT", f"{source.name}, heat")
