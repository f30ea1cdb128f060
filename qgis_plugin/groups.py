"""The fields that several dialogs share, each declared once."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterCrs,
    QgsProcessingParameterExtent,
)

from . import fields, settings
from .fields import Field, advanced, helped, own
from .layer_fields import LayerField, LayersField

_VECTOR_FILES = "Vector files (*.pbf *.osm *.gpkg *.geojson *.parquet *.shp *.zip);;All files (*)"
_WHOLE_FILE = "All of its layers are read. This is the quick way for an .osm.pbf."


def source() -> list[Field]:
    """Any layer, several, a file or the project. ``QgisJob.source`` reads them."""
    first = LayerField("INPUT", "Input layer", optional=True)
    any_layer = QgsProcessing.SourceType.TypeMapLayer
    more = LayersField("LAYERS", "More layers", any_layer, optional=True)
    project = "The layers that are switched on, in their symbols and without labels."
    drawn = "Take the colours of its style, not its values or fields. It also reads ECW and MrSID."
    return [
        own(helped(first, "A raster, vectors, or a tile or web layer.")),
        own(fields.tick("PROJECT", "Or the whole project, as it is styled", project)),
        *advanced(
            own(helped(more, "More vectors, more sheets of a map, or more bands of a scene.")),
            own(fields.file("FILE", "Input file", fields.ANY_FILES, _WHOLE_FILE)),
            _selected_only(),
            own(fields.tick("AS_DRAWN", "Use the layer as QGIS draws it", drawn)),
            mapping(),
        ),
    ]


def vector_source() -> list[Field]:
    """As ``source``, for vectors alone."""
    kind = QgsProcessing.SourceType.TypeVectorAnyGeometry
    return [
        own(LayersField("LAYERS", "Vector layers", kind, optional=True)),
        _selected_only(),
        own(fields.file("FILE", "Vector file", _VECTOR_FILES, _WHOLE_FILE)),
        mapping(),
        *advanced(file_layers()),
    ]


def file_layers(name: str = "LAYER") -> Field:
    return fields.texts(name, "Layers of the vector file", "Their names, if not all.")


def mapping() -> Field:
    return fields.file(
        "MAPPING",
        "Mapping",
        fields.TOML_FILES,
        "Says which features are buildings, roads and so on. OpenStreetMap data needs none.",
    )


def area() -> list[Field]:
    extent = QgsProcessingParameterExtent("EXTENT", "Extent", optional=True)
    shared = "In any CRS. With an extent too, the area is what the two share."
    return [
        own(helped(extent, "In any CRS. For a web layer or the project, it is the map's view.")),
        own(fields.polygons("AOI", "Polygons to stay within", shared)),
    ]


def model() -> list[Field]:
    instead = "It is used in place of the starter."
    return [
        fields.choice("MODEL", "Starter model", settings.STARTERS, settings.DEFAULT_MODEL),
        own(fields.file("MODEL_FILE", "Model file", fields.MODEL_FILES, instead)),
        seed(),
    ]


def seed() -> Field:
    same = "The same seed gives the same result, and another gives another."
    return fields.whole("SEED", "Seed", 0, same, least=0)


def reading() -> list[Field]:
    """How to read a raster."""
    return [
        fields.text("BANDS", "Bands", "The source bands to use, from 1, such as 3,2,1."),
        stack(),
        fields.text("SRC_NODATA", "Source nodata value", "A number, in place of the source's own."),
        fields.text(
            "RESOLUTION",
            "Source pixel size",
            "Metres on the ground, if the CRS does not tell; or native, never to resample.",
        ),
    ]


def stack() -> Field:
    return fields.tick("STACK", "The rasters are bands of one scene", "They cover the same ground.")


def mosaic() -> Field:
    return fields.tick("MOSAIC", "The rasters are sheets of one map", "They become one scene.")


def grid() -> list[Field]:
    """Where the output's pixels lie."""
    crs = QgsProcessingParameterCrs("CRS", "CRS to draw vectors in", optional=True)
    return [
        helped(crs, "Without one, rsgan picks a projected CRS that suits the place."),
        fields.raster("LIKE", "Raster to match", "The output takes its CRS, extent and pixels."),
        fields.positive("PIXEL_SIZE", "Output pixel size", None, "In metres on the ground."),
    ]


def style() -> Field:
    look = "A picture whose look to follow, or an earlier output whose look to repeat."
    return fields.file("STYLE", "Style picture", fields.ANY_FILES, look)


def classes() -> Field:
    merged = "Merges rsgan's kinds into your own classes."
    return fields.file("CLASSES", "Classes of the labels", fields.TOML_FILES, merged)


def samples() -> Field:
    return fields.whole("SAMPLES", "Number of versions", None, "Each takes the next seed.")


def device(*more: str) -> Field:
    return fields.choice("DEVICE", "Device", ["auto", "cpu", "cuda", *more], "auto")


def running() -> list[Field]:
    """What runs the model, and on how much at once."""
    faster = "auto is int8, which is faster, if the model has it on a CPU."
    return [
        device("mps"),
        fields.choice("PRECISION", "Precision", ["auto", "int8", "float32"], "auto", faster),
        fields.whole("CHIP", "Chip size", None, "In pixels. It changes only speed and memory."),
    ]


def cog() -> Field:
    return fields.tick("COG", "Write a Cloud Optimized GeoTIFF", "For serving over the web.")


def creation_options() -> Field:
    return fields.texts("CO", "GDAL creation options", "Such as COMPRESS=ZSTD.")


def preview() -> Field:
    beside = "The input and the output, side by side."
    return fields.extra_file("PREVIEW", "Preview", "PNG files (*.png)", beside)


def overwrite() -> Field:
    return fields.tick("OVERWRITE", "Replace existing outputs", "An input is never replaced.")


def _selected_only() -> Field:
    return own(fields.tick("SELECTED_ONLY", "Selected features only", "For each vector layer."))
