import io
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
from helpers import EXAMPLE, largest_difference, read, write
from PIL import Image

import rs_bnglgan
from rs_bnglgan.errors import InputError, OutputError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.web_mercator import WebTile, tiles_over, world
from rs_bnglgan.raster.folders import is_tile_folder
from rs_bnglgan.raster.tiles.reader import TiledMap, tiles_named

CORNER = WebTile(17, 38600, 49280)
EXTENT = Box(0, 0, 512, 512).moved(*CORNER.box[:2])
GRID = world(17).cropped(EXTENT)
QUICK = {"model": "map2sat", "bounds": GRID.cropped(Box(220, 220, 290, 290)).bounds()}


@pytest.fixture(scope="module")
def pixels():
    return read(EXAMPLE)[0][:, 200:712, 300:812]


@pytest.fixture(scope="module")
def tiles(pixels):
    made = {}
    for tile in tiles_over(EXTENT, 17):
        picture = Image.fromarray(np.dstack(pixels[:, *tile.box.inside(EXTENT)]))
        picture.save(content := io.BytesIO(), "PNG", compress_level=1)
        made[tile] = content.getvalue()
    return made


def save(folder, tiles, name="{z}/{x}/{y}.png"):
    for tile, content in tiles.items():
        path = folder / name.format(**tile._asdict(), row=tile.flipped.y)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder


def opened(name):
    return TiledMap(tiles_named(str(name)))


def test_a_folder_of_tiles_gives_the_picture_of_one_raster(pixels, tiles, tmp_path, run):
    expected = run(write(tmp_path / "a.tif", pixels, **GRID.profile()), **QUICK)[0]
    with rasterio.open(tmp_path / "result.tif") as dataset:
        place = dataset.crs, dataset.transform
    folder = save(tmp_path / "tiles", tiles)
    assert largest_difference(run(folder, mosaic=True, **QUICK)[0], expected) <= 1
    (scene,) = rs_bnglgan.translate_scenes(folder, tmp_path / "out", mosaic=True, **QUICK).scenes
    with rasterio.open(tmp_path / "out" / "tiles.tif") as dataset:
        assert (dataset.crs, dataset.transform) == place and scene.status == "done"
        assert largest_difference(dataset.read(), expected) <= 1
    assert rs_bnglgan.translate_scenes(folder, tmp_path / "out", **QUICK).counts["skipped"] == 1
    with pytest.raises(OutputError, match="is an input"):
        rs_bnglgan.translate(folder, folder / "{z}/{x}/{y}.png", overwrite=True, **QUICK)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("{z}/{x}/{y}.png", ""),
        ("{z}/{x}/{y}.PNG", "17"),
        ("{z}/{x}/{row}.png", ""),
        ("{z}/{y}/{x}.png", ""),
        ("{z}/{x}/{row}.png", "{z}/{x}/{-y}.png"),
    ],
)
def test_each_way_of_naming_tiles_gives_the_same_raster(name, given, pixels, tiles, tmp_path):
    save(tmp_path, tiles, name)
    (tmp_path / "17" / "Thumbs.db").touch()
    raster = opened(tmp_path / given)
    assert raster.grid == GRID and (raster.read(GRID.box).values == pixels).all()


def test_a_missing_tile_is_invalid_and_a_damaged_one_is_named(tiles, tmp_path):
    save(tmp_path, {tile: content for tile, content in tiles.items() if tile != CORNER})
    valid = opened(tmp_path).read(GRID.box).valid
    assert not valid[:256, :256].any() and valid.mean() == 0.75
    for content in b"", tiles[CORNER][:900]:
        with pytest.raises(InputError, match="Tile 17/38600/49280 of"):
            opened(save(tmp_path, {CORNER: content})).read(GRID.box)


def test_ground_that_only_a_coarser_zoom_has_is_named(tiles, tmp_path):
    save(tmp_path, tiles | {WebTile(16, 5, 5): tiles[CORNER], CORNER.parent: tiles[CORNER]})
    with pytest.warns(RsganWarning, match="nothing under 1 tiles of zoom 16"):
        opened(tmp_path).warn_of_lost_ground()


def test_other_numbered_folders_are_not_tiles(tiles, town, tmp_path):
    assert not is_tile_folder(save(tmp_path / "dates", {WebTile(2024, 5, 12): tiles[CORNER]}))
    assert not is_tile_folder(save(tmp_path / "sites", {WebTile(1, 2, 3): tiles[CORNER]}))
    write(save(tmp_path / "mixed", tiles) / "other.tif", town)
    assert not is_tile_folder(tmp_path / "mixed")


@pytest.mark.parametrize("bounds", ["-180,-85,180,85", None])
def test_mbtiles_are_read_with_their_credit(bounds, tiles, tmp_path, run):
    facts = {"format": "png", "attribution": '<a href="x">&copy; Maps &amp; Co</a>'}
    with closing(sqlite3.connect(tmp_path / "a.mbtiles")) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        rows = facts | ({"bounds": bounds} if bounds else {})
        database.executemany("INSERT INTO metadata VALUES (?, ?)", rows.items())
        rows = [(*tile.flipped, content) for tile, content in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    expected = run(save(tmp_path / "tiles", tiles), **QUICK)[0]
    assert largest_difference(run(tmp_path / "a.mbtiles", **QUICK)[0], expected) <= 1
    assert "© Maps & Co" in rs_bnglgan.info(tmp_path / "result.tif")["generated"]["credit"]


def test_pmtiles_are_read_back_unless_cut_short(town, tmp_path):
    pytest.importorskip("pmtiles")
    source, path = write(tmp_path / "a.tif", town[:, :30, :30]), tmp_path / "a.pmtiles"
    for out in path, tmp_path / "a/{z}/{x}/{y}.webp":
        rs_bnglgan.translate(source, out, model="map2sat", zooms="15-17")
    archive, folder = opened(path), opened(tmp_path / "a")
    assert archive.grid == folder.grid
    assert (archive.read(archive.grid.box).values == folder.read(folder.grid.box).values).all()
    facts = rs_bnglgan.info(path)
    assert facts["zooms"] == [15, 16, 17] and facts["generated"]["synthetic"] == "YES"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        opened(path)
