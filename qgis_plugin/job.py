"""One run of an algorithm: turns the values in its dialog into rsgan's arguments."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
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

from . import settings
from .area import MapArea
from .child import Child
from .drawing import draw
from .fields import SEPARATOR, Field, is_repeated, option_of
from .inputs import LAYER_TYPES, SOURCE_FIELDS, RunInputs
from .layers import DrawnInput, FileInput, LayerInput, RasterInput, VectorInput, file_title
from .redaction import redact
from .results import credit_in, load_beside, present, tags_of

DEFAULT_METRES = 0.9
# Any other option is set by the parameter of its own name: --source-bands by SOURCE_BANDS.
_PARAMETER_OF = {"out": "OUTPUT", "bounds": "EXTENT"}
_READERS = {
    "boolean": "parameterAsBoolean",
    "enum": "parameterAsEnumString",
    "file": "parameterAsFile",
    "string": "parameterAsString",
}


@dataclass(frozen=True)
class StagedSource:
    """``paths`` are what rsgan is to open, and ``options`` give it the area."""

    name: str
    paths: list[str]
    options: list[str]


@dataclass
class QgisJob:
    """``outputs`` are by parameter name. ``scratch`` goes when the run ends."""

    algorithm: QgsProcessingAlgorithm
    values: dict[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    scratch: Path
    inputs: RunInputs
    outputs: dict[str, str]
    _staged: dict[str, str] = field(default_factory=dict)

    def value(self, name: str) -> Any:
        """A parameter's value, or None if it is not set or the dialog lacks it."""
        definition = self.algorithm.parameterDefinition(name)
        if definition is None or definition.isDestination():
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

    def layers(self, name: str) -> list[LayerInput]:
        return self.inputs.layers.get(name, [])

    def label(self, name: str) -> str:
        return f'"{self.algorithm.parameterDefinition(name).description()}"'

    def one_of(self, first: str, second: str) -> None:
        if bool(self.layers(first)) == bool(self.value(second)):
            raise QgsProcessingException(
                f"Give either {self.label(first)} or {self.label(second)}."
            )

    @property
    def model(self) -> str:
        return str(self.value("MODEL_FILE") or self.value("MODEL"))

    def model_metres(self) -> float:
        if not self.value("MODEL"):
            return DEFAULT_METRES
        card = self._child.run(["info", "--json", "--", self.model])
        return float(card["pixel_size"] or DEFAULT_METRES)

    @cached_property
    def area(self) -> MapArea | None:
        algorithm, transforms = self.algorithm, self.context.transformContext()
        polygons = self._polygons("AOI")
        if not self.values.get("EXTENT"):
            return polygons
        box = algorithm.parameterAsExtent(self.values, "EXTENT", self.context)
        if box.isEmpty():
            raise QgsProcessingException("The extent is empty. Give xmin, xmax, ymin, ymax.")
        crs = algorithm.parameterAsExtentCrs(self.values, "EXTENT", self.context)
        extent = MapArea.of_box(box, crs, transforms)
        return polygons.within(extent) if polygons else extent

    def area_options(self, raster: LayerInput | None = None) -> list[str]:
        """An extent on one raster is a box in that raster's CRS. All else goes as polygons."""
        area = self.area
        if area is None:
            return []
        if area.is_box and raster:
            box = area.box_in(raster.crs)
            edges = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
            return ["--bounds=" + ",".join(map(repr, edges))]
        return [f"--aoi={self._save(area, 'the area')}"]

    def source(self, over: str = "LIKE") -> StagedSource:
        """Stage what the fields of ``groups.source`` or ``groups.vector_source`` name.

        If no area is set, what must be drawn covers the layer in field ``over``, or the map's view.
        """
        layers = [layer for name in SOURCE_FIELDS for layer in self.layers(name)]
        project, file = self.layers("PROJECT"), self.value("FILE")
        if bool(project) == bool(layers or file):
            known = filter(self.algorithm.parameterDefinition, ("INPUT", "PROJECT"))
            first, second = [*known, "LAYERS", "FILE"][:2]
            raise QgsProcessingException(
                f"Give either {self.label(first)} or {self.label(second)}."
            )
        layers = project or layers
        selections = [each.selection for each in layers if isinstance(each, VectorInput)]
        if self.value("SELECTED_ONLY") and selections and not any(selections):
            raise QgsProcessingException(
                f"No feature is selected. Select some, or untick {self.label('SELECTED_ONLY')}."
            )
        target = next(iter(self.layers(over)), None)
        boundless = [
            each for each in layers if isinstance(each, DrawnInput) and not each.has_pixels
        ]
        if boundless and not (self.area or target):
            self.area = self.inputs.view or self._extent_of(boundless[0])
            if self.inputs.view:
                self.feedback.pushInfo("No extent is set, so the map's view is used.")
        paths = [self.stage(layer, over=target) for layer in layers] + [file] * bool(file)
        # Vectors, and a drawing of something in degrees, get a CRS of their own.
        only = layers[0] if len(paths) == 1 and layers and not target else None
        if isinstance(only, (VectorInput, FileInput)) or (
            boundless and only and only.crs.isGeographic()
        ):
            only = None
        name = layers[0].name if layers else file_title(file)
        return StagedSource(name, paths, self.area_options(only))

    def stage(
        self, layer: LayerInput, metres: float | None = None, over: LayerInput | None = None
    ) -> str:
        """A name by which rsgan can open ``layer``.

        One that must be drawn covers the area, or else ``over`` or itself, in pixels of about
        ``metres``, or else of the model's size.
        """
        stem = Path(tempfile.mkdtemp(dir=self.scratch), re.sub(r"[^\w-]", "_", layer.name[:40]))
        if isinstance(layer, FileInput):
            return layer.path
        if isinstance(layer, VectorInput):
            name = layer.save(stem, self.area, self.feedback)
        elif isinstance(layer, RasterInput):
            name = layer.gdal_name(stem)
        else:
            assert isinstance(layer, DrawnInput)
            area = self.area or self._extent_of(over or layer)
            metres = metres or self.model_metres()
            name = draw(layer, area, metres, stem.with_suffix(".tif"), self.feedback)
        if name.startswith(str(stem)):
            self._staged[name] = layer.name
        return name

    def run(self, options: list[str], sources: Sequence[str] = ()) -> Any:
        """Run the command, and return its result.

        Each field that is set adds its option, unless that is among ``options`` already.
        """
        options = [*options, *[f"--model={self.model}"] * bool(self.value("MODEL"))]
        given = {option.partition("=")[0] for option in options}
        for definition in self.algorithm.parameterDefinitions():
            if (option := option_of(definition)) and option not in given:
                values = self._option_values(definition)
                options += [option if each is True else f"{option}={each}" for each in values]
        arguments = [self.algorithm.COMMAND, *options, "--json", *["--"] * bool(sources), *sources]
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        self.feedback.pushCommandInfo(join(["rsgan", *map(redact, arguments)]))
        result = self._child.run(arguments)
        if credit := credit_in(tags_of(self.outputs.get("OUTPUT", ""))):
            self.feedback.pushInfo(f"Credit: {credit}")
        return result

    def present(self, output: str, name: str, path: str | None = None) -> None:
        """Name, style and credit an output's layer. A ``path`` is a further file of that output."""
        if output not in self.outputs:
            return
        if path is not None:
            load_beside(self.context, path, self.outputs[output])
        label = self.algorithm.parameterDefinition(output).description()
        shown = (layers for key, layers in self.inputs.layers.items() if key != "LIKE")
        rights = [right for layers in shown for layer in layers for right in layer.rights]
        path, is_amount = path or self.outputs[output], output in ("HEAT", "STD")
        present(self.context, path, label, name, rights, is_amount=is_amount)

    @property
    def _child(self) -> Child:
        return Child(self.scratch, self.feedback, self._reword, self.inputs.credentials())

    def _option_values(self, definition: Field) -> list[object]:
        name, kind = definition.name(), definition.type()
        if kind in LAYER_TYPES:
            return [self.stage(layer) for layer in self.layers(name)]
        if kind == "source":
            polygons = self._polygons(name)
            return [self._save(polygons, self.label(name))] if polygons else []
        if (value := self.value(name)) is None:
            return []
        if is_repeated(definition):
            return list(filter(None, map(str.strip, value.split(SEPARATOR))))
        return [value + os.sep if kind == "folderDestination" else value]

    def _polygons(self, name: str) -> MapArea | None:
        source = self.algorithm.parameterAsSource(self.values, name, self.context)
        if source is None and self.values.get(name):
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.values, name))
        if source is None:
            return None
        return MapArea.of_polygons(source, self.context.transformContext())

    def _extent_of(self, layer: LayerInput) -> MapArea:
        return MapArea.of_box(layer.extent, layer.crs, self.context.transformContext())

    def _save(self, area: MapArea, name: str) -> str:
        path = str(area.save(Path(tempfile.mkdtemp(dir=self.scratch), "area.gpkg")))
        self._staged[path] = name
        return path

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

        if settings.uses_own_program():
            remedy = r'Run "Set up rsgan" again, and tick its \1 part.'
            message = re.sub(
                r'In the rsgan checkout, run: pip install "\.\[(\w+)\]"', remedy, message
            )
        message = re.sub(r"(?<![^\s(])([Aa]dd )?--([a-z][a-z-]*)", field_name, message)
        for path, name in self._staged.items():
            message = message.replace(path, name)
        for name, value in self.inputs.credentials().items():
            if re.search("KEY|SECRET|TOKEN|PASSWORD|STRING", name) and value:
                message = message.replace(value, "***")
        return str(redact(message))
