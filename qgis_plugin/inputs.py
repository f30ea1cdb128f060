"""Takes a run's layers from its parameters, on the main thread."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any

import qgis.utils
from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .area import MapArea
from .layers import (
    DrawnInput,
    FileInput,
    LayerInput,
    RasterInput,
    VectorInput,
    file_of,
    name_of,
    same_file,
    shown_layers,
)
from .redaction import redact

SOURCE_FIELDS = ("INPUT", "LAYERS")
LAYER_TYPES = ("raster", "layer", "multilayer")


@dataclass
class RunInputs:
    """``layers`` are by parameter name. ``view`` is what the map shows, if there is a map.

    ``kept`` are the files that no output may replace, each with the reason.
    """

    layers: dict[str, list[LayerInput]] = field(default_factory=dict)
    view: MapArea | None = None
    kept: dict[str, str] = field(default_factory=dict)

    def check_spares(self, outputs: Iterable[str]) -> None:
        for path, (file, reason) in product(outputs, self.kept.items()):
            if same_file(file, path):
                raise QgsProcessingException(f"{reason} Choose another output name.")

    def credentials(self) -> dict[str, str]:
        """rsgan gets them in its environment, which has one place for each."""
        merged: dict[str, str] = {}
        for layer in (each for listed in self.layers.values() for each in listed):
            for name, value in layer.credentials.items() if isinstance(layer, RasterInput) else ():
                if merged.setdefault(name, value) != value:
                    raise QgsProcessingException(
                        f"{layer.name} has another {name} than an earlier layer of this run. "
                        "Export one of them to a file."
                    )
        return merged


def take_inputs(
    algorithm: QgsProcessingAlgorithm,
    values: dict[str, Any],
    context: QgsProcessingContext,
    feedback: QgsProcessingFeedback,
) -> RunInputs:
    def ticked(name: str) -> bool:
        known = algorithm.parameterDefinition(name) is not None
        return known and bool(algorithm.parameterAsBoolean(values, name, context))

    inputs, project = RunInputs(view=_view(context)), context.project()
    in_project = project.mapLayers() if project else {}
    if os.name == "nt":  # rsgan would find the file open too, but cannot name the layer.
        for layer in in_project.values():
            inputs.kept[file_of(layer)] = (
                f"Windows cannot replace the file that {name_of(layer)} has open, until that "
                "layer is removed."
            )

    def take(layer: QgsMapLayer, name: str) -> LayerInput:
        if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal":
            return RasterInput(layer)
        if not isinstance(layer, QgsVectorLayer):
            return DrawnInput(name_of(layer), [layer])
        selected_only = name in SOURCE_FIELDS and ticked("SELECTED_ONLY")
        given = values[name] if isinstance(values[name], list) else [values[name]]
        is_named = any(isinstance(each, str) and same_file(each, file_of(layer)) for each in given)
        if is_named and layer.id() not in in_project and not selected_only:
            return FileInput(layer)
        return VectorInput(layer, selected_only=selected_only)

    found = {
        definition.name(): _layers(algorithm, definition, values, context)
        for definition in algorithm.parameterDefinitions()
    }
    shown = shown_layers(project, feedback) if ticked("PROJECT") else []
    for layer in chain(shown, *found.values()):
        inputs.kept[file_of(layer)] = f"{name_of(layer)} is an input of this run."
    if project and shown:
        title = project.title() or project.baseName() or "Project"
        inputs.layers["PROJECT"] = [DrawnInput(title, shown, project)]
    if ticked("AS_DRAWN") and (drawn := [*found.pop("INPUT"), *found.pop("LAYERS")]):
        inputs.layers["INPUT"] = [DrawnInput(name_of(drawn[0]), drawn[::-1])]
    for name, layers in found.items():
        inputs.layers.setdefault(name, [take(layer, name) for layer in layers])
    return inputs


def _view(context: QgsProcessingContext) -> MapArea | None:
    if qgis.utils.iface is None:
        return None
    shown = qgis.utils.iface.mapCanvas().mapSettings()
    if shown.visibleExtent().isEmpty():
        return None
    return MapArea.of_box(shown.visibleExtent(), shown.destinationCrs(), context.transformContext())


def _layers(
    algorithm: QgsProcessingAlgorithm,
    definition: QgsProcessingParameterDefinition,
    values: dict[str, Any],
    context: QgsProcessingContext,
) -> list[QgsMapLayer]:
    name, kind = definition.name(), definition.type()
    given = values.get(name)
    if kind not in LAYER_TYPES or given in (None, "", []):
        return []
    if kind == "multilayer":
        layers = list(algorithm.parameterAsLayerList(values, name, context))
    else:
        read = algorithm.parameterAsRasterLayer if kind == "raster" else algorithm.parameterAsLayer
        layers = [read(values, name, context)]
    expected = len(given) if isinstance(given, list) else 1
    if sum(each is not None and each.isValid() for each in layers) < expected:
        raise QgsProcessingException(
            redact(f"QGIS cannot open {given} for {definition.description()}.")
        )
    return layers
