"""In a folder run every scene is accounted for, and what was damaged is made again."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from drawing import box, save
from helpers import read, write
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OutputError, RsganWarning
from rs_bnglgan.raster.folders import find_scenes

TINY = {"model": tiny_model(), "device": "torch-cpu"}
pytestmark = pytest.mark.filterwarnings("ignore:.*The input")


@pytest.fixture(autouse=True)
def maps(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/old").mkdir(parents=True)
    write("in/a.tif", town[:, :90, :90])


def statuses(source="in", out="sat", **options):
    report = rs_bnglgan.translate_scenes(source, out, **TINY | options)
    return {Path(scene.source).as_posix(): scene.status for scene in report.scenes}


def found(*sources):
    return [Path(each.name).as_posix() for each in find_scenes(sources)]


def test_maps_beside_earlier_outputs_are_scenes(town):
    write("in/old/b.png", town[:, :40, :40], driver="PNG")
    statuses("in/old/*.png", "in/old")
    with pytest.warns(RsganWarning, match=r"Earlier outputs are passed over: in.old.b\.tif"):
        assert statuses() == {"in/a.tif": "done", "in/old/b.png": "done"}


def test_maps_in_the_output_folder_are_scenes(town):
    write("in/old/b.tif", town[:, :40, :40])
    for status in "done", "skipped":
        assert statuses("in", "in/old") == {"in/a.tif": status, "in/old/b.tif": status}


def test_a_folder_of_tiles_is_one_scene_unless_it_is_an_output():
    rs_bnglgan.translate("in/a.tif", "in/web/{z}/{x}/{y}.png", **TINY)
    with pytest.warns(RsganWarning, match="Earlier outputs"):
        assert found("in") == ["in/a.tif"]
    Path("in/web/.rsgan_outputs").unlink()
    assert found("in") == ["in/a.tif", "in/web"]


def test_what_a_folder_holds_besides_is_named():
    for name in "heights.grd", "notes.txt", "a.tfw", "broken.gpkg":
        Path("in", name).write_text("words")
    save(Path("in/town.gpkg"), (box(0, 0, 30, 30), {"building": "yes"}))
    with pytest.warns(RsganWarning, match=r"scenes: in.heights\.grd, in.town\.gpkg\. "):
        assert statuses() == {"in/a.tif": "done", "in/broken.gpkg": "failed"}


def test_a_named_file_is_no_sidecar_for_its_name_alone():
    for name in "town.json", "a.json":
        save(Path("in", name), (box(0, 0, 30, 30), {"building": "yes"}), driver="GeoJSON")
    Path("in/settings.json").write_text("{}")
    Path("in/.b.tif").touch()
    Path("in/old").rename("in/old.db").joinpath("c.tif").touch()
    with pytest.warns(RsganWarning, match=r"scenes: in.settings\.json\. "):
        scenes = found(*Path("in").iterdir())
    assert scenes == ["in/.b.tif", "in/a.tif", "in/old.db/c.tif", "in/town.json"]


def damage(path, how):
    content = bytearray(Path(path).read_bytes())
    middle = len(content) // 2
    content[middle : middle + 2000] = bytes(2000) if how == "zeros" else content[middle:][:2000]
    kept = {"empty": 0, "header": 100, "half": middle, "tail": -20}.get(how)
    Path(path).write_bytes(content[:kept])


@pytest.mark.parametrize(
    ("how", "options"),
    [
        *((how, {}) for how in ("empty", "header", "half", "tail", "zeros")),
        ("half", {"cog": True}),
        ("half", {"format": "png"}),
        ("half", {"format": "jpg"}),
        ("tail", {"format": "jpg", "src_nodata": 255}),
    ],
    ids=str,
)
def test_a_damaged_output_is_made_again(how, options):
    statuses("in", "in/sat", **options)
    path = f"in/sat/a.{options.get('format', 'tif')}"
    whole = read(path)
    assert statuses("in", "in/sat", **options) == {"in/a.tif": "skipped"}
    damage(path, how)
    assert statuses("in", "in/sat", **options) == {"in/a.tif": "done"}
    assert all(map(np.array_equal, read(path), whole))


def test_a_damaged_extra_is_made_again():
    statuses(preview="views")
    damage("views/a.png", "half")
    assert statuses(preview="views") == {"in/a.tif": "done"}


def test_a_file_of_unknown_origin_is_kept_however_damaged():
    Path("sat").mkdir()
    Path("sat/a.tif").write_text("words")
    for _ in range(2):
        (failed,) = rs_bnglgan.translate_scenes("in", "sat", **TINY).failed
        assert "damaged or not a raster" in failed.message
    assert Path("sat/a.tif").read_text() == "words"


def test_a_full_disk_leaves_the_last_index_and_names_what_failed(monkeypatch):
    statuses()
    before = Path("sat/rsgan_index.gpkg").read_bytes()
    Path("in/bad.tif").write_text("words")

    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OutputError, match=r"(?s)No space.*1 of 2 scenes.*bad\.tif failed"):
        statuses()
    assert Path("sat/rsgan_index.gpkg").read_bytes() == before


def test_an_empty_index_is_replaced():
    statuses()
    os.truncate("sat/rsgan_index.gpkg", 0)
    assert statuses() == {"in/a.tif": "skipped"} and Path("sat/rsgan_index.gpkg").stat().st_size
