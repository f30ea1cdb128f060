import json
import os
import shutil
import subprocess

import pytest
from helpers import ROOT, command, names_in, rsgan

LIGHT_INSTALL = """
import sys
for name in ("torch", "timm", "onnx", "onnxscript", "safetensors", "huggingface_hub"):
    sys.modules[name] = None
"""
NOTHING_HEAVY = f"""{LIGHT_INSTALL}
for name in ("PIL", "shapely", "pyogrio", "pyproj", "geopandas", "dask", "distributed", "xarray"):
    sys.modules[name] = None
"""


def test_translate_prints_its_output_and_needs_no_torch(town_file, tmp_path):
    result = rsgan("translate", town_file, "--out", tmp_path / "sat.tif", first=NOTHING_HEAVY)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{tmp_path / 'sat.tif'}\n", "")


def test_json_reports_the_run_and_info_reads_it_back(town_file, tmp_path):
    result = rsgan("translate", town_file, "-o", tmp_path / "sat.tif", "--seed", 7, "--json")
    report = json.loads(result.stdout)
    assert (report["width"], report["height"], report["device"]) == (209, 163, "cpu")
    facts = json.loads(rsgan("info", report["output"], "--json").stdout)
    assert (facts["crs"], facts["generated"]["seed"]) == ("EPSG:32618", "7")


def test_example_writes_both_files_or_neither(tmp_path):
    (tmp_path / "town.geojson").write_text("mine")
    refused = rsgan("example", tmp_path, first=NOTHING_HEAVY)
    assert refused.returncode == 1 and "town.geojson exists. Add --overwrite" in refused.stderr
    assert names_in(tmp_path) == ["town.geojson"]
    assert (tmp_path / "town.geojson").read_text() == "mine"
    printed = rsgan("example", tmp_path, "--overwrite", first=NOTHING_HEAVY).stdout.splitlines()
    assert printed == [str(tmp_path / name) for name in ("map.tif", "town.geojson")]
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (ROOT / "examples" / path.name).read_bytes()


def test_info_prints_the_starters_card():
    printed = rsgan("info", "map2sat", first=LIGHT_INSTALL).stdout
    for words in ("name: map2sat", "no open licence", "command: rsgan train --preset maps"):
        assert words in printed


@pytest.mark.parametrize(
    "arguments",
    [["train", "--data", "."], ["translate", "map.tif", "--device", "torch-cpu"]],
    ids=["train", "translate"],
)
def test_the_light_install_names_the_extra(town_file, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = rsgan(*arguments, "--out", "sat.tif", first=LIGHT_INSTALL)
    assert result.returncode == 1 and 'pip install ".[train]"' in result.stderr
    assert names_in(tmp_path) == ["map.tif"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("absent.tif -o a.tif", 1, "There is no file absent.tif"),
        (". -o a.tif", 2, "Give --out a folder"),
        ("empty.tif -o a.tif", 1, "is empty"),
        ("text.tif -o a.tif", 1, "not a raster"),
        ("text.ecw -o a.tif", 1, "Convert it"),
        ("map.tif -o text.tif", 1, "--overwrite"),
        ("map.tif -o text.tif/a.tif", 1, "Cannot write in"),
        pytest.param(f"map.tif -o {'a' * 300}.tif", 1, "too long", id="long name"),
        ("map.tif -o a.tif --model nothing", 1, "map2sat"),
        ("map.tif -o a.tif --chip 3", 2, "--chip"),
        ("map.tif -o a.tif --chip big", 2, "--chip"),
        ("map.tif -o a.tif --seed -1", 2, "--seed"),
        ("map.tif -o a.tif --overlap -1", 2, "--overlap"),
        ("map.tif -o a.tif --device gpu", 2, "no device gpu"),
        ("map.tif -o a.tif --device cuda:63", 2, "CUDA devices"),
        ("map.tif -o a.tif --bands red", 2, "--bands"),
        ("map.tif -o a.tif --resolution 0", 2, "--resolution"),
        ("map.tif -o a.tif --co ZSTD", 2, "KEY=VALUE"),
        ("map.tif -o a.tif --format png", 2, "--format is for a folder"),
        ("map.tif -o a.tif --bounds 1,2,x,4", 2, "four numbers"),
        ("map.tif text.tif -o a.tif", 2, "--mosaic"),
        ("map.tif", 2, "--out"),
    ],
)
def test_a_mistake_gets_a_short_error(town_file, tmp_path, monkeypatch, arguments, code, cause):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty.tif": "", "text.tif": "words", "text.ecw": "words"}.items():
        (tmp_path / name).write_text(text)
    before = names_in(tmp_path)
    result = rsgan("translate", *arguments.split())
    assert (result.returncode, result.stdout) == (code, "")
    assert cause in result.stderr and len(result.stderr.splitlines()) <= 4
    assert names_in(tmp_path) == before and (tmp_path / "text.tif").read_text() == "words"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace, to see native code too")
@pytest.mark.parametrize("device", ["auto", "torch-cpu"])
def test_a_translation_opens_no_network_connection(town_file, tmp_path, device):
    log, home = tmp_path / "calls", tmp_path / "home"
    home.mkdir()
    # A user's environment: libraries that report home often keep quiet when CI is set.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    trace = ["strace", "-f", "-o", log, "-e", "trace=socket,connect,execve"]
    arguments = command("translate", town_file, "-o", tmp_path / "a.tif", "--device", device)
    subprocess.run([*trace, *arguments], env=environment, check=True)
    calls = log.read_text()
    assert "execve(" in calls and "AF_INET" not in calls
    assert names_in(home) == []  # Nor is telemetry queued for later.
