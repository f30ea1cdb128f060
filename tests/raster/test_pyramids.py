import io
import json
import sqlite3
import tempfile
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import ROOT, largest_difference, names_in, read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.warp import reproject, transform_bounds

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.geo.web_mercator import WebTile, degrees_of, place_of, world
from rs_bnglgan.raster.interface import Patch
from rs_bnglgan.raster.tiles import pyramid
from rs_bnglgan.raster.tiles.archives import MBTilesStore

NAMED = "{z}/{x}/{y}"
QUICK = {"model": "map2sat"}


@pytest.fixture
def small(town, tmp_path):
    return write(tmp_path / "small.tif", town[:, :40, :50])


def decoded(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))


def in_mbtiles(path):
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT * FROM tiles").fetchall()
    return {(z, x, 2**z - 1 - row): content for z, x, row, content in rows}


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_tile_grid_is_that_of_other_programs():
    morecantile = pytest.importorskip("morecantile")
    matrix, tile = morecantile.tms.get("WebMercatorQuad"), WebTile(17, 71279, 44431)
    grid = world(17).cropped(tile.box)
    assert grid.bounds() == pytest.approx(matrix.xy_bounds(tile.x, tile.y, 17), abs=1e-4)
    assert degrees_of(tile.box, 17) == pytest.approx(matrix.bounds(tile.x, tile.y, 17), abs=1e-9)
    assert place_of(grid) == (17, tile.box)


