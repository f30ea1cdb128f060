"""Names and styles the layers that QGIS loads when a run ends."""

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
)
from qgis.PyQt import sip

from .layers import file_of, same_file


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsRasterLayer, context: QgsProcessingContext, _: QgsProcessingFeedback
    ) -> None:
        renderer, provider = layer.renderer(), layer.dataProvider()
        if isinstance(renderer, QgsMultiBandColorRenderer):
            if provider.dataTypeSize(1) == 1:  # True colours, whatever stretch the options set.
                renderer.setRedContrastEnhancement(None)
                renderer.setGreenContrastEnhancement(None)
                renderer.setBlueContrastEnhancement(None)
            layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
            layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
        layer.triggerRepaint()
        for other in context.project().mapLayers().values() if context.project() else ():
            if other is not layer and same_file(file_of(other), layer.source()):
                other.dataProvider().reloadData()  # It still shows the file that was replaced.
                other.triggerRepaint()


# QGIS holds only the C++ half of a styler.
_stylers: list[_Styler] = []


def present(context: QgsProcessingContext, path: str, label: str, name: str) -> None:
    """Style ``path`` if it is to be loaded, and call it ``name`` if it has only its ``label``."""
    if not context.willLoadLayerOnCompletion(path):
        return
    details = context.layerToLoadOnCompletionDetails(path)
    if details.name in ("", label):
        details.name = name
    _stylers[:] = [*(each for each in _stylers if not sip.isdeleted(each)), _Styler()]
    details.setPostProcessor(_stylers[-1])
