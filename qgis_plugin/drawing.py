"""Draws a layer that is not a plain file, such as XYZ tiles or a WMS, into a GeoTIFF."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterBlockFeedback,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage

from . import settings
from .area import MapArea, metres_per_unit
from .child import check_cancelled

_BLOCK = 1024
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


def choose_grid(layer: QgsRasterLayer, area: MapArea, metres: float) -> DrawingGrid:
    """The layer's own pixels, or those of its zoom level nearest ``metres``, around ``area``."""
    provider, crs, whole = layer.dataProvider(), layer.crs(), layer.extent()
    box, has_pixels = area.box_in(crs), provider.xSize() > 0
    if not box.intersects(whole):
        raise QgsProcessingException(f"The area lies outside {layer.name()}.")
    if has_pixels:
        step = layer.rasterUnitsPerPixelX()
    elif crs.isGeographic():  # Degrees would stretch the map.
        zone = int((box.center().x() + 180) % 360 // 6) + 1
        code = (32600 if box.center().y() >= 0 else 32700) + zone
        crs, step = QgsCoordinateReferenceSystem(f"EPSG:{code}"), metres
        box = area.box_in(crs)
        whole = box.buffered(_MARGIN * step)
    else:
        wanted = metres / metres_per_unit(crs, box.center(), area.transforms)
        zooms = provider.nativeResolutions() or [wanted]
        step = min(zooms, key=lambda zoom: abs(math.log(zoom / wanted)))
    # Whole pixels from the layer's corner, so that they are the tiles' own.
    box = box.buffered(_MARGIN * step).intersect(whole)
    left = whole.xMinimum() + round((box.xMinimum() - whole.xMinimum()) / step) * step
    top = whole.yMaximum() - round((whole.yMaximum() - box.yMaximum()) / step) * step
    width, height = round((box.xMaximum() - left) / step), round((top - box.yMinimum()) / step)
    if not has_pixels and width * height > 1e6 * settings.web_megapixels():
        raise QgsProcessingException(
            f"That would fetch {width * height / 1e6:,.0f} megapixels of {layer.name()}, and the "
            f"limit is {settings.web_megapixels():g}. Give a smaller extent or, if the service's "
            f"terms allow it, raise the limit in {settings.WHERE}."
        )
    return DrawingGrid(crs, left, top, step, max(width, 1), max(height, 1))


def draw(
    layer: QgsRasterLayer, area: MapArea, metres: float, path: Path, feedback: QgsProcessingFeedback
) -> str:
    """Write RGBA a block at a time. What the layer leaves transparent becomes nodata."""
    grid = choose_grid(layer, area, metres)
    feedback.setProgressText(f"Drawing {layer.name()}, {grid.width:,} x {grid.height:,} px")
    layer.dataProvider().setDpi(96)
    layer.pipe().projector().setCrs(layer.crs(), grid.crs, area.transforms)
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
            box = grid.box(column, row, width, height)
            pixels, errors = _render(layer, box, width, height, feedback)
            problem = problem or errors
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
            f"{layer.name()} drew nothing there. Check that it shows on the map. {problem}".strip()
        )
    if share > 0:
        feedback.pushWarning(
            f"{layer.name()} left {max(share, 0.01):.0%} of the area and its margin blank, which "
            f"is taken as nodata. {problem}".strip()
        )
    return str(path)


def _render(
    layer: QgsRasterLayer,
    box: QgsRectangle,
    width: int,
    height: int,
    feedback: QgsProcessingFeedback,
) -> tuple[bytes, str]:
    """RGBA bytes and the first error. A map job would do too, but may be a pixel off."""
    fetching = QgsRasterBlockFeedback()
    feedback.canceled.connect(fetching.cancel, Qt.ConnectionType.DirectConnection)
    block = layer.pipe().last().block(1, box, width, height, fetching)
    feedback.canceled.disconnect(fetching.cancel)
    check_cancelled(feedback)
    image = block.image().convertToFormat(QImage.Format.Format_RGBA8888)
    size = 4 * width * height
    pixels = image.constBits().asstring(size) if image.sizeInBytes() == size else bytes(size)
    return pixels, next(iter(fetching.errors()), "")
