"""A Processing script that does inside QGIS what a command line cannot: select, load and cancel."""

import json
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterString,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop


class AnyScenario(QgsProcessingAlgorithm):
    """QGIS loads the algorithm class whose name sorts first, imported ones included."""

    def name(self):
        return "session"

    def displayName(self):
        return "session"

    def createInstance(self):
        return AnyScenario()

    def initAlgorithm(self, _=None):
        for name in ("SCENARIO", "FOLDER"):
            self.addParameter(QgsProcessingParameterString(name))

    def processAlgorithm(self, values, *_):
        folder = Path(values["FOLDER"])
        report = globals()[values["SCENARIO"]](folder)
        (folder / "report.json").write_text(json.dumps(report))
        return {}


def run(algorithm, values, feedback=None):
    """Run as a dialog does: on another thread, loading the results into the project."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    if isinstance(algorithm, str):
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"rsgan:{algorithm}")
    context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
    context.setProject(QgsProject.instance())
    task = QgsProcessingAlgRunnerTask(algorithm, values, context, feedback)
    ending, waiting = [], QEventLoop()
    task.executed.connect(lambda *outcome: (ending.extend(outcome), waiting.quit()))
    QgsApplication.taskManager().addTask(task)
    waiting.exec()
    succeeded, results = ending
    handleAlgorithmResults(algorithm, context, feedback)
    return {"succeeded": succeeded, "log": feedback.textLog(), "output": results.get("OUTPUT")}


def loaded(path):
    return QgsProcessingOutputLayerDefinition(str(path), QgsProject.instance())


def add(layer):
    QgsProject.instance().addMapLayer(layer)
    return layer.id()


def memory_layer(name, boxes):
    layer = QgsVectorLayer(
        "Polygon?crs=EPSG:32618&field=building:string&field=fid:int", name, "memory"
    )
    for box in boxes:
        feature = QgsFeature(layer.fields())
        feature.setAttributes(["yes", 1])
        feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(*box)))
        layer.dataProvider().addFeature(feature)
    layer.selectByIds([1])
    return layer


def project_layers(folder):
    """A raster with its CRS and nodata set in QGIS, within one selected polygon in memory."""
    raster = QgsRasterLayer(str(folder / "bare.tif"), "Plan <b>1</b>")
    raster.setCrs(QgsCoordinateReferenceSystem("EPSG:32618"))
    for band in (1, 2, 3):
        raster.dataProvider().setUserNoDataValue(band, [QgsRasterRange(7, 7)])
    plots = memory_layer("plots", json.loads((folder / "boxes.json").read_text()))
    values = {"INPUT": add(raster), "AOI": QgsProcessingFeatureSourceDefinition(add(plots), True)}
    report = run("translate", {**values, "SEED": 3, "OUTPUT": loaded("TEMPORARY_OUTPUT")})
    assert report["succeeded"], report["log"]
    (folder / "out.tif").write_bytes(Path(report["output"]).read_bytes())
    layers = QgsProject.instance().mapLayers().values()
    (layer,) = (each for each in layers if each.source() == report["output"])
    facts = {
        "name": layer.name(),
        "smooth": layer.resampleFilter().zoomedOutResampler() is not None,
        "alpha": layer.renderer().alphaBand(),
    }
    plots.selectAll()
    run("translate", {**values, "OVERWRITE": True, "OUTPUT": loaded(report["output"])})
    plots.removeSelection()
    drawn = {"INPUT": raster.id(), "AS_DRAWN": True, "OVERWRITE": True, "OUTPUT": raster.source()}
    return {
        **facts,
        "replaced": [layer.width(), layer.height()],
        "unselected": run("translate", {**values, "OUTPUT": loaded("TEMPORARY_OUTPUT")})["log"],
        "onto input": run("translate", drawn)["log"],
    }


def vectors(folder):
    """A filtered GeoPackage layer and a memory layer, drawn and translated in a model."""
    roads = QgsVectorLayer(f"{folder / 'town.gpkg'}|layername=roads", "Roads")
    roads.setSubsetString("highway = 'primary'")
    houses = memory_layer("houses", json.loads((folder / "boxes.json").read_text()))
    like = str(folder / "map.tif")
    drawn = {"LAYERS": [add(roads), add(houses)], "LIKE": like}
    model, source = QgsProcessingModelAlgorithm(), QgsProcessingModelChildParameterSource
    steps = {
        "render": {**drawn, "OUTPUT": str(folder / "drawn.tif")},
        "translate": {"MODEL": "map2sat", "OUTPUT": str(folder / "chained.tif")},
        "translatevectors": {**drawn, "MODEL": "map2sat", "OUTPUT": str(folder / "direct.tif")},
    }
    for name, values in steps.items():
        step = QgsProcessingModelChildAlgorithm(f"rsgan:{name}")
        step.setChildId(name)
        for key, value in values.items():
            step.addParameterSources(key, [source.fromStaticValue(value)])
        if name == "translate":
            step.addParameterSources("INPUT", [source.fromChildOutput("render", "OUTPUT")])
        model.addChildAlgorithm(step)
    selected = {**drawn, "SELECTED_ONLY": True, "OUTPUT": str(folder / "selected.tif")}
    return [run(model, {}), run("render", selected)]


class Impatient(QgsProcessingFeedback):
    """Presses Cancel as soon as the real work has begun."""

    def setProgressText(self, text):
        if text.startswith(("Translating", "Training, step")):
            self.cancel()


def cancel(folder):
    large, small = str(folder / "large.tif"), str(folder / "map.tif")
    scene = {"INPUT": large, "OUTPUT": str(folder / "out" / "sat.tif")}
    pair = {
        "SOURCE": [small],
        "TARGET": small,
        "TARGET_BANDS": "2",
        "SOURCE_BANDS": "1",
        "OUTPUT": str(folder / "run"),
    }
    pair.update(CONFIG=str(folder / "tiny.toml"), MINUTES=1, DEVICE="cpu")
    return [run("translate", scene, Impatient()), run("train", pair, Impatient())]
