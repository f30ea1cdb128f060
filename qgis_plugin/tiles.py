"""Translate a layer into a pyramid of web tiles."""

from __future__ import annotations

import json
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFileDestination,
    QgsRasterLayer,
)

from . import fields, groups
from .algorithm import SYNTHETIC, Algorithm
from .job import QgisJob
from .layers import IS_SYNTHETIC

_ARCHIVES = "MBTiles (*.mbtiles);;PMTiles (*.pmtiles)"
_TEMPLATE = "{z}/{x}/{y}"


class MakeTiles(Algorithm):
    NAME, TITLE, COMMAND = "tiles", "Translate to web tiles", "translate"
    HELP = (
        "Turns a street map, vectors or the styled project into a pyramid of synthetic satellite "
        "tiles in Web Mercator, for a web map, a simulator or a game.",
        "It writes an MBTiles or PMTiles file, or else a folder with a page that shows the tiles.",
        SYNTHETIC,
    )

    def fields(self) -> list[fields.Field]:
        zooms = "Such as 12-18. By default the last is nearest the source's pixel size."
        formats = "By default jpg for MBTiles, webp for PMTiles and png for a folder."
        load = QgsProcessingParameterBoolean("LOAD", "Add the tiles to the project", True)
        archive = QgsProcessingParameterFileDestination("OUTPUT", "Tiles", _ARCHIVES, None, True)
        folder = "It is written in place of the file, and also gets index.html."
        return [
            *groups.source(),
            *groups.area(),
            *groups.model(),
            fields.text("ZOOMS", "Zooms", zooms),
            fields.choice("FORMAT", "Tile format", ["jpg", "webp", "png"], None, formats),
            *fields.advanced(groups.file_layers(), groups.mosaic(), *groups.reading()),
            *fields.advanced(groups.style(), *groups.running()),
            *fields.advanced(fields.texts("CO", "Tile options", "Only QUALITY, as in QUALITY=80.")),
            fields.own(fields.helped(load, "QGIS does not open PMTiles of pictures.")),
            groups.overwrite(),
            archive,
            fields.own(fields.extra_folder("FOLDER", "Or a folder of tiles", folder)),
        ]

    def work(self, job: QgisJob) -> None:
        if folder := job.value("FOLDER"):
            job.outputs.pop("OUTPUT", None)
            out = str(Path(folder, f"{_TEMPLATE}.{job.value('FORMAT') or 'png'}"))
        elif not (out := job.value("OUTPUT") or "").lower().endswith((".mbtiles", ".pmtiles")):
            raise QgsProcessingException(
                f"Give {job.label('OUTPUT')} a .mbtiles or .pmtiles file, or give "
                f"{job.label('FOLDER')}."
            )
        source = job.source()
        job.run([*source.options, f"--out={out}"], source.paths)
        name = f"{source.name}, synthetic tiles"
        project = job.context.project() if job.value("LOAD") else None
        if project and not out.lower().endswith(".pmtiles"):
            details = QgsProcessingContext.LayerDetails(name, project)
            details.forceName = True
            if folder:
                layer = job.context.temporaryLayerStore().addMapLayer(_layer_of(Path(folder), name))
                out = layer.id()
            job.context.addLayerToLoadOnCompletion(out, details)
            job.present("OUTPUT", name)


def _layer_of(folder: Path, name: str) -> QgsRasterLayer:
    facts = json.loads((folder / "tiles.json").read_text("utf-8"))
    # Encoded a second time, it shows nothing in QGIS 3.44.
    address = f"{folder.absolute().as_uri()}/{facts['tiles'][0]}"
    zooms = f"zmin={facts['minzoom']}&zmax={facts['maxzoom']}"
    layer = QgsRasterLayer(f"type=xyz&url={address}&{zooms}", name, "wms")
    metadata = layer.metadata()
    metadata.setAbstract(SYNTHETIC)
    metadata.setRights(list(filter(None, [facts.get("RSGAN_CREDIT")])))
    layer.setMetadata(metadata)
    layer.setCustomProperty(IS_SYNTHETIC, True)
    return layer
