"""The parameters of the dialogs. Most are named after the option that they set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
)

from . import settings

if TYPE_CHECKING:
    from typing import TypeAlias

Field: TypeAlias = QgsProcessingParameterDefinition
MODEL_FILES = "rsgan models (*.rsgan)"
TOML_FILES = "TOML files (*.toml)"


def helped(field: Field, text: str) -> Field:
    field.setHelp(text)
    return field


def advanced(*fields: Field) -> list[Field]:
    for field in fields:
        field.setFlags(field.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return list(fields)


def tick(name: str, label: str, help_text: str) -> Field:
    return helped(QgsProcessingParameterBoolean(name, label, False), help_text)


def text(name: str, label: str, help_text: str) -> Field:
    return helped(QgsProcessingParameterString(name, label, optional=True), help_text)


def choice(name: str, label: str, options: list[str], default: str | None = None) -> Field:
    """Stored by name, not by position, so that a saved model survives a new option."""
    field = QgsProcessingParameterEnum(
        name, label, options, False, default, default is None, usesStaticStrings=True
    )
    return helped(field, "In a script, give the name and not its number.")


def positive(name: str, label: str, default: float | None, help_text: str) -> Field:
    kind = QgsProcessingParameterNumber.Type.Double
    field = QgsProcessingParameterNumber(name, label, kind, default, default is None, 0.001)
    field.setMetadata({"widget_wrapper": {"decimals": 3}})
    return helped(field, help_text)


def file(name: str, label: str, file_filter: str, help_text: str) -> Field:
    field = QgsProcessingParameterFile(name, label, optional=True, fileFilter=file_filter)
    return helped(field, help_text)


def folder(name: str, label: str, help_text: str, *, optional: bool = True) -> Field:
    kind = QgsProcessingParameterFile.Behavior.Folder
    return helped(QgsProcessingParameterFile(name, label, kind, optional=optional), help_text)


def extra_raster(name: str, label: str, help_text: str) -> Field:
    field = QgsProcessingParameterRasterDestination(name, label, None, True, createByDefault=False)
    return helped(field, help_text)


def area() -> list[Field]:
    extent = QgsProcessingParameterExtent("EXTENT", "Extent", optional=True)
    polygons = QgsProcessingParameterFeatureSource(
        "AOI", "Polygons to stay within", [QgsProcessing.SourceType.TypeVectorPolygon], None, True
    )
    return [
        helped(extent, "In any CRS. A web layer needs this or polygons."),
        helped(polygons, "In any CRS. With an extent too, the area is what the two share."),
    ]


def model() -> list[Field]:
    return [
        choice("MODEL", "Starter model", settings.STARTERS, settings.DEFAULT_MODEL),
        file("MODEL_FILE", "Model file", MODEL_FILES, "It is used in place of the starter."),
        seed(),
    ]


def seed() -> Field:
    kind = QgsProcessingParameterNumber.Type.Integer
    field = QgsProcessingParameterNumber("SEED", "Seed", kind, 0, minValue=0)
    return helped(field, "The same seed gives the same result, and another gives another.")


def device() -> Field:
    return choice("DEVICE", "Device", ["auto", "cpu", "cuda"], "auto")


def precision() -> Field:
    return choice("PRECISION", "Precision", ["auto", "int8", "float32"], "auto")


def reading() -> list[Field]:
    """How to read a raster. Each that is set is passed on as the option of its name."""
    return [
        text("BANDS", "Bands", "The source bands to use, from 1, such as 3,2,1."),
        text("SRC_NODATA", "Source nodata value", "A number, in place of the source's own."),
        text(
            "RESOLUTION",
            "Source pixel size",
            "Metres on the ground, if the CRS does not tell; or native, never to resample.",
        ),
    ]


def as_drawn() -> Field:
    return tick(
        "AS_DRAWN",
        "Use the layer as QGIS draws it",
        "Take the colours of its style, not its values. This also reads ECW and MrSID.",
    )


def mapping() -> Field:
    return file(
        "MAPPING",
        "Mapping",
        TOML_FILES,
        "Says which features are buildings, roads and so on. OpenStreetMap data needs none.",
    )


def overwrite() -> Field:
    return tick("OVERWRITE", "Replace existing outputs", "An input is never replaced.")
