"""Redraw a site inside a real photo, or fill the photo's gaps."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterDestination,
)

from . import fields, groups
from .algorithm import Algorithm
from .job import QgisJob
from .layer_fields import LayerField, LayersField
from .translate import present_versions


class DrawIntoImagery(Algorithm):
    NAME, TITLE, COMMAND = "drawintoimagery", "Draw a plan into imagery", "translate"
    HELP = (
        "Redraws a site inside a real orthophoto from a plan, in the photo's own colours and "
        "light. With no site, it fills the photo's nodata.",
        "Give what is there today as well, such as OpenStreetMap's layers, so that roads and "
        "roofs run on across the site's edge. The plan covers it.",
        "A .vrt output holds only the redrawn pixels, so it is quick in a photo of any size.",
        "The site's pixels are invented. A mask of them is written beside the output.",
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputRasterLayer("MASK", "Mask of the redrawn pixels"))

    def fields(self) -> list[fields.Field]:
        vectors = QgsProcessing.SourceType.TypeVectorAnyGeometry
        plan = LayerField("INPUT", "Plan", optional=True)
        more = LayersField("LAYERS", "More of the plan", vectors, None, True)
        town = LayersField("TOWN", "What is there today", vectors, None, True)
        extent = QgsProcessingParameterExtent("EXTENT", "Or the site's extent", optional=True)
        whole_file = "All of its layers are read, as of an .osm.pbf."
        unnamed = "From 1, such as 1,2,3, if the photo does not tell them."
        return [
            fields.raster("INTO", "Photo", "It is never changed.", optional=False),
            fields.own(fields.helped(plan, "Vectors, or a street map.")),
            fields.own(fields.helped(more, "A later layer covers an earlier one.")),
            fields.own(fields.helped(town, "It lies under the plan.")),
            fields.own(fields.file("FILE", "Or a file of it", fields.ANY_FILES, whole_file)),
            fields.own(fields.polygons("AOI", "Site", "The polygons to redraw, in any CRS.")),
            fields.own(extent),
            *groups.model(),
            groups.samples(),
            *fields.advanced(
                groups.mapping(),
                fields.text("INTO_BANDS", "The photo's bands to redraw", unnamed),
                groups.cog(),
                groups.creation_options(),
                groups.device(),
            ),
            groups.overwrite(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Edited photo"),
            groups.preview(),
        ]

    def work(self, job: QgisJob) -> dict[str, str]:
        (photo,), file = job.layers("INTO"), job.value("FILE")
        layers = [*job.layers("TOWN"), *job.layers("INPUT"), *job.layers("LAYERS")]
        if not (layers or file):
            raise QgsProcessingException(f"Give {job.label('INPUT')}, or {job.label('TOWN')}.")
        into = job.stage(photo)
        if (
            Path(job.outputs["OUTPUT"]).suffix.lower() == ".vrt"
            and job.scratch in Path(into).parents
        ):
            raise QgsProcessingException(
                f"A VRT must name a file, and {photo.name} is not one as QGIS has it. Write a "
                ".tif, or export the layer first."
            )
        sources = [file] * bool(file) + [job.stage(layer, over=photo) for layer in layers]
        result = job.run([f"--into={into}", *job.area_options()], sources)
        present_versions(job, f"{photo.name}, partly synthetic", result["samples"])
        return {"MASK": result["mask"]}
