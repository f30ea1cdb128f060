"""What a run needs of a layer, taken on the main thread and turned into a file on the worker's."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)

from .area import MapArea
from .child import check_cancelled
from .geopackage import write_geopackage
from .redaction import redact

# rsgan reads this far around an area, for the coast that may put it at sea.
_MARGIN_METRES = 2000
_UNNAMED = "the layer"


def source_parts(layer: QgsMapLayer) -> dict[str, str]:
    return dict(QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()))


def file_of(layer: QgsMapLayer) -> str:
    return source_parts(layer).get("path") or ""


def name_of(layer: QgsMapLayer) -> str:
    """QGIS names a layer after the last part of its URL, query and all."""
    return str(redact(layer.name())) or _UNNAMED


def same_file(first: str, second: str) -> bool:
    try:
        return Path(first).is_file() and Path(first).samefile(second)
    except (OSError, ValueError):
        return False


class RasterInput:
    """``drawable`` is a copy of a layer that only QGIS can read, or that is wanted as drawn."""

    def __init__(self, layer: QgsRasterLayer, *, as_drawn: bool) -> None:
        self.name, self.crs, self.extent = name_of(layer), layer.crs(), layer.extent()
        self.drawable = None
        if as_drawn or layer.providerType() != "gdal":
            self.drawable = layer.clone()
            self.drawable.setName(self.name)
            self.drawable.setOpacity(1)
            return
        provider = layer.dataProvider()
        self._source, *self._open_options = layer.source().split("|option:")
        self._changes = []
        if self.crs.isValid() and self.crs != provider.crs():
            self._changes += ["-a_srs", self.crs.toWkt()]
        nodata = [each.min() for each in provider.userNoDataValues(1) if each.min() == each.max()]
        if nodata:
            self._changes += ["-a_nodata", repr(nodata[0])]

    def gdal_name(self, stem: Path) -> str:
        """The layer's source, or a VRT that adds the CRS and nodata that were set in QGIS."""
        if not (self._changes or self._open_options):
            return str(self._source)
        wrapper = str(stem.with_suffix(".vrt"))
        source = str(Path(self._source).absolute()) if Path(self._source).exists() else self._source
        dataset = gdal.OpenEx(source, gdal.OF_RASTER, open_options=self._open_options)
        if not (dataset and gdal.Translate(wrapper, dataset, options=self._changes)):
            raise QgsProcessingException(
                redact(f"Cannot read {self.name}: {gdal.GetLastErrorMsg()}")
            )
        return wrapper


class VectorInput:
    """The features as QGIS has them: filtered, joined, edited, and in the CRS set there."""

    def __init__(self, layer: QgsVectorLayer, *, selected_only: bool) -> None:
        self.name, self.crs, self.extent = name_of(layer), layer.crs(), layer.extent()
        self._features = QgsVectorLayerFeatureSource(layer)
        self._fields, self._type = layer.fields(), QgsWkbTypes.multiType(layer.wkbType())
        self._selection = layer.selectedFeatureIds() if selected_only else None
        # The name that rsgan would see in the file, so that one mapping serves both.
        parts = source_parts(layer) if layer.providerType() == "ogr" else {}
        self._table = parts.get("layerName") or Path(parts.get("path") or "").stem or self.name

    def save(self, stem: Path, area: MapArea | None, feedback: QgsProcessingFeedback) -> str:
        request = QgsFeatureRequest()
        if self._selection is not None:
            request.setFilterFids(self._selection)
        elif area:
            request.setFilterRect(area.box_in(self.crs, _MARGIN_METRES))

        def features() -> Iterator[QgsFeature]:
            for feature in self._features.getFeatures(request):
                check_cancelled(feedback)
                yield feature

        path = stem.with_suffix(".gpkg")
        feedback.setProgressText(f"Reading {self.name}")
        write_geopackage(path, features(), self._fields, self._type, self.crs, self._table)
        return str(path)
