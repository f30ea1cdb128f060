"""Many scenes in one run: what is found, what it is named, and what a rerun does."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
from affine import Affine
from drawing import box, save
from helpers import RELEASE_030, ROOT, command, largest_difference, read, rsgan, write

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganWarning
from rs_bnglgan.inference import map_reader, runtimes
from rs_bnglgan.raster.folders import find_scenes
from rs_bnglgan.translation.reports import SceneReport, write_index

MODEL = rs_bnglgan.load_model()


@pytest.fixture
def scenes(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    for index, name in enumerate(["a.tif", "=b é.TIF", "deep/c.tiff"]):
        write(Path("in", name), town[:, :48, 50 * index :][..., :60])
    return Path("in")


def statuses(*arguments, **options):
    report = rs_bnglgan.translate_scenes(*arguments, **{"model": MODEL} | options)
    return [each.status for each in report.scenes]


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def touched(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def stems(*sources, outs=()):
    return [found.relative.as_posix() for found in find_scenes(sources, outs)]


def test_sidecars_litter_and_earlier_outputs_are_not_scenes(tmp_path):
    touched(tmp_path, "a.JPG", "a.jgw", "a.JPG.aux.xml", "a.JPG.ovr", "._a.JPG", "notes.md")
    touched(tmp_path, "b.tif.1234abcd.partial/x.tif", "old/rsgan_index.gpkg", "old/a.tif")
    touched(tmp_path, "sat/a.tif", "sub/b.v2.tif")
    for name in "old/a.tif", "sat/a.tif":
        write(tmp_path / name, np.ones((1, 2, 2), np.uint8), tags={"RSGAN_SYNTHETIC": "YES"})
    with pytest.warns(RsganWarning, match=r"Earlier outputs are passed over: \S*old.a\.tif\. "):
        assert stems(tmp_path, outs=[tmp_path / "sat"]) == ["a", "sub/b.v2"]
    assert stems(tmp_path / "*.*", tmp_path / "a.JPG") == ["a"]
    assert stems(tmp_path / "s*" / "**" / "*.tif", outs=[tmp_path / "sat"]) == ["sub/b.v2"]
    assert stems(tmp_path / "old") == stems(touched(tmp_path / ".maps", "a.tif")) == ["a"]


def test_no_two_scenes_claim_one_name(tmp_path):
    touched(tmp_path, "a.tif", "a.png", "a_png.jpg", "x/b.tif", "y/b.tif", "B.TIF", "b.tif")
    names = stems(tmp_path)
    assert len({name.lower() for name in names}) == len(files_in(tmp_path))
    assert {"a_tif", "a_png", "a_png_2", "x/b", "y/b"} <= set(names)
    assert stems(tmp_path / "x/b.tif", tmp_path / "y/b.tif") == ["x/b", "y/b"]


def test_a_name_with_brackets_is_not_a_glob(tmp_path):
    assert stems(touched(tmp_path, "maps [old]/a.tif") / "maps [old]") == ["a"]
    with pytest.raises(InputError, match="No file matches"):
        stems(tmp_path / "*.png")


def test_a_bad_scene_is_named_and_the_rest_are_written(scenes, run):
    (scenes / "bad.tif").write_text("words")
    result = rsgan("translate", "in", "--out", "in/sat", "--json")
    assert result.returncode == 1 and "bad.tif is damaged" in result.stderr
    report = json.loads(result.stdout)
    assert report["counts"] == {"done": 3, "skipped": 0, "outside": 0, "failed": 1}
    assert files_in("in/sat") == ["=b é.tif", "a.tif", "deep/c.tif", "rsgan_index.gpkg"]
    assert largest_difference(read("in/sat/a.tif")[0], run("in/a.tif", model=MODEL)[0]) <= 1
    index = pyogrio.read_dataframe(report["index"]).set_index("output")
    assert list(index.status) == ["done", "done", "failed", "done"]
    with rasterio.open("in/a.tif") as source:
        assert index.to_crs(source.crs).geometry["=b é.tif"].bounds == pytest.approx(
            source.bounds, abs=0.01
        )


def test_a_rerun_skips_only_what_is_the_same(scenes, town):
    assert statuses("in", "sat") == ["done"] * 3
    shutil.copytree("in", "copy", copy_function=shutil.copy)
    with rasterio.open("copy/a.tif") as viewed:
        viewed.stats()
    assert statuses("copy", "sat", chip=64, overwrite=True) == ["skipped"] * 3

    write(scenes / "a.tif", town[:, 48:96, :60])
    before = Path("sat/a.tif").read_bytes()
    (failed,) = rs_bnglgan.translate_scenes("in", "sat", model=MODEL).failed
    assert "another input" in failed.message and Path("sat/a.tif").read_bytes() == before
    assert statuses("in", "sat", overwrite=True) == ["skipped", "done", "skipped"]
    changes = {"seed": {"seed": 1}, "options": {"bands": [3, 2, 1]}, "model": {"model": "sat2map"}}
    for cause, change in changes.items():
        report = rs_bnglgan.translate_scenes("in/a.tif", "sat", **{"model": MODEL} | change)
        assert cause in report.failed[0].message
    assert len(pyogrio.read_dataframe("sat/rsgan_index.gpkg")) == 3


@pytest.mark.parametrize(("model", "graph"), [("osm2sat", "reader"), ("map2sat", "repainter")])
def test_another_map_reader_makes_other_outputs(scenes, tmp_path, monkeypatch, model, graph):
    save(scenes / "town.gpkg", (box(0, 0, 30, 30), {"building": "yes"}))
    statuses("in/a.tif", "sat", model=model)
    statuses("in/town.gpkg", "sat", model="osm2sat")
    (tmp_path / f"{graph}.onnx").write_bytes(b"other weights")
    monkeypatch.setattr(map_reader, "GRAPHS", tmp_path)
    (failed,) = rs_bnglgan.translate_scenes("in/a.tif", "sat", model=model).failed
    assert "with other options" in failed.message
    assert statuses("in/town.gpkg", "sat", model="osm2sat") == ["skipped"]


def test_what_release_0_3_0_finished_is_done(tmp_path):
    shutil.copy(RELEASE_030 / "sat.tif", tmp_path / "map.tif")
    assert statuses(RELEASE_030 / "map.tif", tmp_path, model="map2sat", seed=3) == ["skipped"]


def test_earlier_previews_are_not_taken_for_scenes(scenes):
    statuses("in", "in/sat", preview="in/views")
    with pytest.warns(RsganWarning, match="Earlier outputs"):
        assert statuses("in", "in/sat") == ["skipped"] * 3


def test_a_geodatabase_is_one_scene(scenes):
    save(scenes / "town.gdb", (box(0, 0, 30, 30), {"building": "yes"}), driver="OpenFileGDB")
    assert statuses("in/town.gdb", "sat") == ["done"] and "town.tif" in files_in("sat")


def test_a_scene_in_an_archive_is_compared_by_its_pixels(scenes, town):
    for top, status in ((0, "done"), (0, "skipped"), (48, "done")):
        write(scenes / "a.tif", town[:, top : top + 48, :60])
        archive = shutil.make_archive(f"maps{top}", "zip", "in")
        assert statuses(f"/vsizip/{archive}/a.tif", "sat", overwrite=True) == [status]


def test_a_stale_preview_is_not_taken_as_finished(scenes):
    statuses("in/a.tif", "sat", preview="views")
    before = Path("views/a.png").read_bytes()
    statuses("in/a.tif", "sat", seed=1, overwrite=True)
    assert statuses("in/a.tif", "sat", seed=1, preview="views") == ["failed"]
    assert statuses("in/a.tif", "sat", seed=1, preview="views", overwrite=True) == ["done"]
    assert Path("views/a.png").read_bytes() != before


def test_a_shapefile_with_edited_attributes_is_another_input(scenes):
    for tags in ({"building": "yes"}, {"natural": "water"}):
        save(scenes / "town.shp", (box(0, 0, 30, 30), tags))
        assert statuses("in/town.shp", "sat", overwrite=True) == ["done"]


def test_the_index_holds_no_password_or_token(tmp_path):
    address = "https://me:secret@example.invalid/a.tif?token=secret"
    scene = SceneReport(address, None, "failed", f"Cannot open {address} today.", (), None, None)
    write_index(tmp_path / "index.gpkg", [scene])
    assert b"secret" not in (tmp_path / "index.gpkg").read_bytes()
    assert pyogrio.read_dataframe(tmp_path / "index.gpkg").source[0].endswith("invalid/a.tif")


def test_extras_can_be_added_to_a_finished_folder(scenes):
    statuses("in", "sat")
    extras = {"std": "std", "samples": 2, "keep_samples": True, "preview": "views"}
    assert statuses("in", "sat", **extras) == ["done"] * 3
    assert statuses("in", "sat", **extras) == ["skipped"] * 3
    assert "deep/c_sample2.tif" in files_in("sat") and "deep/c.png" in files_in("views")
    assert statuses("in", "sat", **extras | {"samples": 3}) == ["failed"] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_and_clears_up(scenes):
    for index in range(20):
        shutil.copy("in/a.tif", f"in/n{index:02}.tif")
    with subprocess.Popen(command("translate", "in", "--out", "sat")) as process:
        while process.poll() is None and not Path("sat/n01.tif").exists():
            time.sleep(0.002)
        process.kill()
    assert list(Path("sat").glob("*.partial"))
    assert set(statuses("in", "sat")) == {"done", "skipped"}
    assert len(files_in("sat")) == 24 and not list(Path("sat").rglob("*.partial"))


@pytest.mark.parametrize(
    ("out", "options", "error", "cause"),
    [
        ("in", {}, OptionError, "both the source and an output"),
        ("sat", {"std": "std.tif"}, OptionError, "give a folder"),
        ("sat", {"std": "SAT"}, OptionError, "two outputs"),
        ("sat", {"format": "jpg", "nodata": 0}, OptionError, "Lossy"),
        ("sat", {"creation_options": {"COMPRESS": "TIGHT"}}, OptionError, "TIGHT"),
        ("sat", {"layer": "parks"}, OptionError, "--aoi-layer"),
        ("sat", {"bounds": (0, 0, 1, 1)}, InputError, "No scene is in the area"),
    ],
)
def test_what_is_wrong_for_all_is_refused_once(scenes, out, options, error, cause):
    before = files_in(".")
    with pytest.raises(error, match=cause):
        statuses("in", out, **options)
    assert files_in(".") == before


def test_one_scene_never_replaces_another(scenes):
    Path("in/in").mkdir()
    shutil.copy("in/a.tif", "in/in/a.tif")
    for sources, out in [("in", "."), ("in/*.tif", "in")]:
        with pytest.raises(OutputError, match="is an input"):
            statuses(sources, out, overwrite=True)


@pytest.mark.parametrize(
    ("sources", "out", "options"),
    [
        ("in", "in/old", {}),
        ("in", "link", {}),
        ("in/**/*.tif", "in/old", {}),
        (["in/a.tif", "in/old/a.tif"], "in/old", {}),
        ("in", "sat", {"std": "in/old", "samples": 2}),
    ],
)
def test_maps_in_an_output_folder_among_the_sources_are_kept(scenes, sources, out, options):
    statuses("in/deep", "in/old")  # Its index now marks it as a folder of outputs.
    Path("link").symlink_to(Path("in/old"))
    if not Path(out).exists() and out == "link":
        pytest.skip("Wine makes no links")
    before = shutil.copy(scenes / "a.tif", scenes / "old/a.tif").read_bytes()
    with pytest.raises(OutputError, match=r"a\.tif .* lies among the sources"):
        statuses(sources, out, overwrite=True, **options)
    assert Path("in/old/a.tif").read_bytes() == before


def test_outputs_among_the_sources_are_replaced(scenes):
    for seed in range(2):
        options = {"seed": seed, "format": "png", "preview": "in/views", "overwrite": True}
        assert statuses("in", "in/sat", **options) == ["done"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_a_name_that_is_not_unicode_fails_by_itself(scenes):
    shutil.copy("in/a.tif", b"in/z\xe9.tif")
    for first in ("done", "skipped"):
        report = rs_bnglgan.translate_scenes("in", "sat", model=MODEL)
        assert report.counts[first] == 3 and "Rename it" in report.failed[0].message


def test_a_warning_comes_once_and_names_its_scenes(scenes, town):
    for name in "xy":
        write(
            scenes / f"{name}.tif", town[:, :30, :30], crs=None, transform=Affine(2, 0, 0, 0, -2, 0)
        )
    with pytest.warns(RsganWarning, match="x.tif and 1 more: The input has no CRS") as caught:
        report = rs_bnglgan.translate_scenes("in", "sat", model=MODEL)
    assert len(caught) == 1 and [len(each.warnings) for each in report.scenes] == [0, 0, 0, 1, 1]


def test_a_loaded_model_keeps_its_runtime(scenes, monkeypatch):
    rs_bnglgan.translate("in/a.tif", "1.tif", model=MODEL)
    monkeypatch.setattr(runtimes, "open_runtime", lambda *_: pytest.fail("opened again"))
    rs_bnglgan.translate("in/a.tif", "2.tif", model=MODEL)
    assert np.array_equal(read("1.tif")[0], read("2.tif")[0])


def test_the_example_script(scenes):
    script = [sys.executable, ROOT / "examples" / "translate_folder.py", "in", "sat"]
    assert "3 done" in subprocess.check_output(script, text=True)
