"""Names and styles the layers that QGIS loads when a run ends."""

from collections.abc import Collection

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsColorRampShader,
    QgsDataProvider,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandGrayRenderer,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QColor

from .layers import file_of, same_file

_COLD_TO_WARM = ("#2c7bb6", "#abd9e9", "#ffffbf", "#fdae61", "#d7191c")


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, *, is_amount: bool) -> None:
        super().__init__()
        self._is_amount = is_amount

    def postProcessLayer(
        self, layer: QgsRasterLayer, context: QgsProcessingContext, _: QgsProcessingFeedback
    ) -> None:
        for shown in context.project().mapLayers().values() if context.project() else ():
            if same_file(file_of(shown), layer.source()):  # It may show a file now replaced.
                options = QgsDataProvider.ProviderOptions()
                shown.setDataSource(shown.source(), shown.name(), shown.providerType(), options)
                shown.triggerRepaint()
        renderer, provider = layer.renderer(), layer.dataProvider()
        if isinstance(renderer, QgsMultiBandColorRenderer):
            if provider.dataTypeSize(1) == 1:  # True colours, whatever stretch the options set.
                renderer.setRedContrastEnhancement(None)
                renderer.setGreenContrastEnhancement(None)
                renderer.setBlueContrastEnhancement(None)
            layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
            layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
        elif self._is_amount and isinstance(renderer, QgsSingleBandGrayRenderer):
            _colour(layer)
        layer.triggerRepaint()


def _colour(layer: QgsRasterLayer) -> None:
    """A ramp from 0 to all but the highest thousandth of a sample."""
    top = layer.dataProvider().cumulativeCut(1, 0, 0.999, layer.extent(), 250_000)[1]
    if not top > 0:
        return
    ramp, shader, last = QgsColorRampShader(0, top), QgsRasterShader(0, top), len(_COLD_TO_WARM) - 1
    stops = {top * place / last: QColor(name) for place, name in enumerate(_COLD_TO_WARM)}
    ramp.setColorRampItemList([QgsColorRampShader.ColorRampItem(*stop) for stop in stops.items()])
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setAlphaBand(layer.renderer().alphaBand())
    renderer.setClassificationMin(0)
    renderer.setClassificationMax(top)
    layer.setRenderer(renderer)


# QGIS holds only the C++ half of a styler.
_stylers: list[_Styler] = []


def present(
    context: QgsProcessingContext, path: str, label: str, name: str, *, is_amount: bool
) -> None:
    """Style ``path`` if it is to be loaded, and call it ``name`` if it has only its ``label``."""
    if not context.willLoadLayerOnCompletion(path):
        return
    details = context.layerToLoadOnCompletionDetails(path)
    if details.name in ("", label):
        details.name = name
    styler = _Styler(is_amount=is_amount)
    _stylers[:] = [*(each for each in _stylers if not sip.isdeleted(each)), styler]
    details.setPostProcessor(styler)


def withdraw(context: QgsProcessingContext, paths: Collection[str]) -> None:
    """After a failure QGIS would load these all the same, and show an old file as the result."""
    waiting = context.layersToLoadOnCompletion()
    context.setLayersToLoadOnCompletion({key: waiting[key] for key in waiting.keys() - {*paths}})
