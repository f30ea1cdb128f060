"""The command that uses each feature. Each method makes its input, and then times the command."""

import importlib.util
import math
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from shutil import rmtree
from typing import Any
from unittest.mock import patch

import rasterio
from scenes import cut, make_city, make_scene
from timing import RSGAN, Cost, timed

import rs_bnglgan
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.parallel import usable_cores

PEER = [sys.executable, Path(__file__).with_name("pix2pix.py")]
QGIS = os.environ.get("QGIS_PROCESS", "/usr/bin/qgis_process.bin")
TILE = 600

_PYTHON = """
import sys, rs_bnglgan
rs_bnglgan.translate(*sys.argv[1:3], model=sys.argv[3], overwrite=True)
"""
_XARRAY = """
import sys, rioxarray, rs_bnglgan
as_the_cli = dict(tiled=True, compress="deflate", zlevel=1, predictor=2, num_threads="all_cpus")
with rioxarray.open_rasterio(sys.argv[1], chunks=1024) as array:
    picture = rs_bnglgan.translate_array(array, model=sys.argv[3])
    picture.rio.to_raster(sys.argv[2], lock={lock}, **as_the_cli)
"""


class Unavailable(Exception):
    """A feature or a peer needs something that is not installed."""


def _need(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise Unavailable(f"needs {module}")


@dataclass
class Features:
    """Every input has ``side`` x ``side`` pixels. ``notes`` collects what a time does not say."""

    side: int
    folder: Path
    repeats: int
    model: str
    notes: list[str] = field(default_factory=list)

    def translate(self) -> Cost:
        return self._translate(self._map)

    def float32(self) -> Cost:
        return self._translate(self._map, "--precision", "float32")

    def torch(self) -> Cost:
        return self._translate(self._map, "--device", "torch-cpu")

    def cog(self) -> Cost:
        return self._translate(self._map, "--cog")

    def strips(self) -> Cost:
        return self._translate(self._scene(tiled=False))

    def masked(self) -> Cost:
        return self._translate(self._scene(masked=True))

    def finer(self) -> Cost:
        return self._translate(self._scene(pixel_size=0.3))

    def coarser(self) -> Cost:
        """Half the side, so that the network sees as many pixels as in the other rows."""
        half = self.side // 2
        return self._translate(make_scene(self.folder / "other.tif", half, half, pixel_size=1.8))

    def street_map(self) -> Cost:
        cost = self._translate(self._scene(foreign=True))
        assert rs_bnglgan.info(self._out)["generated"]["repainted"] == "YES"
        return cost

    def vectors(self) -> Cost:
        return self._translate(self._city, "--like", self._map)

    def render(self) -> Cost:
        return self._rsgan("render", self._city, "--like", self._map, "-o", self._out)

    def folder_of_scenes(self) -> Cost:
        tile = min(TILE, self.side // 2)
        scenes = cut(self._map, self.folder / "scenes", self._box.chips(tile, tile))
        return self._into_folder(scenes)

    def mosaic(self) -> Cost:
        spans = list(pairwise([0, self.side // 2 + 37, self.side]))
        boxes = (Box(top, left, bottom, right) for top, bottom in spans for left, right in spans)
        return self._into_folder(cut(self._map, self.folder / "sheets", boxes), "--mosaic")

    def area(self) -> Cost:
        middle = Box(0, 0, self.side // 4, self.side // 4).moved(self.side // 3, self.side // 3)
        with rasterio.open(self._map) as scene:
            bounds = ",".join(map(str, Grid.of(scene).cropped(middle).bounds()))
        return self._translate(self._map, f"--bounds={bounds}")

    def python(self) -> Cost:
        return timed(
            [sys.executable, "-c", _PYTHON, self._map, self._out, self.model], self.repeats
        )

    def xarray(self, lock: bool | None = None) -> Cost:
        _need("rioxarray")
        script = _XARRAY.format(lock=lock)
        command = [sys.executable, "-W", "ignore", "-c", script, self._map, self._out, self.model]
        return timed(command, self.repeats)

    def xarray_streamed(self) -> Cost:
        """rioxarray opens the file again for each block, and GDAL then deflates at level 6."""
        return self.xarray(lock=True)

    @patch.dict(os.environ)  # Dask leaves settings there that would slow every later command.
    def dask(self) -> Cost:
        _need("distributed")
        from distributed import LocalCluster

        with LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=2,
            threads_per_worker=max(1, usable_cores() // 2),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as cluster:
            return self._translate(self._map, "--scheduler", cluster.scheduler_address)

    def qgis(self) -> Cost:
        if not Path(QGIS).exists():
            raise Unavailable("needs qgis_process, named in QGIS_PROCESS")
        profile = self.folder / "profiles" / "default"
        profile.mkdir(parents=True)
        environment = [f"QGIS_CUSTOM_CONFIG_PATH={self.folder}", "QT_QPA_PLATFORM=offscreen"]
        qgis = ["env", *environment, "PATH=/usr/bin:/bin", QGIS]
        for step in (
            [*RSGAN, "qgis", "--install", "--profile", str(profile)],
            [*qgis, "plugins", "enable", "rsgan"],
        ):
            subprocess.run(step, check=True, capture_output=True)
        fields = [f"INPUT={self._map}", f"OUTPUT={self._out}", "OVERWRITE=1", f"MODEL={self.model}"]
        return timed([*qgis, "run", "rsgan:translate", "--", *fields], self.repeats)

    def gradcam(self) -> Cost:
        return self._rsgan(
            "explain", self._map, "-o", self._out, "--device", "cpu", "--model", self.model
        )

    def samples(self) -> Cost:
        return self._translate(self._map, "--samples", 8)

    def train(self) -> Cost:
        from rs_bnglgan.training.checkpoint import load_checkpoint

        run, steps = self.folder / "run", math.ceil(self.side / 200)
        cost = self._rsgan("train", *self._pairs, "--steps", steps, "--device", "cpu", "-o", run)
        state = load_checkpoint(run / "checkpoint.pt").state
        self.notes.append(
            f"Training took {steps} steps of {state.seconds / steps:.2f} s, and waited for data "
            f"{state.waited / state.seconds:.1%} of that time."
        )
        return cost

    def evaluate(self) -> Cost:
        options = ["--metrics", "fid,ssim", "--tile", min(TILE, self.side // 2), "--device", "cpu"]
        return self._rsgan(
            "evaluate", *self._pairs, *options, "--model", self.model, "-o", self.folder / "scores"
        )

    def pix2pix(self) -> Cost:
        return timed([*PEER, self._map, self._out])

    def geoai(self) -> Cost:
        _need("geoai")
        return timed([*PEER, self._map, self._out, "--geoai"])

    @property
    def _box(self) -> Box:
        return Box(0, 0, self.side, self.side)

    @property
    def _out(self) -> Path:
        return self.folder / "out.tif"

    @cached_property
    def _map(self) -> Path:
        return make_scene(self.folder / "map.tif", self.side, self.side)

    @cached_property
    def _city(self) -> Path:
        return make_city(self.folder / "city.gpkg", self._map)

    @cached_property
    def _pairs(self) -> list[object]:
        target = rs_bnglgan.translate(self._map, self.folder / "target.tif", seed=1).output
        return ["--source", self._map, "--target", target]

    def _scene(self, **kind: Any) -> Path:
        return make_scene(self.folder / "other.tif", self.side, self.side, **kind)

    def _rsgan(self, *arguments: object) -> Cost:
        return timed([*RSGAN, *arguments, "--overwrite", "-q"], self.repeats)

    def _translate(self, *arguments: object) -> Cost:
        return self._rsgan("translate", *arguments, "--model", self.model, "-o", self._out)

    def _into_folder(self, *arguments: object) -> Cost:
        """Once, because a second run would skip what is finished."""
        cost = timed(
            [
                *RSGAN,
                "translate",
                *arguments,
                "--model",
                self.model,
                "-q",
                "-o",
                f"{self.folder}/sat/",
            ]
        )
        rmtree(self.folder / "sat")
        return cost
