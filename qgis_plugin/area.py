"""The part of the world that a run covers: an extent, polygons, or what the two share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsDistanceArea,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsRectangle,
)

from .geopackage import write_geopackage

# An edge that is straight in one CRS bends in another.
_EDGE_POINTS = 32


@dataclass(frozen=True)
class MapArea:
    """An area with no CRS is taken to be in whichever is asked for."""

    shape: QgsGeometry
    crs: QgsCoordinateReferenceSystem
    transforms: QgsCoordinateTransformContext
    is_box: bool = False

    @classmethod
    def of_box(
        cls,
        box: QgsRectangle,
        crs: QgsCoordinateReferenceSystem,
        transforms: QgsCoordinateTransformContext,
    ) -> MapArea:
        return cls(QgsGeometry.fromRect(box).densifyByCount(_EDGE_POINTS), crs, transforms, True)

    @classmethod
    def of_polygons(
        cls, source: QgsFeatureSource, transforms: QgsCoordinateTransformContext
    ) -> MapArea:
        unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        features = source.getFeatures(QgsFeatureRequest().setNoAttributes(), unchecked)
        shapes = [each.geometry().makeValid() for each in features if each.hasGeometry()]
        shape = QgsGeometry.unaryUnion(shapes)
        if shape.area() <= 0:
            raise QgsProcessingException(
                f"{source.sourceName()} gives no polygon. Check its filter and its selection."
            )
        return cls(shape, source.sourceCrs(), transforms)

    def within(self, other: MapArea) -> MapArea:
        shape = self.shape.intersection(other.shape_in(self.crs))
        if shape.area() <= 0:
            raise QgsProcessingException("The polygons lie outside the extent. Change one of them.")
        return MapArea(shape, self.crs, self.transforms)

    def shape_in(self, crs: QgsCoordinateReferenceSystem) -> QgsGeometry:
        shape = QgsGeometry(self.shape)
        try:
            shape.transform(QgsCoordinateTransform(self.crs, crs, self.transforms))
        except QgsCsException:
            raise QgsProcessingException(
                f"The area cannot be placed in {crs.userFriendlyIdentifier()}. Check its CRS."
            ) from None
        return shape

    def box_in(self, crs: QgsCoordinateReferenceSystem, margin_metres: float = 0) -> QgsRectangle:
        box = self.shape_in(crs).boundingBox()
        if margin_metres and crs.isValid():
            box.grow(margin_metres / metres_per_unit(crs, box.center(), self.transforms))
        return box

    def save(self, path: Path) -> Path:
        feature = QgsFeature()
        feature.setGeometry(self.shape)
        write_geopackage(path, [feature], QgsFields(), self.shape.wkbType(), self.crs)
        return path


def metres_per_unit(
    crs: QgsCoordinateReferenceSystem, place: QgsPointXY, transforms: QgsCoordinateTransformContext
) -> float:
    """On the ground, eastwards. A metre of Web Mercator is half a metre in Helsinki."""
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, transforms)
    ruler.setEllipsoid("EPSG:7030")
    step = 1e-5 if crs.isGeographic() else 1
    try:
        metres = float(ruler.measureLine(place, QgsPointXY(place.x() + step, place.y())))
    except QgsCsException:
        metres = 0
    if not metres > 0:
        raise QgsProcessingException("The area is not on the Earth. Check the extent's CRS.")
    return metres / step
