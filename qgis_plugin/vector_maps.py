"""Draw vectors as a street map, or translate them in one step."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterCrs,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from . import fields
from .algorithm import SYNTHETIC, Algorithm
from .job import DEFAULT_METRES, QgisJob
from .translate import output_fields, painting_fields, translate_one

_KINDS = (
    "Buildings, roads, rail, water and land cover are known by their OpenStreetMap tags, or by a "
    "mapping file for other data. The layers' symbols play no part."
)
_FILES = "Vector files (*.pbf *.osm *.gpkg *.geojson *.shp *.zip);;All files (*)"


def _source_fields() -> list[fields.Field]:
    kind = QgsProcessing.SourceType.TypeVectorAnyGeometry
    whole = "All of its layers are read. This is the quick way for an .osm.pbf."
    return [
        QgsProcessingParameterMultipleLayers("LAYERS", "Vector layers", kind, optional=True),
        fields.tick("SELECTED_ONLY", "Selected features only", "For each of the vector layers."),
        fields.file("FILE", "Vector file", _FILES, whole),
        fields.mapping(),
        *fields.area(),
    ]


def _grid_fields() -> list[fields.Field]:
    crs = QgsProcessingParameterCrs("CRS", "Output CRS", optional=True)
    like = QgsProcessingParameterRasterLayer("LIKE", "Raster to match", optional=True)
    return [
        fields.helped(crs, "Without one, rsgan picks a projected CRS that suits the place."),
        fields.helped(like, "The output takes its CRS, extent and pixels."),
    ]


def _drawn(job: QgisJob) -> tuple[str, list[str], list[str]]:
    """A name for the result, the options that place it, and the vector files."""
    job.one_of("LAYERS", "FILE")
    layers = job.inputs["LAYERS"]
    options = [*job.area_options(), *job.options("MAPPING", "CRS")]
    options += [f"--like={job.stage(like, DEFAULT_METRES)}" for like in job.inputs["LIKE"]]
    if layers:
        return layers[0].name, options, [job.stage(layer) for layer in layers]
    return Path(job.value("FILE")).name.partition(".")[0], options, [job.value("FILE")]


class Render(Algorithm):
    NAME, TITLE = "render", "Render vectors as a map"
    HELP = ("Draws vector data as a street map in the style that map2sat knows.", _KINDS)

    def fields(self) -> list[fields.Field]:
        size = fields.positive("RESOLUTION", "Pixel size", None, "In metres; 0.9 if not set.")
        return [
            *_source_fields(),
            *fields.advanced(*_grid_fields(), size),
            fields.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Map"),
        ]

    def work(self, job: QgisJob) -> None:
        name, options, sources = _drawn(job)
        job.run("render", [*options, *job.options("RESOLUTION")], *sources)
        job.present("OUTPUT", f"{name}, map")


class TranslateVectors(Algorithm):
    NAME, TITLE = "translatevectors", "Translate vectors"
    HELP = ("Turns vector data into a synthetic satellite image.", _KINDS, SYNTHETIC)

    def fields(self) -> list[fields.Field]:
        return [
            *_source_fields(),
            *fields.model(),
            *fields.advanced(*_grid_fields(), *painting_fields()),
            *output_fields(),
        ]

    def work(self, job: QgisJob) -> None:
        name, options, sources = _drawn(job)
        translate_one(job, name, options, *sources)