@settings(max_examples=12)
@given(st.tuples(*[st.integers(1, 500)] * 4), st.integers(90, 600), st.sampled_from([1, 99]))
def test_each_zoom_is_the_mean_of_the_one_below_however_it_is_cut(edges, chip, most_held):
    extent = Box(*edges[:2], edges[0] + edges[2], edges[1] + edges[3])
    values = np.random.default_rng(0).integers(0, 256, (3, *extent.shape), np.uint8)
    valid = np.add.outer(*map(np.arange, extent.shape)) < 600
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pyramid, "MOST_HELD", most_held)
        cutter, whole = pyramid.Pyramid(extent, range(3), Path(scratch)), Box(0, 0, *extent.shape)
        made = [
            pair
            for box in whole.chips(chip, chip)
            for pair in cutter.add(
                box, Patch(values[:, *box.inside(whole)], valid[box.inside(whole)])
            )
        ]
        assert names_in(Path(scratch)) == []
    expected = np.zeros((1024, 1024, 4))
    expected[extent.inside(world(2).box)] = np.dstack([*values * valid, 255 * valid])
    tiles = dict(made)
    assert len(tiles) == len(made)
    for zoom in 2, 1, 0:
        for tile in (WebTile(zoom, x, y) for x in range(2**zoom) for y in range(2**zoom)):
            wanted = expected[tile.box.inside(world(zoom).box)]
            assert (tile in tiles) == wanted.any()
            if tile in tiles:
                assert (tiles[tile].mode == "RGB") == (wanted[..., 3] == 255).all()
                found = np.asarray(tiles[tile].convert("RGBA").convert("RGBa"))
                assert abs(found - wanted).max() <= 2
        expected = expected.reshape(len(expected) // 2, 2, -1, 2, 4).mean(axis=(1, 3))


def test_gdal_finds_the_mbtiles_in_its_place(town_file, tmp_path):
    rs_bnglgan.translate(town_file, tmp_path / "a.tif", **QUICK)
    rs_bnglgan.translate(town_file, tmp_path / "a.mbtiles", format="png", **QUICK)
    with rasterio.open(tmp_path / "a.mbtiles") as tiles, rasterio.open(tmp_path / "a.tif") as plain:
        assert tiles.bounds == pytest.approx(
            transform_bounds(plain.crs, 3857, *plain.bounds), abs=1
        )
        assert tiles.tags()["RSGAN_SYNTHETIC"] == "YES" and tiles.tags()["maxzoom"] == "17"
        found, valid = tiles.read((1, 2, 3)), tiles.dataset_mask() > 0
        warped, place = (
            np.zeros_like(found),
            {"dst_transform": tiles.transform, "dst_crs": tiles.crs},
        )
        reproject(rasterio.band(plain, (1, 2, 3)), warped, **place)
    assert 0.9 < valid.mean() < 1 and (valid == warped.any(axis=0)).mean() > 0.998
    inner = np.s_[:, 9:-9, 9:-9]  # The textures differ, but roofs and roads agree best unmoved.
    gaps = {
        shift: abs(np.roll(found, shift, (1, 2))[inner].astype(int) - warped[inner]).mean()
        for shift in [(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)]
    }
    assert min(gaps, key=gaps.get) == (0, 0)


def test_the_three_containers_hold_the_same_tiles(small, tmp_path):
    reader = pytest.importorskip("pmtiles.reader")
    for name in "a.mbtiles", "a.pmtiles", f"a/{NAMED}.webp":
        rs_bnglgan.translate(small, tmp_path / name, zooms="3-19", format="webp", **QUICK)
    tiles = in_mbtiles(tmp_path / "a.mbtiles")
    assert {z for z, _, _ in tiles} == set(range(3, 20))
    source = reader.MemorySource((tmp_path / "a.pmtiles").read_bytes())
    assert dict(reader.all_tiles(source)) == tiles
    header, facts = reader.Reader(source).header(), reader.Reader(source).metadata()
    assert (header["min_zoom"], header["max_zoom"], header["tile_type"].name) == (3, 19, "WEBP")
    assert header["clustered"] and header["min_lon_e7"] == round(facts["bounds"][0] * 1e7)
    files = contents(tmp_path / "a")
    assert json.loads(files.pop("tiles.json")).items() >= {"RSGAN_SYNTHETIC": "YES"}.items()
    assert all(files[f"{z}/{x}/{y}.webp"] == content for (z, x, y), content in tiles.items())
    assert "--zooms=3-19 --format=webp" in facts["RSGAN_COMMAND"]
    assert names_in(tmp_path) == ["a", "a.mbtiles", "a.pmtiles", "small.tif"]


def test_jpeg_tiles_are_transparent_outside_the_data(small, tmp_path):
    rs_bnglgan.translate(small, tmp_path / "a.mbtiles", zooms=21, **QUICK)
    tiles = in_mbtiles(tmp_path / "a.mbtiles").values()
    kinds = {(Image.open(io.BytesIO(each)).format, decoded(each)[..., 3].min()) for each in tiles}
    assert kinds == {("JPEG", 255), ("PNG", 0)}


def test_a_part_of_vectors_has_the_tiles_of_the_whole(tmp_path):
    source, bounds = ROOT / "examples" / "town.geojson", np.array([596360, 4501600] * 2)
    for name, size, chip in ("a", 150, None), ("b", 60, 64):
        area = {"bounds": bounds + np.array([0, 0, size, size]), "bounds_crs": "EPSG:32618"}
        rs_bnglgan.translate(source, tmp_path / f"{name}.mbtiles", format="png", chip=chip, **area)
    whole, part = (in_mbtiles(tmp_path / f"{name}.mbtiles") for name in "ab")
    for key in (key for key in part if key[0] == 18):
        shown = decoded(part[key])[..., 3] > 0
        assert largest_difference(decoded(part[key])[shown], decoded(whole[key])[shown]) <= 1
    assert max(part)[0] == 18
    with rasterio.open(tmp_path / "b.mbtiles") as tiles:
        assert "OpenStreetMap" in tiles.tags()["attribution"]


def test_a_web_optimised_cog_has_the_pixels_of_the_tiles(small, tmp_path):
    rs_bnglgan.translate(small, tmp_path / "a.mbtiles", zooms=17, format="png", **QUICK)
    result = rs_bnglgan.translate(small, tmp_path / "a.tif", cog=True, web_optimised=True, **QUICK)
    (pixels, valid), tiles = read(result.output), in_mbtiles(tmp_path / "a.mbtiles")
    with rasterio.open(result.output) as cog:
        assert cog.tags(ns="TILING_SCHEME")["ZOOM_LEVEL"] == "17"
        assert cog.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert cog.shape == (result.height, result.width) and cog.block_shapes[0] == (256, 256)
        assert cog.tags()["RSGAN_SYNTHETIC"] == "YES"
        whole = place_of(Grid.of(cog))[1]
    for key, content in tiles.items():
        place = WebTile(*key).box.inside(whole)
        assert (np.dstack([*pixels[:3], 255 * valid])[place] == decoded(content)).all()


def test_overwriting_keeps_every_file_that_rsgan_did_not_write(small, tmp_path):
    site = tmp_path / "site"
    own = {"notes.txt": b"1", "2024/1/2.png": b"2", "16/readme.md": b"3", "17/5/Thumbs.db": b"4"}
    for name, content in own.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)
    rs_bnglgan.translate(small, site / f"{NAMED}.webp", zooms="14-17", **QUICK)
    with pytest.raises(OutputError, match="--overwrite"):
        rs_bnglgan.translate(small, site / f"{NAMED}.png", **QUICK)
    rs_bnglgan.translate(small, site / f"{NAMED}.jpg", zooms="17-18", overwrite=True, **QUICK)
    files = contents(site)
    assert files.items() >= own.items() and not any(name.endswith("webp") for name in files)
    assert names_in(site) == ["16", "17", "18", "2024", "index.html", "notes.txt", "tiles.json"]


