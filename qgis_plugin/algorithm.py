"""What the algorithms share: their description, and the steps of a run."""

from __future__ import annotations

import os
import shutil
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from .job import QgisJob
from .layers import RasterInput, VectorInput, file_of, name_of, same_file
from .redaction import redact
from .results import withdraw

SYNTHETIC = "The pixels are invented. They are no evidence of what is on the ground."


class Algorithm(QgsProcessingAlgorithm):
    """A subclass gives these three, ``fields`` and ``work``. ``HELP`` is paragraphs."""

    NAME: str
    TITLE: str
    HELP: tuple[str, ...]

    def fields(self) -> list[QgsProcessingParameterDefinition]:
        raise NotImplementedError

    def work(self, job: QgisJob) -> dict[str, str] | None:
        """Run rsgan, and return any results besides the destinations."""
        raise NotImplementedError

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return self.TITLE

    def shortDescription(self) -> str:
        return self.HELP[0]

    def shortHelpString(self) -> str:
        return "\n".join(self.HELP)

    def tags(self) -> list[str]:
        return ["rsgan", "gan", "synthetic", "satellite", "imagery"]

    def icon(self) -> QIcon:
        return self.provider().icon() if self.provider() else super().icon()

    def createInstance(self) -> Algorithm:
        return type(self)()

    def initAlgorithm(self, _configuration: object = None) -> None:
        for definition in self.fields():
            self.addParameter(definition)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, _: QgsProcessingFeedback
    ) -> bool:
        """Take what is needed of the layers now, on the one thread that may touch them."""

        def ticked(name: str) -> bool:
            known = self.parameterDefinition(name) is not None
            return known and bool(self.parameterAsBoolean(values, name, context))

        # Files that no output may replace, each with the reason.
        self._kept: dict[str, str] = {}
        if os.name == "nt" and context.project():  # Otherwise it fails only after the work.
            for layer in context.project().mapLayers().values():
                self._kept[file_of(layer)] = (
                    f"Windows cannot replace the file that {name_of(layer)} has open, until that "
                    "layer is removed."
                )
        self._inputs: dict[str, list[RasterInput | VectorInput]] = {}
        for definition in self.parameterDefinitions():
            inputs = self._inputs[definition.name()] = []
            for layer in self._layers(definition, values, context):
                self._kept[file_of(layer)] = f"{name_of(layer)} is an input of this run."
                if isinstance(layer, QgsRasterLayer):
                    inputs.append(RasterInput(layer, as_drawn=ticked("AS_DRAWN")))
                elif isinstance(layer, QgsVectorLayer):
                    inputs.append(VectorInput(layer, selected_only=ticked("SELECTED_ONLY")))
                else:
                    raise QgsProcessingException(f"{name_of(layer)} is neither raster nor vector.")
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        outputs = self._outputs(values, context)
        scratch = Path(tempfile.mkdtemp(prefix="rsgan-", dir=QgsProcessingUtils.tempFolder()))
        try:
            for path, (file, reason) in product(outputs.values(), self._kept.items()):
                if same_file(file, path):
                    raise QgsProcessingException(f"{reason} Choose another output name.")
            job = QgisJob(self, values, context, feedback, scratch, self._inputs, outputs)
            results = self.work(job) or {}
            return {**job.outputs, **results}
        except Exception:
            withdraw(context, outputs.values())
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _outputs(self, values: dict[str, Any], context: QgsProcessingContext) -> dict[str, str]:
        """Each is asked for once, and of the worker's context: that is what gets it loaded."""
        outputs = {}
        for name in (each.name() for each in self.destinationParameterDefinitions()):
            sink = getattr(values.get(name), "sink", None)
            if sink is not None and not sink.valueAsString(context.expressionContext())[0]:
                continue  # An empty cell of a batch.
            if path := self.parameterAsOutputLayer(values, name, context):
                outputs[name] = path
        return outputs

    def _layers(
        self,
        definition: QgsProcessingParameterDefinition,
        values: dict[str, Any],
        context: QgsProcessingContext,
    ) -> list[QgsMapLayer]:
        name, kind = definition.name(), definition.type()
        given = values.get(name)
        if kind not in ("raster", "layer", "multilayer") or given in (None, "", []):
            return []
        if kind == "multilayer":
            layers = list(self.parameterAsLayerList(values, name, context))
        else:
            read = self.parameterAsRasterLayer if kind == "raster" else self.parameterAsLayer
            layers = [read(values, name, context)]
        expected = len(given) if isinstance(given, list) else 1
        if sum(each is not None and each.isValid() for each in layers) < expected:
            raise QgsProcessingException(
                redact(f"QGIS cannot open {given} for {definition.description()}.")
            )
        return layers
