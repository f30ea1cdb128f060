"""A Processing script that does inside QGIS what a command line cannot: select, load and cancel."""

import json
import shutil
from pathlib import Path
from unittest import mock

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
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
    QgsVectorTileLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QSize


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
    for name, value in values.items():
        feedback.pushInfo(algorithm.parameterDefinition(name).valueAsPythonString(value, context))
    task = QgsProcessingAlgRunnerTask(algorithm, values, context, feedback)
    ending, waiting = [], QEventLoop()
    task.executed.connect(lambda *outcome: (ending.extend(outcome), waiting.quit()))
    if task.isCanceled():  # It could not be prepared.
        return {"succeeded": False, "log": feedback.textLog(), "output": None}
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
    metadata = raster.metadata()
    metadata.setRights(["© The town"])
    raster.setMetadata(metadata)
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
        "rights": layer.metadata().rights(),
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


def keeping_the_drawing(folder):
    from rsgan.drawing import draw

    return mock.patch(
        "rsgan.job.draw", lambda *given: str(shutil.copy(draw(*given), folder / "drawn.tif"))
    )


def styled_project(folder):
    """Boxes in red, of which one is not saved yet, under a hidden layer and an earlier result."""
    first, second = json.loads((folder / "boxes.json").read_text())
    project, plan = QgsProject.instance(), memory_layer("plan", [first])
    project.setCrs(plan.crs())
    plan.renderer().setSymbol(QgsFillSymbol.createSimple({"color": "red", "outline_style": "no"}))
    plan.startEditing()
    plan.addFeature(next(memory_layer("more", [second]).getFeatures()))
    add(plan)
    project.layerTreeRoot().findLayer(
        add(QgsRasterLayer(str(folder / "map.tif"), "hidden"))
    ).setItemVisibilityChecked(False)
    versions = run(
        "translate", {"INPUT": plan.id(), "SAMPLES": 2, "OUTPUT": loaded("TEMPORARY_OUTPUT")}
    )
    names = sorted(layer.name() for layer in project.mapLayers().values())

    with keeping_the_drawing(folder):
        whole = run("translate", {"PROJECT": True, "OUTPUT": str(folder / "whole.tif")})
    plan.removeSelection()
    unselected = {"INPUT": plan.id(), "SELECTED_ONLY": True, "OUTPUT": str(folder / "none.tif")}
    return {
        "versions": versions,
        "names": names,
        "whole": whole,
        "unselected": run("translate", unselected)["log"],
    }


def other_sources(folder):
    """Vector tiles, and a file of two layers that is not in the project."""
    tiles = QgsVectorTileLayer(f"type=mbtiles&url={folder.with_name('tiles.mbtiles')}", "tiles")
    like = {"LIKE": str(folder / "map.tif")}
    with keeping_the_drawing(folder):
        drawn = run("translate", {"INPUT": add(tiles), **like, "OUTPUT": str(folder / "a.tif")})
    whole = {"LAYERS": [str(folder / "town.gpkg")], **like, "OUTPUT": str(folder / "both.tif")}
    return [drawn, run("render", whole)]


def protected_layers(folder):
    """Layers on a server that wants keys. Each is named after the end of its secret."""
    sources = json.loads((folder / "sources.json").read_text())
    if Qgis.versionInt() < 34000:
        del sources["bucket"]
    for name in sources.keys() - {"missing"}:
        sources[name] = add(QgsRasterLayer(sources[name], sources[name].rpartition("/")[2]))
    return {
        name: run("translate", {"INPUT": source, "OUTPUT": str(folder / "out" / f"{name}.tif")})
        for name, source in sources.items()
    }


def web_tiles(folder):
    """Each layer that is loaded, drawn on the grid of the map."""
    source = QgsRasterLayer(str(folder / "map.tif"), "map")
    values = {"INPUT": source.source(), "MODEL": "map2sat", "FORMAT": "png", "ZOOMS": "15-17"}
    outputs = {"OUTPUT": "a.mbtiles"}, {"FOLDER": "a"}, {"OUTPUT": "a.tif"}
    logs = [
        run("tiles", values | {k: str(folder / v) for k, v in each.items()}) for each in outputs
    ]
    for layer in QgsProject.instance().mapLayers().values():
        view = QgsMapSettings()
        view.setLayers([layer])
        view.setDestinationCrs(source.crs())
        view.setOutputSize(QSize(source.width(), source.height()))
        view.setOutputDpi(96)
        view.setExtent(source.extent())
        drawing = QgsMapRendererSequentialJob(view)
        drawing.start()
        drawing.waitForFinished()
        drawing.renderedImage().save(str(folder / f"{layer.providerType()}.png"))
    layers = QgsProject.instance().mapLayers().values()
    return logs, [[layer.name(), *layer.metadata().rights()] for layer in layers]


def description(_):
    """Each algorithm's command and the options that its fields set, and the provider's formats."""
    from rsgan.fields import option_of

    provider = QgsApplication.processingRegistry().providerById("rsgan")
    algorithms = {
        each.name(): [each.COMMAND, *filter(None, map(option_of, each.parameterDefinitions()))]
        for each in provider.algorithms()
    }
    return algorithms, provider.supportedOutputRasterLayerFormatAndExtensions()


def first_steps(folder):
    """Translate with no rsgan, set one up from each of the given lists of uv, and try again."""
    example = {"OUTPUT": str(folder / "demo")}
    reports = [run("example", example)]
    for address in json.loads((folder / "addresses.json").read_text()):
        with mock.patch("rsgan.installer.UV_RELEASE", address):
            reports.append(run("setup", {}))
    reports.append(run("example", example))
    for layer in QgsProject.instance().mapLayers():
        scene = {"INPUT": layer, "EXTENT": "596300,596400,4501400,4501500 [EPSG:32618]"}
        reports.append(run("translate", {**scene, "OUTPUT": str(folder / "sat.tif")}))
        reports.append(run("explain", {**scene, "OUTPUT": str(folder / "cam.tif")}))
    return reports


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