@pytest.mark.parametrize("name", ["index.html", "tiles.json", "12/3/4.png", "17"])
def test_a_stranger_s_file_in_the_way_is_never_replaced(name, small, tmp_path):
    (tmp_path / "site" / name).parent.mkdir(parents=True)
    (tmp_path / "site" / name).write_bytes(b"mine")
    with pytest.raises(OutputError, match="not written by rsgan"):
        rs_bnglgan.translate(small, tmp_path / f"site/{NAMED}.png", overwrite=True, **QUICK)
    assert contents(tmp_path / "site") == {name: b"mine"}


@pytest.mark.parametrize("failing", [1, 3, 6])
def test_a_folder_is_as_it_was_if_its_files_cannot_be_moved(failing, small, tmp_path, monkeypatch):
    out, calls, rename = tmp_path / f"site/{NAMED}.png", iter(range(99)), Path.rename
    rs_bnglgan.translate(small, out, zooms="16-17", **QUICK)
    before = contents(tmp_path / "site")

    def stumbling(path, target):
        if next(calls) == failing:
            raise PermissionError(13, "It is in use")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", stumbling)
    with pytest.raises(OutputError, match="in use"):
        rs_bnglgan.translate(small, out, zooms="16-17", seed=1, overwrite=True, **QUICK)
    assert contents(tmp_path / "site") == before


def test_a_full_disk_leaves_no_archive(small, tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(MBTilesStore, "put", full)
    with pytest.raises(OutputError, match="disk is full"):
        rs_bnglgan.translate(small, tmp_path / "a.pmtiles", **QUICK)
    assert names_in(tmp_path) == ["small.tif"]


def test_the_page_keeps_text_as_text_and_names_no_host(town, tmp_path):
    credit = '</span><img src=x onerror="alert(1)"> $name & Co'
    source = write(tmp_path / "a.tif", town[:, :9, :9], tags={"TIFFTAG_COPYRIGHT": credit})
    folder = rs_bnglgan.translate(source, tmp_path / f"a&amp;'b/{NAMED}.png", **QUICK).output
    page, parser, tags, texts = (folder / "index.html").read_text("utf-8"), HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page)
    assert "img" not in tags and "a&amp;'b" in texts and any(credit in text for text in texts)
    assert "http:" not in page and "https:" not in page
    assert "<" not in json.loads((folder / "tiles.json").read_text())["attribution"]


def test_a_source_with_nothing_valid_gives_an_archive_that_opens(town, tmp_path):
    source = write(tmp_path / "a.tif", town[:, :9, :9], mask=np.zeros((9, 9), bool))
    with pytest.warns(RsganWarning, match="no valid pixel"):
        rs_bnglgan.translate(source, tmp_path / "a.mbtiles", **QUICK)
    assert not read(tmp_path / "a.mbtiles")[1].any()


@pytest.mark.parametrize(
    ("out", "options", "words"),
    [
        ("a.mbtiles", {"zooms": "18-12"}, "rising"),
        ("a.mbtiles", {"zooms": "12-25"}, "up to 24"),
        ("a.mbtiles", {"zooms": 17, "pixel_size": 1}, "leave --pixel-size out"),
        ("a.mbtiles", {"format": "tif"}, "jpg, webp or png"),
        ("a.mbtiles", {"creation_options": {"QUALITY": 0}}, "1 to 100"),
        ("a.pmtiles", {"creation_options": {"COMPRESS": "LZW"}}, "only QUALITY"),
        ("a.pmtiles", {"nodata": 0}, "--nodata is for a GeoTIFF"),
        ("a.pmtiles", {"like": "b.tif"}, "leave --like out"),
        ("a/{z}/{y}/{x}.png", {}, "is named as in"),
        (f"a/{NAMED}.png", {"format": "jpg"}, "leave --format out"),
        ("a.tif", {"zooms": 17}, "is for a pyramid"),
        ("a.png", {"web_optimised": True}, "must end in .tif"),
    ],
)
def test_options_that_cannot_work_are_refused(out, options, words, small, tmp_path):
    with pytest.raises(OptionError, match=words):
        rs_bnglgan.translate(small, tmp_path / out, **options, **QUICK)
    assert names_in(tmp_path) == ["small.tif"]


@pytest.mark.parametrize(
    ("crs", "corner", "words"),
    [(None, (0, 0), "Georeference"), ("EPSG:4326", (20, 88), "85 degrees")],
)
def test_ground_that_has_no_tiles_is_refused(crs, corner, words, town, tmp_path):
    place = Affine.translation(*corner) @ Affine.scale(1e-5, -1e-5)
    source = write(tmp_path / "a.tif", town, crs=crs, transform=place)
    with pytest.raises(InputError, match=words):
        rs_bnglgan.translate(source, tmp_path / "a.mbtiles", **QUICK)
