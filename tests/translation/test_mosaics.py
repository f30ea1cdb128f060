"""Sheets that are joined give the pixels of the uncut scene."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import UTM, largest_difference, read, write
from hypothesis import given
from hypothesis import strategies as st

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.raster import mosaic, reader
from rs_bnglgan.raster.mosaic import has_gaps

MODEL = rs_bnglgan.load_model()
WHOLE = Box(0, 0, 163, 209)
FOUR = [Box(0, 0, 71, 93), Box(0, 93, 71, 209), Box(71, 0, 163, 130), Box(71, 130, 163, 209)]


def cut(folder, pixels, boxes, transform=UTM["transform"], **profile):
    folder.mkdir(exist_ok=True)
    for index, box in enumerate(boxes):
        moved = transform @ Affine.translation(box.left, box.top)
        write(folder / f"{index:02}.tif", pixels[:, *box.inside(WHOLE)], transform=moved, **profile)
    return folder


def joined(folder, **options):
    out = folder.with_name("joined.tif")
    rs_bnglgan.translate(folder, out, model=MODEL, mosaic=True, overwrite=True, **options)
    return read(out)


@pytest.mark.parametrize("size", [0.9, 0.37])
def test_four_sheets_equal_the_uncut_scene(town, tmp_path, run, size):
    transform = Affine(size, 0, 585000.31, 0, -size, 4500000.77)
    whole = run(write(tmp_path / "map.tif", town, transform=transform), model=MODEL)[0]
    sheets = cut(tmp_path / "sheets", town, FOUR[::-1], transform)
    assert largest_difference(joined(sheets)[0], whole) <= 1
    report = rs_bnglgan.translate_scenes(sheets, tmp_path / "sat", model=MODEL, mosaic=True)
    for scene, box in zip(report.scenes, FOUR[::-1], strict=True):
        assert largest_difference(read(scene.output)[0], whole[:, *box.inside(WHOLE)]) <= 1
        with rasterio.open(scene.output) as output, rasterio.open(scene.source) as source:
            assert (output.transform, output.crs) == (source.transform, source.crs)


def test_collars_overlap_and_each_sheet_keeps_its_own(town, town_file, tmp_path, run):
    whole, sheets = run(town_file, model=MODEL)[0], tmp_path / "sheets"
    cut(sheets, town, [Box(0, 0, 163, 120)])
    collared = town[:, :, 80:] * (np.arange(129) >= 30).astype(np.uint8)
    write(
        sheets / "east.tif",
        collared,
        nodata=0,
        transform=UTM["transform"] @ Affine.translation(80, 0),
    )
    pixels, valid = joined(sheets)
    assert valid.all() and largest_difference(pixels, whole) <= 1
    rs_bnglgan.translate_scenes(sheets, tmp_path / "sat", model=MODEL, mosaic=True)
    assert np.array_equal(read(tmp_path / "sat/east.tif")[1], collared.any(axis=0))


def test_a_bad_sheet_is_a_gap_until_it_is_mended(town, tmp_path, run):
    sheets, out = cut(tmp_path / "sheets", town, FOUR), tmp_path / "sat"
    (sheets / "03.tif").write_text("words")
    valid = np.ones(WHOLE.shape, bool)
    valid[FOUR[3].inside(WHOLE)] = False
    holed = run(write(tmp_path / "holed.tif", town, mask=valid), model=MODEL)[0]

    def counts():
        report = rs_bnglgan.translate_scenes(sheets, out, model=MODEL, mosaic=True, overwrite=True)
        return tuple(report.counts.values())

    assert counts() == (3, 0, 0, 1) and counts() == (0, 3, 0, 1)
    assert largest_difference(read(out / "02.tif")[0], holed[:, *FOUR[2].inside(WHOLE)]) <= 1
    with pytest.raises(InputError, match=r"03\.tif"):
        joined(sheets)
    cut(sheets, town, FOUR)
    assert counts() == (4, 0, 0, 0)


def test_a_dark_sheet_shares_the_white_of_the_others(town, tmp_path, run):
    deep = town.astype(np.uint16) * 16
    deep[:, *FOUR[0].inside(WHOLE)] //= 5
    whole = run(write(tmp_path / "map.tif", deep), model=MODEL)[0]
    assert largest_difference(joined(cut(tmp_path / "sheets", deep, FOUR))[0], whole) <= 1


def test_each_sheet_has_its_own_palette(town, tmp_path, run):
    sheets, classes = tmp_path / "sheets", town[:1] // 64
    colours = np.array([(0, 0, 0), (170, 200, 250), (200, 220, 170), (235, 230, 220)], np.uint8)
    whole = run(write(tmp_path / "map.tif", colours[classes[0]].transpose(2, 0, 1)), model=MODEL)[0]
    cut(sheets, classes, FOUR, palette=dict(enumerate(map(tuple, colours))))
    cut(sheets, 3 - classes, FOUR[:2], palette=dict(enumerate(map(tuple, colours[::-1]))))
    assert largest_difference(joined(sheets)[0], whole) <= 1


def test_few_sheets_are_open_at_once(town, town_file, tmp_path, run, monkeypatch):
    whole, counts, opener = run(town_file, model=MODEL)[0], [], mosaic.Mosaic._open_sheet

    def counting(self, sheet):
        counts.append(len(self._open))
        return opener(self, sheet)

    monkeypatch.setattr(mosaic.Mosaic, "_open_sheet", counting)
    monkeypatch.setattr(mosaic, "MOST_OPEN", 3)
    monkeypatch.setattr(reader, "CACHE_BYTES", 0)
    sheets = cut(tmp_path / "sheets", town, list(WHOLE.chips(60, 60)))
    assert largest_difference(joined(sheets)[0], whole) <= 1
    assert max(counts) == 2 and not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"crs": "EPSG:32619"}, "differ in CRS"),
        ({"transform": UTM["transform"] @ Affine.scale(2)}, "differ in pixel size"),
        ({"transform": None}, "no geotransform"),
    ],
)
def test_sheets_that_do_not_fit_are_named(town, tmp_path, profile, cause):
    sheets = cut(tmp_path / "sheets", town, FOUR[:1])
    write(sheets / "odd.tif", town, **profile)
    with pytest.raises(InputError, match=rf"odd\.tif.*{cause}"):
        joined(sheets)


def test_one_file_says_if_it_moved_a_sheet(town, tmp_path):
    sheets = cut(tmp_path / "sheets", town, FOUR[:1])
    write(
        sheets / "off.tif",
        town[:, :71, :9],
        transform=UTM["transform"] @ Affine.translation(93.3, 0),
    )
    with pytest.warns(RsganWarning, match=r"0\.30 px"):
        assert joined(sheets)[1].shape == (71, 102)
    with pytest.raises(OptionError, match="take it for a sheet"):
        rs_bnglgan.translate(sheets, sheets / "all.tif", model=MODEL, mosaic=True)
    with pytest.raises(OptionError, match="--mosaic"):
        rs_bnglgan.translate(sheets / "*.tif", tmp_path / "all.tif", model=MODEL)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(1, 6)] * 2), min_size=1))
def test_gaps_are_found(sheets):
    around, covered = Box(0, 0, 5, 5), np.zeros((5, 5), bool)
    boxes = [Box(y, x, y + h, x + w).clipped(around) for y, x, h, w in sheets]
    for box in boxes:
        covered[box.inside(around)] = True
    assert has_gaps(boxes, around) == (not covered.all())
