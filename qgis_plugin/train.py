"""Train a model on the user's own pairs."""

from __future__ import annotations

import json
import time
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingUtils,
)

from . import fields, groups, settings
from .algorithm import Algorithm
from .fields import own
from .job import DEFAULT_METRES, QgisJob
from .layer_fields import LayersField

_KINDS = ["auto", "picture", "values", "classes"]
_VARIANTS = ["baseline", "npil", "dgnrl", "full"]
_SIDES = {"SOURCE": "TARGET", "TARGET": "SOURCE"}


class Train(Algorithm):
    NAME, TITLE, COMMAND = "train", "Train a model", "train"
    HELP = (
        "Learns to turn a source, raster or vector, into a target that covers the same ground.",
        "The source is one raster or several vector layers. Folders can be given in the advanced "
        "parameters. The two sides may differ in CRS, resolution and extent.",
        'The run folder gets model.rsgan, for "Model file" in the other algorithms. Cancelling '
        "saves a checkpoint to resume from. It needs rsgan's train extra.",
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputFile("MODEL_FILE", "Model file"))

    def fields(self) -> list[fields.Field]:
        any_layer = QgsProcessing.SourceType.TypeMapLayer
        source = LayersField("SOURCE", "Source layers", any_layer, None, True)
        matched = "Rasters are matched by footprint, or else by name."
        bands = "The bands to use, from 1, such as 3,2,1."
        instead = "In place of minutes."
        return [
            source,
            fields.raster("TARGET", "Target layer", "What the model is to make."),
            *groups.area(),
            fields.choice("PRESET", "Preset", settings.PRESETS),
            fields.positive("MINUTES", "Minutes", None, "How long to train; 20 if not set."),
            own(fields.choice("START", "Starter model to fine-tune", settings.STARTERS)),
            *fields.advanced(
                own(fields.folder("SOURCE_FOLDER", "Source folder", matched)),
                own(fields.folder("TARGET_FOLDER", "Target folder", matched)),
                fields.folder("DATA", "Folder of pairs", "Side by side, or in A and B folders."),
                fields.text("SOURCE_BANDS", "Source bands", bands),
                fields.text("TARGET_BANDS", "Target bands", bands),
                fields.choice("SOURCE_KIND", "The source holds", _KINDS, "auto"),
                fields.choice("TARGET_KIND", "The target holds", _KINDS, "auto"),
                fields.text("SOURCE_NODATA", "Source nodata value", "In place of its own."),
                fields.text("TARGET_NODATA", "Target nodata value", "In place of its own."),
                groups.stack(),
                fields.tick("KEEP_SHIFT", "Keep a shift", "Do not move targets onto sources."),
                fields.choice("SOURCE_SIDE", "The source's half of a pair", ["left", "right"]),
                groups.mapping(),
                fields.file("CONFIG", "Settings", fields.TOML_FILES, "It overrides the preset."),
                fields.file(
                    "FROM", "Model file to fine-tune", fields.MODEL_FILES, "In place of a starter."
                ),
                fields.positive("EPOCHS", "Epochs", None, instead),
                fields.whole("STEPS", "Steps", None, instead),
                fields.choice("VARIANT", "Variant", _VARIANTS, None, "Which code modules to use."),
                own(
                    fields.positive(
                        "WEB_METRES", "Pixel size for web layers", DEFAULT_METRES, "In metres."
                    )
                ),
                groups.seed(),
                groups.device(),
            ),
            fields.tick("DRY_RUN", "Only check the pairs", "It draws them, and trains nothing."),
            fields.tick("RESUME", "Resume", "Go on from the checkpoint in the run folder."),
            groups.overwrite(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Run folder"),
        ]

    def work(self, job: QgisJob) -> dict[str, str]:
        options = [*job.area_options(), *_pairs(job)]
        if start := job.value("FROM") or job.value("START"):
            options.append(f"--from={start}")
        if Path(job.outputs["OUTPUT"]).is_relative_to(QgsProcessingUtils.tempFolder()):
            runs = Path(QgsApplication.qgisSettingsDirPath(), "rsgan-runs")
            job.outputs["OUTPUT"] = kept = str(runs / time.strftime("%Y-%m-%d-%H%M%S"))
            job.feedback.pushInfo(f"QGIS deletes temporary folders, so the run goes to {kept}")
        result = job.run(options)
        if job.value("DRY_RUN"):
            job.feedback.pushConsoleInfo(json.dumps(result, indent=2, ensure_ascii=False))
            return {}
        return {"MODEL_FILE": result["model"]}


def _pairs(job: QgisJob) -> list[str]:
    if job.value("DATA"):
        if any(job.layers(side) or job.value(f"{side}_FOLDER") for side in _SIDES):
            raise QgsProcessingException(
                f"Give either {job.label('DATA')}, or a source and a target, not both."
            )
        return []
    for side in _SIDES:
        job.one_of(side, f"{side}_FOLDER")
    options = []
    for side, other in _SIDES.items():
        over = next(iter(job.layers(other)), None)
        names = [job.stage(layer, job.value("WEB_METRES"), over) for layer in job.layers(side)]
        options += [f"--{side.lower()}={name}" for name in names or [job.value(f"{side}_FOLDER")]]
    return options
