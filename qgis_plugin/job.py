"""One run of an algorithm: turns the values in its dialog into rsgan's arguments."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)

from .area import MapArea
from .child import Child
from .drawing import draw
from .fields import reading
from .layers import RasterInput, VectorInput
from .redaction import redact
from .results import present

DEFAULT_METRES = 0.9
# Any other option is set by the parameter of its own name: --source-bands by SOURCE_BANDS.
_PARAMETER_OF = {"out": "OUTPUT", "bounds": "EXTENT"}
_READERS = {
    "boolean": "parameterAsBoolean",
    "enum": "parameterAsEnumString",
    "file": "parameterAsFile",
    "string": "parameterAsString",
}


@dataclass
class QgisJob:
    """``inputs`` and ``outputs`` are by parameter name. ``scratch`` goes when the run ends."""

    algorithm: QgsProcessingAlgorithm
    values: dict[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    scratch: Path
    inputs: dict[str, list[RasterInput | VectorInput]]
    outputs: dict[str, str]
    _staged: dict[str, str] = field(default_factory=dict)

    def value(self, name: str) -> Any:
        """A parameter's value, or None if it is not set."""
        definition = self.algorithm.parameterDefinition(name)
        if definition.isDestination():
            return self.outputs.get(name)
        if self.values.get(name) in (None, "") and definition.defaultValue() is None:
            return None
        if definition.type() == "number":
            number = self.algorithm.parameterAsDouble(self.values, name, self.context)
            return int(number) if number.is_integer() else number
        if definition.type() == "crs":
            crs = self.algorithm.parameterAsCrs(self.values, name, self.context)
            return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()
        read = getattr(self.algorithm, _READERS[definition.type()])
        return read(self.values, name, self.context) or None

    def raster(self, name: str) -> RasterInput:
        (layer,) = self.inputs[name]
        assert isinstance(layer, RasterInput)
        return layer

    def label(self, name: str) -> str:
        return f'"{self.algorithm.parameterDefinition(name).description()}"'

    def options(self, *names: str) -> list[str]:
        """The options of those parameters that are set."""
        values = {"--" + name.lower().replace("_", "-"): self.value(name) for name in names}
        return [
            option if value is True else f"{option}={value}"
            for option, value in values.items()
            if value is not None
        ]

    def reading_options(self) -> list[str]:
        return self.options(*(each.name() for each in reading()))

    def one_of(self, first: str, second: str) -> None:
        if bool(self.inputs.get(first)) == bool(self.value(second)):
            raise QgsProcessingException(
                f"Give either {self.label(first)} or {self.label(second)}."
            )

    @property
    def model(self) -> str:
        return str(self.value("MODEL_FILE") or self.value("MODEL"))

    def model_metres(self) -> float:
        card = self._child.run(["info", "--json", "--", self.model])
        return float(card["pixel_size"] or DEFAULT_METRES)

    @cached_property
    def area(self) -> MapArea | None:
        algorithm, transforms = self.algorithm, self.context.transformContext()
        source = algorithm.parameterAsSource(self.values, "AOI", self.context)
        if source is None and self.values.get("AOI"):
            raise QgsProcessingException(algorithm.invalidSourceError(self.values, "AOI"))
        polygons = None if source is None else MapArea.of_polygons(source, transforms)
        if not self.values.get("EXTENT"):
            return polygons
        box = algorithm.parameterAsExtent(self.values, "EXTENT", self.context)
        if box.isEmpty():
            raise QgsProcessingException("The extent is empty. Give xmin, xmax, ymin, ymax.")
        crs = algorithm.parameterAsExtentCrs(self.values, "EXTENT", self.context)
        extent = MapArea.of_box(box, crs, transforms)
        return polygons.within(extent) if polygons else extent

    def area_options(self, raster: RasterInput | None = None) -> list[str]:
        """An extent on one raster is a box in that raster's CRS. All else goes as polygons."""
        area = self.area
        if area is None:
            return []
        if area.is_box and raster and not (raster.drawable and raster.crs.isGeographic()):
            box = area.box_in(raster.crs)
            edges = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
            return ["--bounds=" + ",".join(map(repr, edges))]
        path = str(area.save(self.scratch / "area.gpkg"))
        self._staged[path] = "the area"
        return [f"--aoi={path}"]

    def stage(
        self,
        layer: RasterInput | VectorInput,
        metres: float | None = None,
        over: RasterInput | VectorInput | None = None,
    ) -> str:
        """A name by which rsgan can open ``layer``.

        One that must be drawn covers the area, or else ``over`` or itself, in pixels of about
        ``metres``, or else of the model's size.
        """
        stem = Path(tempfile.mkdtemp(dir=self.scratch), re.sub(r"[^\w-]", "_", layer.name[:40]))
        if isinstance(layer, VectorInput):
            name = layer.save(stem, self.area, self.feedback)
        elif layer.drawable is None:
            name = layer.gdal_name(stem)
        else:
            whole, transforms = over or layer, self.context.transformContext()
            area = self.area or MapArea.of_box(whole.extent, whole.crs, transforms)
            metres = metres or self.model_metres()
            name = draw(layer.drawable, area, metres, stem.with_suffix(".tif"), self.feedback)
        if name.startswith(str(stem)):
            self._staged[name] = layer.name
        return name

    def run(self, command: str, options: list[str], *sources: str) -> Any:
        """Run a command that writes OUTPUT, and return its result."""
        is_folder = self.algorithm.parameterDefinition("OUTPUT").type() == "folderDestination"
        arguments = [command, f"--out={self.outputs['OUTPUT']}{os.sep * is_folder}", *options]
        arguments += [*self.options("OVERWRITE"), "--json", *(["--", *sources] if sources else [])]
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        self.feedback.pushCommandInfo(join(["rsgan", *map(redact, arguments)]))
        return self._child.run(arguments)

    def present(self, output: str, name: str) -> None:
        if output in self.outputs:
            label = self.algorithm.parameterDefinition(output).description()
            present(
                self.context, self.outputs[output], label, name, is_amount=output in ("HEAT", "STD")
            )

    @property
    def _child(self) -> Child:
        return Child(self.scratch, self.feedback, self._reword)

    def _reword(self, message: str) -> str:
        """Name layers in place of their temporary copies, and fields in place of options."""

        def field_name(match: re.Match[str]) -> str:
            verb, option = match[1] or "", match[2]
            name = _PARAMETER_OF.get(option, option.upper().replace("-", "_"))
            definition = self.algorithm.parameterDefinition(name)
            if definition is None:
                return match[0]
            if definition.type() == "boolean":
                verb = {"Add ": "Tick ", "add ": "tick "}.get(verb, verb)
            return verb + self.label(name)

        message = re.sub(r"(?<![^\s(])([Aa]dd )?--([a-z][a-z-]*)", field_name, message)
        for path, name in self._staged.items():
            message = message.replace(path, name)
        return message
