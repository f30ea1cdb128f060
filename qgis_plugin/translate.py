"""Translate a layer, or a folder of scenes."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from . import fields
from .algorithm import SYNTHETIC, Algorithm
from .job import QgisJob


def painting_fields() -> list[fields.Field]:
    """The advanced fields of every translation."""
    style = "A picture whose look to follow, or an earlier output whose look to repeat."
    return [
        fields.file("STYLE", "Style picture", "All files (*)", style),
        fields.tick("COG", "Write a Cloud Optimized GeoTIFF", "For serving over the web."),
        fields.device(),
        fields.precision(),
    ]


def output_fields() -> list[fields.Field]:
    return [
        fields.overwrite(),
        QgsProcessingParameterRasterDestination("OUTPUT", "Translation"),
        fields.extra_raster(
            "GRADCAM", "Grad-CAM overlay", "Warm where the model attends. Needs the train extra."
        ),
        fields.extra_raster(
            "STD", "Deviation", "How much several versions differ: high where the model guesses."
        ),
    ]


def painting_options(job: QgisJob) -> list[str]:
    return [f"--model={job.model}", *job.options("SEED", "STYLE", "COG", "DEVICE", "PRECISION")]


def translate_one(job: QgisJob, name: str, options: list[str], *sources: str) -> None:
    options = [*options, *painting_options(job), *job.options("GRADCAM", "STD")]
    job.run("translate", options, *sources)
    job.present("OUTPUT", f"{name}, synthetic ({Path(job.model).stem}, seed {job.value('SEED')})")
    job.present("GRADCAM", f"{name}, Grad-CAM")
    job.present("STD", f"{name}, deviation")


class Translate(Algorithm):
    NAME, TITLE = "translate", "Translate raster"
    HELP = (
        "Turns a street map into a synthetic satellite image on the same grid, or does what "
        "another model has learnt.",
        "A web layer (XYZ, WMS, WMTS) is first drawn over the extent or the polygons, at the "
        "model's scale. Its service's terms apply.",
        SYNTHETIC,
    )

    def fields(self) -> list[fields.Field]:
        return [
            QgsProcessingParameterRasterLayer("INPUT", "Input layer"),
            *fields.area(),
            *fields.model(),
            *fields.advanced(*fields.reading(), fields.as_drawn(), *painting_fields()),
            *output_fields(),
        ]

    def work(self, job: QgisJob) -> None:
        layer = job.raster("INPUT")
        options = [*job.area_options(layer), *job.reading_options()]
        translate_one(job, layer.name, options, job.stage(layer))


class TranslateFolder(Algorithm):
    NAME, TITLE = "translatefolder", "Translate folder"
    HELP = (
        "Translates every raster in a folder and its subfolders, and loads the model once.",
        "A bad scene does not stop the rest. A second run skips those that are finished.",
        SYNTHETIC,
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputVectorLayer("INDEX", "Footprints and status"))

    def fields(self) -> list[fields.Field]:
        mosaic = "Treat adjoining sheets as one scene, so that their edges vanish."
        return [
            fields.folder("INPUT", "Input folder", "Sidecar files are ignored.", optional=False),
            fields.tick("MOSAIC", "The rasters are sheets of one map", mosaic),
            *fields.area(),
            *fields.model(),
            *fields.advanced(*fields.reading(), *painting_fields()),
            fields.overwrite(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Output folder"),
        ]

    def work(self, job: QgisJob) -> dict[str, str]:
        options = [*job.area_options(), *job.options("MOSAIC"), *job.reading_options()]
        report = job.run("translate", [*options, *painting_options(job)], job.value("INPUT"))
        counts = (f"{count} {status}" for status, count in report["counts"].items() if count)
        job.feedback.pushInfo(f"Scenes: {', '.join(counts)}.")
        return {"INDEX": report["index"]}
