"""The kinds of parameter in the dialogs.

A field sets the option of its name, as SRC_NODATA sets ``--src-nodata``, unless it is ``own``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
)

from .layer_fields import FeaturesField, RasterField

if TYPE_CHECKING:
    from typing import TypeAlias

Field: TypeAlias = QgsProcessingParameterDefinition
MODEL_FILES = "rsgan models (*.rsgan)"
TOML_FILES = "TOML files (*.toml)"
ANY_FILES = "All files (*)"
SEPARATOR = "|"


def option_of(field: Field) -> str | None:
    """The option that a field sets, if any."""
    if field.metadata().get("rsgan_own"):
        return None
    name = "out" if field.name() == "OUTPUT" else field.name().lower().replace("_", "-")
    return f"--{name}"


def is_repeated(field: Field) -> bool:
    return bool(field.metadata().get("rsgan_repeated"))


def own(field: Field) -> Field:
    """A field that the plugin reads itself, and that sets no option."""
    field.setMetadata({**field.metadata(), "rsgan_own": True})
    return field


def helped(field: Field, text: str) -> Field:
    field.setHelp(text)
    return field


def advanced(*fields: Field) -> list[Field]:
    for field in fields:
        field.setFlags(field.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return list(fields)


def hidden(field: Field) -> Field:
    """For scripts alone."""
    field.setFlags(field.flags() | QgsProcessingParameterDefinition.Flag.FlagHidden)
    return field


def tick(name: str, label: str, help_text: str) -> Field:
    return helped(QgsProcessingParameterBoolean(name, label, False), help_text)


def text(name: str, label: str, help_text: str) -> Field:
    return helped(QgsProcessingParameterString(name, label, optional=True), help_text)


def texts(name: str, label: str, help_text: str) -> Field:
    """For an option that may be repeated."""
    field = text(name, label, f"{help_text} Put {SEPARATOR} between several.")
    field.setMetadata({"rsgan_repeated": True})
    return field


def choice(
    name: str, label: str, options: list[str], default: str | None = None, help_text: str = ""
) -> Field:
    """Stored by name, not by position, so that a saved model survives a new option."""
    field = QgsProcessingParameterEnum(
        name, label, options, False, default, default is None, usesStaticStrings=True
    )
    return helped(field, f"{help_text} In a script, give the name and not its number.".strip())


def positive(name: str, label: str, default: float | None, help_text: str) -> Field:
    kind = QgsProcessingParameterNumber.Type.Double
    field = QgsProcessingParameterNumber(name, label, kind, default, default is None, 0.001)
    field.setMetadata({"widget_wrapper": {"decimals": 3}})
    return helped(field, help_text)


def whole(name: str, label: str, default: int | None, help_text: str, least: int = 1) -> Field:
    kind = QgsProcessingParameterNumber.Type.Integer
    field = QgsProcessingParameterNumber(name, label, kind, default, default is None, least)
    return helped(field, help_text)


def file(name: str, label: str, file_filter: str, help_text: str) -> Field:
    field = QgsProcessingParameterFile(name, label, optional=True, fileFilter=file_filter)
    return helped(field, help_text)


def folder(name: str, label: str, help_text: str, *, optional: bool = True) -> Field:
    kind = QgsProcessingParameterFile.Behavior.Folder
    return helped(QgsProcessingParameterFile(name, label, kind, optional=optional), help_text)


def raster(name: str, label: str, help_text: str, *, optional: bool = True) -> Field:
    return helped(RasterField(name, label, optional=optional), help_text)


def polygons(name: str, label: str, help_text: str) -> Field:
    kinds = [QgsProcessing.SourceType.TypeVectorPolygon]
    return helped(FeaturesField(name, label, kinds, None, True), help_text)


def extra_raster(name: str, label: str, help_text: str) -> Field:
    field = QgsProcessingParameterRasterDestination(name, label, None, True, createByDefault=False)
    return helped(field, help_text)


def extra_file(name: str, label: str, file_filter: str, help_text: str) -> Field:
    field = QgsProcessingParameterFileDestination(name, label, file_filter, None, True, False)
    return helped(field, help_text)


def extra_folder(name: str, label: str, help_text: str) -> Field:
    return helped(
        QgsProcessingParameterFolderDestination(name, label, None, True, False), help_text
    )
