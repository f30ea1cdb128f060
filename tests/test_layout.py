import ast
import tomllib
from importlib import import_module
from pathlib import Path

from helpers import ROOT

import rs_bnglgan

LAYERS = [
    *("evaluation", "quantisation", "training", "pairs", "translation", "explanation"),
    *("inference", "models", "networks", "cartography", "raster", "geo"),
]


def imports_of(layer):
    for path in (ROOT / "rs_bnglgan" / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                yield (node.module or "").split(".")[0]


def test_imports_point_down_the_layers():
    for depth, layer in enumerate(LAYERS):
        assert not set(imports_of(layer)) & {*LAYERS[:depth], "cli", "rs_bnglgan"}, layer
    assert not set(imports_of("networks")) & {"geo", "rasterio", "pathlib"}
    assert "torch" not in set(imports_of("geo"))


def test_the_package_list_matches_the_folders():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(p.parent.relative_to(ROOT).parts) for p in ROOT.glob("rs_bnglgan/**/*.py")}
    mapped = {f"rs_bnglgan.{name}" for name in ("cli", "configs", "examples", "qgis_plugin")}
    assert set(listed) == folders | mapped


def test_every_public_name_loads():
    for name in rs_bnglgan.__all__:
        assert getattr(rs_bnglgan, name).__name__ == name


def test_every_module_imports():
    """.ci/gpu-stack runs this in Python 3.12, which evaluates annotations as it imports."""
    paths = [*ROOT.glob("rs_bnglgan/**/[!_]*.py"), *ROOT.glob("cli/[!_]*.py")]
    assert paths
    for path in paths:
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("rs_bnglgan.")
        assert Path(import_module(f"rs_bnglgan.{name}").__file__) == path
