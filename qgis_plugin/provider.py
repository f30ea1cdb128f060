"""The plugin, and the provider that it adds to the Processing Toolbox."""

from __future__ import annotations

import html
from typing import Any

import processing
from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import Qgis, QgsApplication, QgsProcessingException, QgsProcessingProvider
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QPushButton

from . import settings
from .dataset import MakeDataset
from .editing import DrawIntoImagery
from .explain import Explain
from .first_steps import SetUp, WriteExample
from .tiles import MakeTiles
from .train import Train
from .translate import Translate, TranslateFolder
from .vector_maps import Render, TranslateVectors

_ALGORITHMS = (
    WriteExample,
    DrawIntoImagery,
    Explain,
    MakeDataset,
    MakeTiles,
    Render,
    Train,
    Translate,
    TranslateFolder,
    TranslateVectors,
)
_FORMATS = {
    "tif": "GTiff",
    "tiff": "GTiff",
    "png": "PNG",
    "jpg": "JPEG",
    "jpeg": "JPEG",
    "vrt": "VRT",
}


class Plugin:
    def __init__(self, interface: Any) -> None:
        self._interface = interface
        self._message: Any = None
        self._provider: Provider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        try:
            settings.program()
        except QgsProcessingException as error:
            self._offer_setup(str(error))

    def unload(self) -> None:
        self._withdraw_offer()
        QgsApplication.processingRegistry().removeProvider("rsgan")
        self._provider = None

    def _offer_setup(self, problem: str) -> None:
        """Nothing is downloaded before the user has read what will be, and pressed Run."""
        bar = self._interface.messageBar()
        self._message = bar.createMessage("rsgan", html.escape(problem))
        if settings.WHEEL.is_file():
            button = QPushButton(f"{SetUp.TITLE}…")
            button.clicked.connect(self._open_setup, Qt.ConnectionType.QueuedConnection)
            self._message.layout().addWidget(button)
        bar.pushWidget(self._message, Qgis.MessageLevel.Warning, 0)

    def _open_setup(self) -> None:
        self._withdraw_offer()
        processing.execAlgorithmDialog("rsgan:setup")

    def _withdraw_offer(self) -> None:
        if self._message is not None and not sip.isdeleted(self._message):
            self._interface.messageBar().popWidget(self._message)
        self._message = None


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "rsgan"

    def name(self) -> str:
        return "rsgan"

    def versionInfo(self) -> str:
        return settings.VERSION

    def svgIconPath(self) -> str:
        return str(settings.HOME / "icon.svg")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    # QGIS 3 asks by extension, and QGIS 4 by format.

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return list(_FORMATS)

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        return [(driver, extension) for extension, driver in _FORMATS.items()]

    def defaultRasterFileExtension(self) -> str:
        return "tif"

    def defaultRasterFileFormat(self) -> str:
        return "GTiff"

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def load(self) -> bool:
        group = self.name()
        ProcessingConfig.settingIcons[group] = self.icon()
        label = "The rsgan program (empty: find it)"
        ProcessingConfig.addSetting(
            Setting(group, settings.PROGRAM, label, "", valuetype=Setting.FILE)
        )
        label = "Most megapixels to fetch from a web layer"
        ProcessingConfig.addSetting(Setting(group, settings.WEB_LIMIT, label, settings.WEB_DEFAULT))
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        for name in (settings.PROGRAM, settings.WEB_LIMIT):
            ProcessingConfig.removeSetting(name)

    def loadAlgorithms(self) -> None:
        for algorithm in _ALGORITHMS:
            self.addAlgorithm(algorithm())
        if settings.WHEEL.is_file():
            self.addAlgorithm(SetUp())
