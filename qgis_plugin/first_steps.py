"""What a user with no terminal needs first: rsgan itself, and something to try it on."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputFile,
    QgsProcessingParameterFolderDestination,
)

from . import fields, groups, settings
from .algorithm import Algorithm
from .installer import Installer
from .job import QgisJob

_EXTRAS = {
    "train": ("The train part, for training and Grad-CAM", "It adds PyTorch, of up to 3 GB."),
    "parquet": (
        "The parquet part, for GeoParquet files",
        "To read such a file whole, without QGIS.",
    ),
    "cluster": ("The cluster part, for a Dask scheduler", "To run on several machines."),
}


class SetUp(Algorithm):
    NAME, TITLE, COMMAND = "setup", "Set up rsgan", ""
    HELP = (
        "Installs the rsgan program that the other algorithms run. It needs the internet, and no "
        "administrator's rights.",
        "rsgan and its models come with this plugin. Its libraries and the installer uv are "
        "downloaded from PyPI, and Python, if need be, from uv's makers. They take about 0.6 GB.",
        f"All of it goes in {settings.own_folder()}, and QGIS's own Python is not touched. Delete "
        "that folder to remove it. Run this again to add a part.",
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputFile("PROGRAM", "The rsgan program"))

    def fields(self) -> list[fields.Field]:
        return [fields.own(fields.tick(name.upper(), *words)) for name, words in _EXTRAS.items()]

    def work(self, job: QgisJob) -> dict[str, str]:
        Installer(job.scratch, job.feedback).install([e for e in _EXTRAS if job.value(e.upper())])
        job.feedback.pushInfo('rsgan is ready. To try it, run "Add the example town".')
        return {"PROGRAM": settings.own_program("rsgan")}


class WriteExample(Algorithm):
    NAME, TITLE, COMMAND = "example", "Add the example town", "example"
    HELP = ("Adds an invented town to the project, as a street map to translate.",)

    def fields(self) -> list[fields.Field]:
        folder = QgsProcessingParameterFolderDestination("OUTPUT", "Folder")
        both = "It gets map.tif, and the same town as vectors, in town.geojson."
        return [groups.overwrite(), fields.own(fields.helped(folder, both))]

    def work(self, job: QgisJob) -> None:
        path = job.run([], [job.outputs["OUTPUT"]])["outputs"][0]
        if project := job.context.project():
            details = QgsProcessingContext.LayerDetails(Path(path).stem, project)
            job.context.addLayerToLoadOnCompletion(path, details)
