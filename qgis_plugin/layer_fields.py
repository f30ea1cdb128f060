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

from .layers import name_of
from .redaction import redact


class _WithoutSecrets:
    def valueAsPythonString(self, value: Any, context: QgsProcessingContext) -> str:
        """QGIS logs a layer by its source. Its id serves as well to run it again."""
        text = str(super().valueAsPythonString(value, context))  # type: ignore[misc]
        if redact(text) == text:
            return text
        known = context.project().mapLayers() if context.project() else {}
        # An id is made of the name, which may be made of the secret.
        safe = [key for key, layer in known.items() if name_of(layer) == layer.name()]
        given = value if isinstance(value, list) else [value]
        is_safe = all(isinstance(each, str) and each in safe for each in given)
        return repr(value) if is_safe else str(redact(text))


class LayerField(_WithoutSecrets, QgsProcessingParameterMapLayer):
    pass


class LayersField(_WithoutSecrets, QgsProcessingParameterMultipleLayers):
    pass


class RasterField(_WithoutSecrets, QgsProcessingParameterRasterLayer):
    pass


class FeaturesField(_WithoutSecrets, QgsProcessingParameterFeatureSource):
    pass
