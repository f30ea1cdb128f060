"""What a run needs of a layer, taken on the main thread and turned into a file on the worker's."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsMapLayerStyle,
    QgsMapSettings,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from .area import MapArea
from .child import check_cancelled
from .geopackage import write_geopackage
from .redaction import redact

IS_SYNTHETIC = "rsgan/synthetic"
"""The custom property of a layer that holds generated pixels."""

# rsgan reads this far around an area, for the coast that may put it at sea.
_MARGIN_METRES = 2000
_UNNAMED = "the layer"


def source_parts(layer: QgsMapLayer) -> dict[str, Any]:
    return dict(QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()))


def file_of(layer: QgsMapLayer) -> str:
    return source_parts(layer).get("path") or ""


def name_of(layer: QgsMapLayer) -> str:
    """QGIS may name a layer after the end of its source, which can be part of a secret."""
    name, source = layer.name(), layer.source()
    if name in source and name not in redact(source):
        name = Path(redact(file_of(layer))).stem
    return str(redact(name)) or _UNNAMED


def is_file(name: str) -> bool:
    """Unlike ``Path.is_file``, it is False for a source that cannot be a file's name."""
    return os.path.isfile(name)  # noqa: PTH113


def file_title(path: str) -> str:
    return Path(redact(path)).name.partition(".")[0]


def same_file(first: str, second: str) -> bool:
    return is_file(first) and is_file(second) and Path(first).samefile(second)


class LayerInput:
    """``rights`` are the credits in the layers' metadata, which pass to the result."""

    def __init__(
        self,
        name: str,
        crs: QgsCoordinateReferenceSystem,
        extent: QgsRectangle,
        layers: list[QgsMapLayer],
    ) -> None:
        self.name, self.crs, self.extent = name, crs, extent
        self.rights = [right for layer in layers for right in layer.metadata().rights()]


class RasterInput(LayerInput):
    """A raster that GDAL opens. ``credentials`` are GDAL's settings that give access to it."""

    def __init__(self, layer: QgsRasterLayer) -> None:
        super().__init__(name_of(layer), layer.crs(), layer.extent(), [layer])
        provider, registry = layer.dataProvider(), QgsProviderRegistry.instance()
        parts = registry.decodeUri("gdal", provider.dataSourceUri(True))
        self.credentials: dict[str, str] = parts.pop("credentialOptions", {})
        self._open_options = parts.pop("openOptions", [])
        parts.pop("authcfg", None)
        self._source = str(registry.encodeUri("gdal", parts))
        self._changes = []
        if self.crs.isValid() and self.crs != provider.crs():
            self._changes += ["-a_srs", self.crs.toWkt()]
        nodata = [each.min() for each in provider.userNoDataValues(1) if each.min() == each.max()]
        if nodata:
            self._changes += ["-a_nodata", repr(nodata[0])]

    def gdal_name(self, stem: Path) -> str:
        """The layer's source, or a VRT that adds the CRS and nodata that were set in QGIS.

        A source with a password goes in a VRT too, since other users can see a command line.
        """
        if not (self._changes or self._open_options or redact(self._source) != self._source):
            return self._source
        wrapper, path = str(stem.with_suffix(".vrt")), Path(self._source)
        source = str(path.absolute()) if is_file(self._source) else self._source
        try:
            dataset = gdal.OpenEx(source, gdal.OF_RASTER, open_options=self._open_options)
            written = bool(dataset and gdal.Translate(wrapper, dataset, options=self._changes))
        except RuntimeError:  # Any plugin may have switched GDAL's exceptions on.
            written = False
        if not written:
            raise QgsProcessingException(f"Cannot read {self.name}: {gdal.GetLastErrorMsg()}")
        return wrapper


class VectorInput(LayerInput):
    """The features as QGIS has them: filtered, joined, edited, and in the CRS set there."""

    def __init__(self, layer: QgsVectorLayer, *, selected_only: bool) -> None:
        super().__init__(name_of(layer), layer.crs(), layer.extent(), [layer])
        self._features = QgsVectorLayerFeatureSource(layer)
        self._fields, self._type = layer.fields(), QgsWkbTypes.multiType(layer.wkbType())
        self.selection = layer.selectedFeatureIds() if selected_only else None
        # The name that rsgan would see in the file, so that one mapping serves both.
        parts = source_parts(layer) if layer.providerType() == "ogr" else {}
        stem = Path(redact(parts.get("path") or "")).stem
        self._table = parts.get("layerName") or stem or self.name

    def save(self, stem: Path, area: MapArea | None, feedback: QgsProcessingFeedback) -> str:
        request = QgsFeatureRequest()
        if self.selection is not None:
            request.setFilterFids(self.selection)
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


class FileInput(LayerInput):
    """A vector file that was named in place of a layer. QGIS would open only its first layer."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self.path = file_of(layer)
        super().__init__(file_title(self.path), layer.crs(), layer.extent(), [layer])


class DrawnInput(LayerInput):
    """Copies of layers that only QGIS can read, or that are wanted as drawn. The first is on top.

    ``raster`` is set if that is all there is, for it can then be drawn on its own pixels.
    """

    def __init__(
        self, name: str, layers: list[QgsMapLayer], project: QgsProject | None = None
    ) -> None:
        self.layers = [_copy(layer) for layer in layers]
        self.settings = QgsMapSettings()
        self.settings.setLayers(self.layers)
        crs = project.crs() if project and project.crs().isValid() else layers[0].crs()
        self.settings.setDestinationCrs(crs)
        self.settings.setBackgroundColor(project.backgroundColor() if project else QColor("white"))
        self.raster = None
        if not project and len(layers) == 1 and isinstance(layers[0], QgsRasterLayer):
            self.raster = self.layers[0]
            self.raster.setOpacity(1)
        extent = self.raster.extent() if self.raster else self.settings.fullExtent()
        super().__init__(name, crs, extent, layers)

    @property
    def has_pixels(self) -> bool:
        return self.raster is not None and self.raster.dataProvider().xSize() > 0


def shown_layers(project: QgsProject | None, feedback: QgsProcessingFeedback) -> list[QgsMapLayer]:
    """The layers that the map shows, but for generated pictures, which would hide their source."""
    layers = []
    for layer in project.layerTreeRoot().layerOrder() if project else ():
        node = project and project.layerTreeRoot().findLayer(layer.id())
        if not layer.isSpatial() or (node is not None and not node.isVisible()):
            continue
        if not layer.isValid():
            raise QgsProcessingException(f"QGIS cannot open {name_of(layer)}. Mend it or hide it.")
        if layer.customProperty(IS_SYNTHETIC):
            feedback.pushInfo(f"{name_of(layer)} is left out, since rsgan made it.")
        else:
            layers.append(layer)
    if not layers:
        raise QgsProcessingException("The project shows no layer. Switch one on.")
    return layers


def _copy(layer: QgsMapLayer) -> QgsMapLayer:
    if not (isinstance(layer, QgsVectorLayer) and layer.isModified()):
        return layer.clone()
    copy, style = layer.materialize(QgsFeatureRequest()), QgsMapLayerStyle()  # With its edits.
    style.readFromLayer(layer)
    style.writeToLayer(copy)
    return copy
