"""Translate a layer, or a folder of scenes."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
)

from . import fields, groups
from .algorithm import SYNTHETIC, Algorithm
from .job import QgisJob

_LABELS = "The class of each pixel, such as building, road or forest."
_GRADCAM = "Warm where the model attends. Needs the train extra."
_DEVIATION = "How much several versions differ: high where the model guesses."


def painting_fields() -> list[fields.Field]:
    """The advanced fields of every translation."""
    kept = "Otherwise only the first is written beside their deviation."
    return [
        groups.style(),
        groups.samples(),
        fields.tick("KEEP_SAMPLES", "With a deviation, keep every version", kept),
        groups.classes(),
        groups.cog(),
        fields.tick(
            "WEB_OPTIMISED", "Write it web-optimised", "On the grid of Web Mercator tiles."
        ),
        groups.creation_options(),
        fields.text("NODATA", "Output nodata value", "A number, in place of a mask."),
        *groups.running(),
        fields.whole("OVERLAP", "Chip overlap", None, "In pixels, if more than the halo.", least=0),
        fields.text("SCHEDULER", "Dask scheduler", "A cluster's address. Needs the cluster extra."),
    ]


def output_fields() -> list[fields.Field]:
    return [
        groups.overwrite(),
        QgsProcessingParameterRasterDestination("OUTPUT", "Translation"),
        fields.extra_raster("LABELS", "Labels", _LABELS),
        fields.extra_raster("GRADCAM", "Grad-CAM overlay", _GRADCAM),
        fields.extra_raster("STD", "Deviation", _DEVIATION),
        groups.preview(),
    ]


class Translate(Algorithm):
    NAME, TITLE, COMMAND = "translate", "Translate layer", "translate"
    HELP: tuple[str, ...] = (
        "Turns a street map, vectors or the styled project into a synthetic satellite image, or "
        "does what another model has learnt.",
        "A web layer or the project is first drawn at the model's scale, over the extent, the "
        "polygons or the map's view. A web service's terms apply.",
        SYNTHETIC,
    )

    def fields(self) -> list[fields.Field]:
        return [
            *groups.source(),
            *groups.area(),
            *groups.model(),
            *fields.advanced(groups.file_layers(), groups.mosaic(), *groups.reading()),
            *fields.advanced(*groups.grid(), *painting_fields()),
            *output_fields(),
        ]

    def work(self, job: QgisJob) -> None:
        source = job.source()
        result = job.run(source.options, source.paths)
        present_versions(job, f"{source.name}, synthetic", result["samples"])
        job.present("LABELS", f"{source.name}, labels")
        job.present("GRADCAM", f"{source.name}, Grad-CAM")
        job.present("STD", f"{source.name}, deviation")


def present_versions(job: QgisJob, name: str, paths: list[str]) -> None:
    """The first is OUTPUT itself."""
    for seed, path in enumerate([None, *paths[1:]], job.value("SEED")):
        job.present("OUTPUT", f"{name} ({Path(job.model).stem}, seed {seed})", path)


class TranslateFolder(Algorithm):
    NAME, TITLE, COMMAND = "translatefolder", "Translate folder", "translate"
    HELP = (
        "Translates every raster in a folder and its subfolders, and loads the model once.",
        "A bad scene does not stop the rest. A second run skips those that are finished.",
        SYNTHETIC,
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputVectorLayer("INDEX", "Footprints and status"))

    def fields(self) -> list[fields.Field]:
        folder = fields.folder("INPUT", "Input folder", "Sidecars are ignored.", optional=False)
        return [
            fields.own(folder),
            groups.mosaic(),
            *groups.area(),
            *groups.model(),
            *fields.advanced(
                *groups.reading(),
                fields.choice("FORMAT", "Output format", ["tif", "png", "jpg"], "tif"),
                *painting_fields(),
            ),
            groups.overwrite(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Output folder"),
            fields.extra_folder("LABELS", "Folder of labels", _LABELS),
            fields.extra_folder("GRADCAM", "Folder of Grad-CAM overlays", _GRADCAM),
            fields.extra_folder("STD", "Folder of deviations", _DEVIATION),
        ]

    def work(self, job: QgisJob) -> dict[str, str]:
        report = job.run(job.area_options(), [job.value("INPUT")])
        counts = (f"{count} {status}" for status, count in report["counts"].items() if count)
        job.feedback.pushInfo(f"Scenes: {', '.join(counts)}.")
        return {"INDEX": report["index"]}
