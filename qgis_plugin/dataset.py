"""Make chips with labels, for training other models."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
)

from . import fields, groups
from .algorithm import SYNTHETIC, Algorithm
from .job import QgisJob


def _amount(name: str, label: str, default: float, most: float, help_text: str) -> fields.Field:
    kind = QgsProcessingParameterNumber.Type.Double
    field = QgsProcessingParameterNumber(name, label, kind, default, False, 0, most)
    field.setMetadata({"widget_wrapper": {"decimals": 2}})
    return fields.helped(field, help_text)


class MakeDataset(Algorithm):
    NAME, TITLE, COMMAND = "dataset", "Make a labelled data set", "dataset"
    HELP = (
        "Turns vectors or a street map into synthetic chips with exact labels, for training a "
        "segmenter or a building detector.",
        "The ground is split into training and validation. A layer of the chips' footprints shows "
        "which is which.",
        SYNTHETIC,
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputVectorLayer("INDEX", "Footprints of the chips"))

    def fields(self) -> list[fields.Field]:
        varied = "How much colours, light, haze and sharpness vary. At 0 the sun stays put too."
        return [
            *groups.source(),
            *groups.area(),
            *groups.model(),
            groups.classes(),
            fields.whole("SIZE", "Chip size", 256, "The side of a chip, in pixels.", least=32),
            _amount("VAL", "Share for validation", 0.2, 0.99, "Of the ground."),
            groups.samples(),
            *fields.advanced(
                _amount("VARIETY", "Variety", 1, 2, varied),
                fields.choice("FORMAT", "Format of the chips", ["tif", "png"], "tif"),
                groups.file_layers(),
                groups.mosaic(),
                *groups.reading(),
                *groups.grid(),
                groups.style(),
                *(each for each in groups.running() if each.name() != "CHIP"),
            ),
            groups.overwrite(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Output folder"),
        ]

    def work(self, job: QgisJob) -> dict[str, str]:
        source = job.source()
        report = job.run(source.options, source.paths)
        job.feedback.pushInfo(
            "{train:,} train and {val:,} val pictures, with {buildings:,} buildings. "
            "{left_out:.1%} of the ground is in no chip.".format(**report)
        )
        job.feedback.pushInfo(f"Credit: {report['credit']}")
        index = str(Path(report["output"], "chips.gpkg"))
        if project := job.context.project():
            details = QgsProcessingContext.LayerDetails(f"{source.name}, chips", project, "INDEX")
            job.context.addLayerToLoadOnCompletion(index, details)
        return {"INDEX": index}
