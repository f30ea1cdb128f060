"""Draw vectors as a street map, or translate them in one step."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterDestination

from . import fields, groups
from .algorithm import SYNTHETIC, Algorithm
from .job import QgisJob
from .translate import Translate, output_fields, painting_fields

_KINDS = (
    "Buildings, roads, rail, water and land cover are known by their OpenStreetMap tags, or by a "
    "mapping file for other data. The layers' symbols play no part."
)


class Render(Algorithm):
    NAME, TITLE, COMMAND = "render", "Render vectors as a map", "render"
    HELP = ("Draws vector data as a street map in the style that map2sat knows.", _KINDS)

    def fields(self) -> list[fields.Field]:
        size = fields.positive("RESOLUTION", "Pixel size", None, "The same as PIXEL_SIZE.")
        return [
            *groups.vector_source(),
            *groups.area(),
            *fields.advanced(*groups.grid(), groups.cog(), groups.creation_options()),
            fields.hidden(size),
            groups.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Map"),
        ]

    def work(self, job: QgisJob) -> None:
        source = job.source()
        job.run(source.options, source.paths)
        job.present("OUTPUT", f"{source.name}, map")


class TranslateVectors(Translate):
    NAME, TITLE = "translatevectors", "Translate vectors"
    HELP = ("Turns vector data into a synthetic satellite image.", _KINDS, SYNTHETIC)

    def fields(self) -> list[fields.Field]:
        return [
            *groups.vector_source(),
            *groups.area(),
            *groups.model(),
            *fields.advanced(*groups.grid(), *painting_fields()),
            *output_fields(),
        ]
