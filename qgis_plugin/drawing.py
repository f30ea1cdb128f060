"""Draws what is not a plain file, such as XYZ tiles or a styled project, into a GeoTIFF."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsMapRendererCustomPainterJob,
    QgsMapSettings,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterBlockFeedback,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QImage, QPainter

from . import settings
from .area import MapArea, metres_per_unit
from .child import check_cancelled
from .layers import DrawnInput
from .redaction import redact

_Renderer = Callable[[QgsRectangle, QSize], tuple[QImage, list[str]]]
_BLOCK, _DPI = 1024, 96
# How many pixels a symbol may reach into a block from a feature outside it.
_SYMBOL_REACH = 64
# The context that a model reads around the area.
_MARGIN = 192
_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", "ALPHA=YES"]


@dataclass(frozen=True)
class DrawingGrid:
    """A north-up grid of pixels ``step`` units wide."""

    crs: QgsCoordinateReferenceSystem
    left: float
    top: float
    step: float
    width: int
    height: int

    def box(self, column: int, row: int, width: int, height: int) -> QgsRectangle:
        left, top = self.left + column * self.step, self.top - row * self.step
        return QgsRectangle(left, top - height * self.step, left + width * self.step, top)


def choose_grid(source: DrawnInput, area: MapArea, metres: float) -> DrawingGrid:
    """A raster's own pixels, or else a zoom level or a scale near ``metres``, around ``area``."""
    crs, box = source.crs, area.box_in(source.crs)
    if not box.intersects(source.extent):
        raise QgsProcessingException(f"The area lies outside {source.name}.")
    raster = source.raster
    if raster is not None and source.has_pixels:
        step = raster.rasterUnitsPerPixelX()
    elif crs.isGeographic():  # Degrees would stretch the map.
        zone = int((box.center().x() + 180) % 360 // 6) + 1
        code = (32600 if box.center().y() >= 0 else 32700) + zone
        crs, step, raster = QgsCoordinateReferenceSystem(f"EPSG:{code}"), metres, None
        box = area.box_in(crs)
    else:
        wanted = metres / metres_per_unit(crs, box.center(), area.transforms)
        zooms = [] if raster is None else raster.dataProvider().nativeResolutions()
        step = min(zooms or [wanted], key=lambda zoom: abs(math.log(zoom / wanted)))
    # Whole pixels from a raster's corner, so that they are the tiles' own.
    box, x, y = box.buffered(_MARGIN * step), 0.0, 0.0
    if raster is not None:
        box, x, y = box.intersect(source.extent), source.extent.xMinimum(), source.extent.yMaximum()
    left = x + round((box.xMinimum() - x) / step) * step
    top = y - round((y - box.yMaximum()) / step) * step
    width, height = round((box.xMaximum() - left) / step), round((top - box.yMinimum()) / step)
    if not source.has_pixels and width * height > 1e6 * settings.web_megapixels():
        raise QgsProcessingException(
            f"That would draw {width * height / 1e6:,.0f} megapixels of {source.name}, and the "
            f"limit is {settings.web_megapixels():g}. Give a smaller extent or, if the terms of "
            f"any web layer allow it, raise the limit in {settings.WHERE}."
        )
    return DrawingGrid(crs, left, top, step, max(width, 1), max(height, 1))


def draw(
    source: DrawnInput, area: MapArea, metres: float, path: Path, feedback: QgsProcessingFeedback
) -> str:
    """Write RGBA a block at a time. What a raster leaves transparent becomes nodata."""
    grid = choose_grid(source, area, metres)
    feedback.setProgressText(f"Drawing {source.name}, {grid.width:,} x {grid.height:,} px")
    render = (_map_renderer if source.raster is None else _raster_renderer)(
        source, grid.crs, area.transforms, feedback
    )
    driver = gdal.GetDriverByName("GTiff")
    dataset = driver.Create(str(path), grid.width, grid.height, 4, gdal.GDT_Byte, _OPTIONS)
    if dataset is None:
        raise QgsProcessingException(f"Cannot write {path}: {gdal.GetLastErrorMsg()}")
    try:
        dataset.SetProjection(grid.crs.toWkt())
        dataset.SetGeoTransform([grid.left, grid.step, 0, grid.top, 0, -grid.step])
        corners = list(product(range(0, grid.height, _BLOCK), range(0, grid.width, _BLOCK)))
        blank, problem = 0, ""
        for done, (row, column) in enumerate(corners, 1):
            width, height = min(_BLOCK, grid.width - column), min(_BLOCK, grid.height - row)
            image, errors = render(grid.box(column, row, width, height), QSize(width, height))
            check_cancelled(feedback)
            pixels = _rgba(image, QSize(width, height))
            problem = problem or redact(next(iter(errors), ""))
            blank += pixels[3::4].count(0)
            spacing = {"buf_pixel_space": 4, "buf_line_space": 4 * width, "buf_band_space": 1}
            dataset.WriteRaster(column, row, width, height, pixels, **spacing)
            dataset.FlushCache()
            feedback.setProgress(100 * done / len(corners))
    finally:
        del dataset  # Nothing else closes the file.
    share = blank / (grid.width * grid.height)
    if share == 1:
        raise QgsProcessingException(
            f"{source.name} drew nothing there. Check that it shows on the map. {problem}".strip()
        )
    if share > 0:
        feedback.pushWarning(
            f"{source.name} left {max(share, 0.01):.0%} of the area and its margin blank, which "
            f"is taken as nodata. {problem}".strip()
        )
    return str(path)


def _raster_renderer(
    source: DrawnInput,
    crs: QgsCoordinateReferenceSystem,
    transforms: QgsCoordinateTransformContext,
    feedback: QgsProcessingFeedback,
) -> _Renderer:
    """A map job would do too, but may be a pixel off."""
    (layer,) = source.layers
    layer.dataProvider().setDpi(_DPI)
    layer.pipe().projector().setCrs(layer.crs(), crs, transforms)

    def render(box: QgsRectangle, size: QSize) -> tuple[QImage, list[str]]:
        fetching = QgsRasterBlockFeedback()
        feedback.canceled.connect(fetching.cancel, Qt.ConnectionType.DirectConnection)
        block = layer.pipe().last().block(1, box, size.width(), size.height(), fetching)
        feedback.canceled.disconnect(fetching.cancel)
        return block.image(), fetching.errors()

    return render


def _map_renderer(
    source: DrawnInput,
    crs: QgsCoordinateReferenceSystem,
    transforms: QgsCoordinateTransformContext,
    feedback: QgsProcessingFeedback,
) -> _Renderer:
    """Labels would only hide the ground, and a selection's colour is no part of the style."""
    view = QgsMapSettings(source.settings)
    view.setDestinationCrs(crs)
    view.setTransformContext(transforms)
    view.setOutputDpi(_DPI)
    view.setFlag(Qgis.MapSettingsFlag.DrawLabeling, False)
    view.setFlag(Qgis.MapSettingsFlag.DrawSelection, False)
    view.setFlag(Qgis.MapSettingsFlag.RenderMapTile, True)

    def render(box: QgsRectangle, size: QSize) -> tuple[QImage, list[str]]:
        view.setOutputSize(size)
        view.setExtent(box)
        view.setExtentBuffer(_SYMBOL_REACH * box.width() / size.width())
        image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(view.backgroundColor())
        painter = QPainter(image)
        job = QgsMapRendererCustomPainterJob(view, painter)
        feedback.canceled.connect(job.cancelWithoutBlocking, Qt.ConnectionType.DirectConnection)
        job.renderSynchronously()
        feedback.canceled.disconnect(job.cancelWithoutBlocking)
        painter.end()
        check_cancelled(feedback)
        if errors := job.errors():  # The background would pass for ground.
            raise QgsProcessingException(f"Cannot draw {source.name}: {errors[0].message}")
        return image, []

    return render


def _rgba(image: QImage, size: QSize) -> bytes:
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    count = 4 * size.width() * size.height()
    return bytes(image.constBits().asstring(count) if image.sizeInBytes() == count else count)
