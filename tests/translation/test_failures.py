"""No failure loses data or leaves something that looks finished."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from helpers import EXAMPLE, command, names_in, read, rsgan, write

import rs_bnglgan
from rs_bnglgan.errors import InputError, OutputError

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def old(tmp_path):
    """An earlier output, which must come through every failure untouched."""
    path = tmp_path / "out" / "sat.tif"
    path.parent.mkdir()
    path.write_text("old")
    yield path
    assert path.read_text() == "old"


@pytest.mark.parametrize("keep", [0.001, 0.6, 0.99])
@pytest.mark.parametrize("driver", ["GTiff", "COG", "PNG", "JPEG", "JP2OpenJPEG"])
def test_a_truncated_input(tmp_path, old, driver, keep):
    source = tmp_path / "cut"
    rasterio.shutil.copy(EXAMPLE, source, driver=driver)
    os.truncate(source, int(source.stat().st_size * keep))
    with pytest.raises(InputError, match="cut short"):
        rs_bnglgan.translate(source, old, overwrite=True)
    assert names_in(old.parent) == ["sat.tif"]


@pytest.mark.parametrize("driver", ["PNG", "ENVI"])
def test_a_small_truncated_input(town_file, tmp_path, old, driver):
    source = tmp_path / "cut.dat"
    rasterio.shutil.copy(town_file, source, driver=driver)
    os.truncate(source, source.stat().st_size * 3 // 4)
    with pytest.raises(InputError, match="cut short"):
        rs_bnglgan.translate(source, old, overwrite=True)


@pytest.mark.parametrize("options", [{"driver": "JPEG"}, {"driver": "GTiff", "compress": "jpeg"}])
def test_a_hole_in_jpeg_data(tmp_path, old, options):
    source = tmp_path / "holed"
    rasterio.shutil.copy(EXAMPLE, source, **options)
    with source.open("rb+") as file:
        file.seek(source.stat().st_size // 2)
        file.write(bytes(2000))
    with pytest.raises(InputError, match="damaged"):
        rs_bnglgan.translate(source, old, overwrite=True)


def test_a_truncated_input_does_not_just_lose_its_mask(town, tmp_path, old):
    source = write(tmp_path / "map.tif", town, mask=town[0] < 250, compress="deflate")
    with rasterio.open(f"GTIFF_DIR:2:{source}") as mask:
        directory = int(mask.get_tag_item("IFD_OFFSET", "TIFF", 1))
    os.truncate(source, directory + 9)
    with pytest.raises(InputError, match="its mask"):
        rs_bnglgan.translate(source, old, overwrite=True)


def test_a_corrupt_block_half_way(town, tmp_path, old):
    source = write(tmp_path / "map.tif", np.tile(town, (1, 20, 1)), tiled=True, compress="deflate")
    content = bytearray(source.read_bytes())
    with rasterio.open(source) as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_0_5", "TIFF", 1))
    content[offset : offset + 200] = bytes(200)
    source.write_bytes(content)
    done = []
    with pytest.raises(InputError, match="damaged"):
        rs_bnglgan.translate(
            source,
            old,
            chip=128,
            src_nodata=np.nan,  # The search for a collar would meet the block before any chip.
            overwrite=True,
            progress=lambda f, _: done.append(f),
        )
    assert done and names_in(old.parent) == ["sat.tif"]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_half_way(old, name):
    arguments = command("translate", EXAMPLE, "--out", old, "--overwrite", "--chip", 64)
    # A shell's background jobs ignore SIGINT, and so would their children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while process.poll() is None and not list(old.parent.glob("*/output.partial")):
            time.sleep(0.01)
        process.send_signal(signal.Signals[name])
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    left = [path.name for path in old.parent.rglob("*") if path != old]
    assert all(each.endswith(".partial") for each in left) if name == "SIGKILL" else not left


@posix
@pytest.mark.parametrize("missing", [1, 3000, 60_000])
@pytest.mark.parametrize("options", [[], ["--cog"], ["--co", "COMPRESS=NONE"]], ids=str)
def test_a_disk_that_fills(town, tmp_path, old, options, missing):
    pixels = np.tile(town, 3)
    source = write(tmp_path / "map.tif", pixels, mask=pixels[0] < 255)
    assert rsgan("translate", source, "--out", tmp_path / "whole.tif", *options).returncode == 0
    room = (tmp_path / "whole.tif").stat().st_size - missing
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    result = rsgan("translate", source, "--out", old, "--overwrite", *options, first=limit)
    assert result.returncode == 1 and "Error: Cannot write" in result.stderr
    assert names_in(old.parent) == ["sat.tif"]


def test_an_output_that_cannot_fit_is_refused_first(tmp_path, old, monkeypatch):
    source = write(tmp_path / "deep.tif", read(EXAMPLE)[0] * np.uint16(16), nodata=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    with pytest.raises(OutputError, match=r"at least 2 MB.* 1 MB free"):
        rs_bnglgan.translate(source, old, overwrite=True, progress=lambda *_: pytest.fail())


@pytest.mark.parametrize(
    ("width", "height", "bands"), [(3_000_000, 9, 1), (400_000, 400_000, 1), (9, 9, 1025)]
)
def test_a_scene_past_the_limits(tmp_path, old, width, height, bands):
    (tmp_path / "huge.vrt").write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">'
        + '<VRTRasterBand dataType="Byte"/>' * bands
        + "</VRTDataset>"
    )
    with pytest.raises(InputError, match="limit is"):
        rs_bnglgan.translate(tmp_path / "huge.vrt", old, overwrite=True)


@posix
def test_an_input_is_never_replaced(town, town_file, tmp_path):
    (tmp_path / "soft.tif").symlink_to(town_file)
    (tmp_path / "hard.tif").hardlink_to(town_file)
    (tmp_path / "folder").symlink_to(tmp_path)
    rasterio.shutil.copy(town_file, tmp_path / "inner.vrt", driver="VRT")
    outer = (tmp_path / "inner.vrt").read_text().replace("map.tif", "inner.vrt")
    (tmp_path / "outer.vrt").write_text(outer)
    inner = (tmp_path / "inner.vrt").read_text()
    (tmp_path / "inner.xml").write_text(inner)
    (tmp_path / "via.vrt").write_text(inner.replace("map.tif", "inner.xml"))
    wrapped = [f"GTIFF_DIR:1:{town_file}", f"/vsisubfile/0,{town_file}", f"vrt://{town_file}"]
    (tmp_path / "wrap.vrt").write_text(inner.replace('"1">map.tif', f'"0">{wrapped[0]}'))
    names = ["map.tif", "soft.tif", "hard.tif", "folder/map.tif"]
    files = [tmp_path / name for name in [*names, "outer.vrt", "via.vrt", "wrap.vrt"]]
    for source in [*files, *wrapped]:
        for out in names:
            with pytest.raises(OutputError, match="is an input"):
                rs_bnglgan.translate(source, tmp_path / out, overwrite=True)
    assert np.array_equal(read(town_file)[0], town)


def test_an_output_that_appears_meanwhile_is_kept(town_file, tmp_path):
    out = tmp_path / "sat.tif"
    with pytest.raises(OutputError, match="exists"):
        rs_bnglgan.translate(town_file, out, progress=lambda *_: out.write_text("theirs"))
    assert out.read_text() == "theirs"
