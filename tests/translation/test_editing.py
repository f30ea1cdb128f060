"""``--into`` from end to end: what it keeps of the photo, what it writes, and what it refuses."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import largest_difference, names_in, placed, read, rsgan, texture, write
from PIL import Image
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganWarning
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.translation.editing import placing, redrawing

GRID = placed(0, 0, 0.5)
SITE = np.s_[50:110, 40:120]
INSIDE = np.zeros((160, 176), bool)
INSIDE[SITE] = True


def ground(top, left, bottom, right):
    return shapely.box(*GRID["transform"] @ (left, bottom), *GRID["transform"] @ (right, top))


def frame(*features):
    shapes, tags = zip(*features, strict=True)
    return geopandas.GeoDataFrame(list(tags), geometry=list(shapes), crs=GRID["crs"])


BOUNDS = ground(50, 40, 110, 120).bounds
HALL = ground(68, 62, 92, 98), {"building": "warehouse", "roof:colour": "white"}


@pytest.fixture(scope="module")
def model():
    return rs_bnglgan.load_model("osm2sat")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "plan.gpkg"
    frame(HALL).to_file(path)
    return path


@pytest.fixture
def pixels():
    """A brown field."""
    return (np.array([130, 105, 80])[:, None, None] + 3 * texture(0, 1, 160, 176, 1)).astype("u1")


@pytest.fixture
def edit(tmp_path, model, plan):
    def edit(photo, source=plan, out="after.tif", **options):
        options = {"bounds": BOUNDS, "model": model, "overwrite": True} | options
        return rs_bnglgan.translate(source, tmp_path / out, into=photo, **options)

    return edit


def test_only_the_site_changes_and_its_real_pixels_play_no_part(tmp_path, pixels, edit):
    tags = {"TIFFTAG_COPYRIGHT": "The Survey", "FLOWN": "2024", "TIFFTAG_SOFTWARE": "Ortho 2"}
    photo = write(tmp_path / "photo.tif", pixels, tags=tags, compress="jpeg", **GRID)
    result, real = edit(photo, preview=tmp_path / "both.png"), read(photo)[0]
    made, (redrawn,) = read(result.output)[0], read(result.mask)[0]
    assert (made == real)[:, redrawn == 0].all() and redrawn[SITE].all()
    assert redrawn.sum() == redrawn[50 - 16 : 110 + 16, 40 - 16 : 120 + 16].sum()
    assert made[:, 74:86, 68:92].mean() > 150
    assert np.abs(made[:, 50:56, 40:120].mean(axis=(1, 2)) - (130, 105, 80)).max() < 4
    assert Image.open(result.preview).width > 2 * 176
    with rasterio.open(result.output) as after:
        own = after.tags()
        assert after.transform == GRID["transform"] and after.compression.name == "deflate"
    assert own["RSGAN_SYNTHETIC"] == "PARTLY" and own["RSGAN_MASK"] == "after_mask.tif"
    assert own["FLOWN"] == "2024" and own["TIFFTAG_SOFTWARE"] == "Ortho 2"
    assert own["TIFFTAG_COPYRIGHT"].startswith("The Survey. ")
    assert "--into=photo.tif" in own["RSGAN_COMMAND"]

    blank = write(tmp_path / "blank.tif", real * ~INSIDE, **GRID)
    assert (read(edit(blank, chip=64).output)[0] == made).all()


@pytest.mark.parametrize(
    ("marked", "out"),
    [
        *[("nodata", "a.tif"), ("nodata", "a.vrt"), ("mask", "a.png")],
        *[("alpha", "a.tif"), ("alpha", "a.vrt"), ("nan", "a.vrt")],
    ],
)
def test_gaps_are_filled_however_they_are_marked(tmp_path, pixels, edit, marked, out):
    gapped, opacity = pixels * ~INSIDE, 255 * ~INSIDE[None]
    gapped[0, 0, 0] = 0  # One band's nodata value does not make a gap, and must not be moved.
    values, profile = {
        "nodata": (gapped, {"nodata": 0}),
        "mask": (gapped, {"mask": ~INSIDE}),
        "alpha": (np.vstack([gapped, opacity]).astype("u1"), {"colours": "red green blue alpha"}),
        "nan": (np.where(INSIDE, np.nan, gapped / 255).astype("f4"), {"nodata": np.nan}),
    }[marked]
    result = edit(write(tmp_path / "photo.tif", values, **profile, **GRID), out=out, bounds=None)
    (made, valid), (redrawn,) = read(result.output), read(result.mask)[0]
    made = made[: len(values)]  # A PNG keeps a mask as alpha.
    assert valid.all() and made.dtype == values.dtype and (made == values)[:, redrawn == 0].all()
    field = made[:3, 50:56, 40:120].mean(axis=(1, 2)) * (255 if marked == "nan" else 1)
    assert np.abs(field - (130, 105, 80)).max() < 4


def test_a_vrt_shows_what_a_copy_holds_and_may_move_with_its_photo(tmp_path, pixels, edit):
    mask = np.ones(INSIDE.shape, bool)
    mask[:60, :60] = False
    (tmp_path / "here").mkdir()
    photo = write(tmp_path / "here/photo.tif", pixels, mask=mask, **GRID)
    whole = edit(photo, samples=2)
    light = edit(photo, out="here/out/after.vrt", samples=2)
    assert names_in(light.output.parent) == [
        *("after.vrt", "after_mask.tif", "after_patch.tif"),
        *("after_sample2.vrt", "after_sample2_patch.tif"),
    ]
    moved = (tmp_path / "here").rename(tmp_path / "there") / "out"
    for copy, vrt in zip(whole.samples, light.samples, strict=True):
        (made, valid), (shown, shown_valid) = read(copy), read(moved / vrt.name)
        assert (made == shown).all() and (made[:, :40, :30] == pixels[:, :40, :30]).all()
        assert (valid == mask | INSIDE).all() and (shown_valid == valid).all()
    assert largest_difference(read(whole.samples[0])[0], read(whole.samples[1])[0]) > 0


def test_16_bits_in_another_order_keep_their_near_infrared(tmp_path, pixels, edit):
    deep = np.vstack([pixels[::-1], pixels[:1]]).astype(np.uint16) * 16
    photo = write(tmp_path / "photo.tif", deep, **GRID)
    with pytest.raises(InputError, match="--into-bands 1,2,3"):
        edit(photo)
    with pytest.warns(RsganWarning, match="band 4"):
        made = read(edit(photo, into_bands=[3, 2, 1]).output)[0]
    assert made.dtype == np.uint16 and (made[3] == deep[3]).all()
    assert np.abs(made[:3, 50:56, 40:120].mean(axis=(1, 2)) / 16 - (80, 105, 130)).max() < 4
    assert 150 < made[:3, 74:86, 68:92].mean() / 16 < 256


@pytest.mark.parametrize("steps", [(2e-6, 2e-6), (2.4e-5, 1.8e-5)], ids=["0.2 m", "2 m"])
def test_a_photo_in_degrees_has_the_plan_in_its_place(tmp_path, pixels, edit, steps):
    transform = Affine(steps[0], 0, 15, 0, -steps[1], 50)
    photo = write(tmp_path / "photo.tif", pixels, crs="EPSG:4326", transform=transform)
    hall, site = (
        shapely.box(*transform @ (left, bottom), *transform @ (right, top))
        for top, left, bottom, right in [(60, 50, 100, 90), (50, 40, 110, 120)]
    )
    source = geopandas.GeoDataFrame([HALL[1]], geometry=[hall], crs=4326)
    made = read(edit(photo, source, bounds=site.bounds).output)[0].mean(axis=0)
    assert made[66:94, 56:84].mean() > 150 and abs(made[55:105, 112:120].mean() - 105) < 12


def test_a_later_source_covers_an_earlier_one(tmp_path, pixels, edit, plan):
    photo, pond = write(tmp_path / "photo.tif", pixels, **GRID), ground(60, 54, 100, 106)
    made = read(edit(photo, [plan, frame((pond, {"natural": "water"}))]).output)[0]
    assert made[:, 74:86, 68:92].mean() < 90


def test_sites_apart_take_their_own_surroundings(tmp_path, pixels, edit):
    wide = np.dstack([pixels, pixels, pixels[::-1] - 40, pixels[::-1] - 40])
    sites = [ground(50, left, 110, left + 60) for left in (60, 580)]
    source = frame((ground(0, 0, 160, 704), {"landuse": "farmland"}))
    photo, area = write(tmp_path / "photo.tif", wide, **GRID), frame(*((s, {}) for s in sites))
    result = edit(photo, source, bounds=None, aoi=area)
    made = read(result.output)[0]
    for left in 60, 580:
        site = np.s_[:, 50:110, left : left + 60]
        assert np.abs(made[site].mean(axis=(1, 2)) - wide[site].mean(axis=(1, 2))).max() < 3
    assert result.chips == 2


def test_a_site_of_many_tiles_has_no_seam(tmp_path, edit, monkeypatch):
    woods = (60 + 14 * texture(1, 1, 160, 176, 2) + [[[-10]], [[8]], [[-12]]]).clip(0).astype("u1")
    photo = write(tmp_path / "photo.tif", woods, **GRID)
    whole = read(edit(photo).output)[0]
    monkeypatch.setattr(redrawing, "_TILE", 80)
    monkeypatch.setattr(placing, "_CHIP", 100)
    tiled = edit(photo)
    assert tiled.chips == 4 and np.abs(read(tiled.output)[0] - whole.astype(int)).mean() < 0.5


def test_a_map_on_another_grid_is_drawn_as_far_as_it_goes(tmp_path, pixels, edit, town):
    source = write(tmp_path / "map.tif", town[:, :, :50], **placed(0, 0, 0.9))
    photo = write(tmp_path / "photo.tif", pixels, **GRID)
    with pytest.warns(RsganWarning, match="does not cover 1,800 px"):
        made = read(edit(photo, source, model="map2sat").output)[0]
    assert (made == pixels)[:, :, 90:].all() and (made != pixels)[:, 50:110, 40:90].mean() > 0.5
    assert np.abs(made[:, 50:110, 40:90].mean(axis=(1, 2)) - (130, 105, 80)).max() < 25


@pytest.mark.parametrize("classes", [False, True])
def test_a_model_of_measurements_or_classes_fills_its_own_kind(tmp_path, edit, town, classes):
    heights = Bands(names=("height",), dtype="float32", centre=(400,), spread=(0.1,))
    model = tiny_model(target=CLASSES if classes else heights, pixel_size=0.5)
    values = np.where(INSIDE, 0, 5 if classes else 420)[None].astype("u1" if classes else "f4")
    photo = write(tmp_path / "photo.tif", values, nodata=0, **GRID)
    source = write(tmp_path / "map.tif", town, **GRID)
    made = read(edit(photo, source, model=model, bounds=None, device="torch-cpu").output)[0]
    assert set(np.unique(made)) <= {1, 5, 9} if classes else np.abs(made - 420).max() < 3


@pytest.mark.parametrize(
    ("changes", "options", "error", "words"),
    [
        ({}, {"bounds": None}, InputError, "no nodata to fill.*--aoi"),
        ({}, {"bounds": (0, 0, 9, 9)}, InputError, "No pixel of the raster"),
        ({}, {"bounds": ground(0, 0, 160, 176).bounds}, InputError, "no valid pixels around"),
        ({"mask": INSIDE}, {}, InputError, "no valid pixels around"),
        ({"crs": None}, {}, InputError, "lacks a CRS"),
        (placed(0, 0, 30), {"bounds": (585e3, 4499e3, 586e3, 4500e3)}, InputError, "finer photo"),
        ({"bands": 1}, {}, InputError, "makes red, green, blue"),
        ({}, {"out": "photo.tif"}, OutputError, "is an input"),
        ({}, {"out": "after.jpg"}, OptionError, "must end in"),
        ({}, {"creation_options": {"compress": "jpeg"}}, OptionError, "Lossy"),
        ({}, {"std": "std.tif"}, OptionError, "--std"),
        ({}, {"pixel_size": 2}, OptionError, "--pixel-size"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_file(
    tmp_path, pixels, edit, changes, options, error, words
):
    profile = GRID | changes
    photo = write(tmp_path / "photo.tif", pixels[: profile.pop("bands", 3)], **profile)
    before = photo.read_bytes()
    with pytest.raises(error, match=words):
        edit(photo, **options)
    assert names_in(tmp_path) == ["photo.tif"] and photo.read_bytes() == before


def test_the_command_lists_its_files_and_spares_another_mask(tmp_path, pixels, plan):
    photo = write(tmp_path / "photo.tif", pixels, **GRID)
    words = ["translate", plan, "--into", photo, "--bounds", ",".join(map(str, BOUNDS)), "--out"]
    done = rsgan(*words, tmp_path / "a.vrt")
    names = ["a.vrt", "a_patch.tif", "a_mask.tif"]
    assert done.stdout.split() == [str(tmp_path / name) for name in names], done.stderr
    with pytest.raises(OutputError, match=r"a_mask\.tif exists"):
        rs_bnglgan.translate(plan, tmp_path / "a.tif", into=photo, bounds=BOUNDS)
