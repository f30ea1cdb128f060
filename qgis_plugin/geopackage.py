"""Writes features where rsgan can read them."""

from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFields,
    QgsProcessingException,
    QgsVectorFileWriter,
)


def write_geopackage(
    path: Path,
    features: Iterable[QgsFeature],
    fields: QgsFields,
    geometry_type: object,
    crs: QgsCoordinateReferenceSystem,
    layer_name: str = "area",
) -> None:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding, options.layerName = "GPKG", "UTF-8", layer_name
    # The usual column names may be taken, as by a field "fid" whose values repeat.
    options.layerOptions = ["FID=rsgan_fid", "GEOMETRY_NAME=rsgan_shape", "SPATIAL_INDEX=NO"]
    writer = QgsVectorFileWriter.create(
        str(path), fields, geometry_type, crs, QgsCoordinateTransformContext(), options
    )
    try:
        if writer.errorMessage() or not all(map(writer.addFeature, features)):
            raise QgsProcessingException(f"Cannot copy {layer_name}: {writer.errorMessage()}")
    finally:
        del writer  # Nothing else closes the file.
