"""What the algorithms share: their description, and the steps of a run."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
)
from qgis.PyQt.QtGui import QIcon

from .inputs import take_inputs
from .job import QgisJob
from .redaction import redact
from .results import withdraw

SYNTHETIC = "The pixels are invented. They are no evidence of what is on the ground."


class Algorithm(QgsProcessingAlgorithm):
    """A subclass gives these four, ``fields`` and ``work``, and is listed in provider.py.

    ``COMMAND`` is the one of rsgan's that it runs, and ``HELP`` is paragraphs.
    """

    NAME: str
    TITLE: str
    COMMAND: str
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

    def checkParameterValues(
        self, values: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        valid, message = super().checkParameterValues(values, context)
        return valid, redact(message)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Take what is needed of the layers now, on the one thread that may touch them."""
        self._inputs = take_inputs(self, values, context, feedback)
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        outputs = self._outputs(values, context)
        scratch = Path(tempfile.mkdtemp(prefix="rsgan-", dir=QgsProcessingUtils.tempFolder()))
        try:
            self._inputs.check_spares(outputs.values())
            job = QgisJob(self, values, context, feedback, scratch, self._inputs, outputs)
            results = self.work(job) or {}
            return {**job.outputs, **results}
        except Exception as error:
            withdraw(context, outputs.values())
            if isinstance(error, QgsProcessingException):
                raise QgsProcessingException(redact(str(error))) from None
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
