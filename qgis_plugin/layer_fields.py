"""QGIS's parameters for layers, changed so that a source's secrets stay out of the dialog's log."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
)

from .redaction import redact


class _WithoutSecrets:
    def valueAsPythonString(self, value: Any, context: QgsProcessingContext) -> str:
        """QGIS logs a layer by its source. Its id serves as well to run it again."""
        text = str(super().valueAsPythonString(value, context))  # type: ignore[misc]
        if redact(text) == text:
            return text
        given = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in given):
            return str(redact(text))
        shown = [redact(each) for each in given]
        return repr(shown if isinstance(value, list) else shown[0])


class LayerField(_WithoutSecrets, QgsProcessingParameterMapLayer):
    pass


class LayersField(_WithoutSecrets, QgsProcessingParameterMultipleLayers):
    pass


class RasterField(_WithoutSecrets, QgsProcessingParameterRasterLayer):
    pass


class FeaturesField(_WithoutSecrets, QgsProcessingParameterFeatureSource):
    pass
