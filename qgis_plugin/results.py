"""Names, styles and credits the layers that QGIS loads when a run ends."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from osgeo import gdal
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

from .layers import IS_SYNTHETIC, file_of, same_file

_COLD_TO_WARM = ("#2c7bb6", "#abd9e9", "#ffffbf", "#fdae61", "#d7191c")
_CREDIT_TAGS = ("RSGAN_CREDIT", "TIFFTAG_COPYRIGHT", "attribution")


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, tags: dict[str, str], rights: list[str], *, is_amount: bool) -> None:
        super().__init__()
        self._tags, self._rights, self._is_amount = tags, rights, is_amount

    def postProcessLayer(
        self, layer: QgsRasterLayer, context: QgsProcessingContext, _: QgsProcessingFeedback
    ) -> None:
        for shown in context.project().mapLayers().values() if context.project() else ():
            if same_file(file_of(shown), layer.source()):  # It may show a file now replaced.
                options = QgsDataProvider.ProviderOptions()
                shown.setDataSource(shown.source(), shown.name(), shown.providerType(), options)
                shown.triggerRepaint()
        self._credit(layer)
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

    def _credit(self, layer: QgsRasterLayer) -> None:
        """In a layout, ``map_credits`` lists the rights."""
        metadata, rights = layer.metadata(), [credit_in(self._tags), *self._rights]
        metadata.setRights(list(dict.fromkeys(filter(None, rights))))
        metadata.setAbstract(self._tags.get("TIFFTAG_IMAGEDESCRIPTION", ""))
        layer.setMetadata(metadata)
        if "RSGAN_SYNTHETIC" in self._tags:
            layer.setCustomProperty(IS_SYNTHETIC, True)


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
    context: QgsProcessingContext,
    path: str,
    label: str,
    name: str,
    rights: list[str],
    *,
    is_amount: bool,
) -> None:
    """Style ``path`` if it is to be loaded, and call it ``name`` if it has only its ``label``."""
    if not context.willLoadLayerOnCompletion(path):
        return
    details = context.layerToLoadOnCompletionDetails(path)
    if details.name in ("", label):
        details.name = name
    styler = _Styler(tags_of(path), rights, is_amount=is_amount)
    _stylers[:] = [*(each for each in _stylers if not sip.isdeleted(each)), styler]
    details.setPostProcessor(styler)


def load_beside(context: QgsProcessingContext, path: str, first: str) -> None:
    """Have QGIS load a file that no parameter names, if it is to load ``first``."""
    if context.willLoadLayerOnCompletion(first):
        project = context.layerToLoadOnCompletionDetails(first).project
        context.addLayerToLoadOnCompletion(path, QgsProcessingContext.LayerDetails("", project))


def tags_of(path: str) -> dict[str, str]:
    with suppress(RuntimeError):  # Any plugin may have switched GDAL's exceptions on.
        if Path(path).is_file() and (dataset := gdal.OpenEx(path, gdal.OF_RASTER)):
            return dict(dataset.GetMetadata())
    return {}


def credit_in(tags: dict[str, str]) -> str:
    return next((tags[name] for name in _CREDIT_TAGS if name in tags), "")


def withdraw(context: QgsProcessingContext, paths: Collection[str]) -> None:
    """After a failure QGIS would load these all the same, and show an old file as the result."""
    waiting = context.layersToLoadOnCompletion()
    context.setLayersToLoadOnCompletion({key: waiting[key] for key in waiting.keys() - {*paths}})
