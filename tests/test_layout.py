import ast
import tomllib
from collections import Counter, defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from helpers import ROOT

import rs_bnglgan

LAYERS = [
    *("evaluation", "quantisation", "training", "pairs", "translation", "explanation"),
    *("inference", "models", "networks", "cartography", "raster", "geo"),
]
# Nothing imports this entry point. It trains the map reader, and then has it quantised.
UPWARD = {"rs_bnglgan.training.repainter.__main__ imports rs_bnglgan.quantisation.map_reader"}
MOST_FILES = 20


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    name = ".".join(parts if parts[0] == "rs_bnglgan" else ("rs_bnglgan", *parts))
    return name.removesuffix(".__init__")


PATHS = {
    module_name(path): path
    for folder in ("rs_bnglgan", "cli", "qgis_plugin")
    for path in sorted((ROOT / folder).rglob("*.py"))
}


@cache
def nodes_in(module):
    return list(ast.walk(ast.parse(PATHS[module].read_text("utf-8"))))


def imports_of(module):
    """Every module that it names, even inside a function or only for type checking."""
    package = module if PATHS[module].stem == "__init__" else module.rpartition(".")[0]
    for node in nodes_in(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            named = (f"{base}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else base for name in named)


def is_within(module, packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def imports_between(importers, imported):
    return [
        f"{module} imports {name}"
        for module in PATHS
        if is_within(module, importers)
        for name in imports_of(module)
        if is_within(name, imported)
    ]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_the_layers(layer):
    above = [f"rs_bnglgan.{name}" for name in ("cli", *LAYERS[: LAYERS.index(layer)])]
    assert set(imports_between([f"rs_bnglgan.{layer}"], above)) - UPWARD == set()


@pytest.mark.parametrize(
    ("layer", "barred"),
    [
        ("networks", ["rs_bnglgan.geo", "rs_bnglgan.raster", "rasterio", "pathlib"]),
        ("cartography", ["torch"]),
        ("raster", ["torch"]),
        ("geo", ["torch", "pyogrio", "geopandas", "rs_bnglgan.files"]),
    ],
)
def test_a_layer_keeps_to_its_job(layer, barred):
    assert imports_between([f"rs_bnglgan.{layer}"], barred) == []


def test_there_is_no_import_circle():
    graph = {module: sorted(set(imports_of(module)) & PATHS.keys()) for module in PATHS}
    try:
        assert len(list(TopologicalSorter(graph).static_order())) == len(PATHS)
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for module in PATHS:
        for node in nodes_in(module):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_no_library_folder_holds_too_many_files():
    counts = Counter(path.parent.relative_to(ROOT) for path in ROOT.glob("rs_bnglgan/**/*.py"))
    assert {str(folder): count for folder, count in counts.items() if count > MOST_FILES} == {}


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
        assert Path(import_module(module_name(path)).__file__) == path
