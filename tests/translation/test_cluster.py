"""Two worker processes on loopback give the local pixels, also if one is killed."""

import os
import socket
from dataclasses import replace

import numpy as np
import pytest
import rioxarray
from affine import Affine
from distributed import Client, LocalCluster
from helpers import largest_difference, names_in, read, write

import rs_bnglgan
from rs_bnglgan.errors import OptionError, RsganError, RsganWarning
from rs_bnglgan.translation import cluster as clusters

MODEL = rs_bnglgan.load_model()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    return {"model": MODEL, "scheduler": client.scheduler.address}


def test_blocks_of_a_resampled_masked_area_with_samples(town, tmp_path, on_cluster):
    pixels, transform = np.tile(town, 5), Affine(0.6, 0, 585000.3, 0, -0.6, 4500000.7)
    valid = np.broadcast_to(abs(np.arange(1045) - 500) > 300, pixels.shape[1:])
    source = write(tmp_path / "map.tif", pixels, transform=transform, mask=valid)
    options = {"bounds": (585010, 4499950, 585600, 4499990), "samples": 2, "chip": 128}
    there, here = (
        rs_bnglgan.translate(
            source, tmp_path / f"{n}.tif", std=tmp_path / f"{n}s.tif", **options, **how
        )
        for n, how in enumerate([on_cluster, {"model": MODEL}])
    )
    assert there.chips == here.chips < 6
    for name in ("output", "std"):
        (ours, mask), (expected, valid) = (read(getattr(each, name)) for each in (there, here))
        assert np.array_equal(mask, valid) and abs(ours.astype(float) - expected).max() <= 1


def test_blocks_of_a_source_that_is_warped_to_web_tiles(town_file, tmp_path, on_cluster):
    for name, how in ("there", on_cluster), ("here", {"model": MODEL}):
        rs_bnglgan.translate(town_file, tmp_path / f"{name}.mbtiles", format="png", zooms=16, **how)
    there, here = (read(tmp_path / f"{name}.mbtiles")[0] for name in ("there", "here"))
    assert here.any() and largest_difference(there, here) <= 1


@pytest.mark.parametrize("mosaic", [False, True])
def test_a_folder(town, tmp_path, monkeypatch, on_cluster, mosaic):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")  # noqa: PTH102
    for left in (0, 101):
        corner = Affine(1, 0, left, 0, -1, 0)
        write(f"in/{left}.tif", town[:, :50, left:][..., :101], crs=None, transform=corner)
    (tmp_path / "in/bad.tif").write_text("words")
    for out, how in {"there": on_cluster, "here": {"model": MODEL}}.items():
        with pytest.warns(RsganWarning, match="no CRS"):
            report = rs_bnglgan.translate_scenes("in", out, mosaic=mosaic, **how)
        assert [scene.status for scene in report.scenes] == ["done", "done", "failed"]
        assert "bad.tif is damaged" in report.failed[0].message
    with pytest.warns(RsganWarning, match="no CRS"):
        rs_bnglgan.translate(["in/0.tif", "in/101.tif"], "whole.tif", model=MODEL, mosaic=True)
    for out in "there", "here":
        assert largest_difference(read(f"{out}/101.tif")[0], read("whole.tif")[0][..., 101:]) <= 1


@pytest.mark.filterwarnings("ignore:Sending large graph", "ignore::PendingDeprecationWarning")
def test_a_lazy_array(town_file, run, client):
    array = client.persist(rioxarray.open_rasterio(town_file, chunks=100, lock=False))
    result = client.compute(rs_bnglgan.translate_array(array, model=MODEL)).result()
    assert largest_difference(result.to_numpy(), run(town_file, model=MODEL)[0]) <= 1


def test_a_worker_killed_part_way(town, tmp_path, run, client, on_cluster):
    source = write(tmp_path / "map.tif", np.tile(town, 3))
    living = list(client.run(os.getpid).values())

    def kill_one(done, _):
        if done > 0.1 and len(living) == 2:
            os.kill(living.pop(), 9)

    pixels = run(source, chip=64, progress=kill_one, **on_cluster)[0]
    assert len(living) == 1 and largest_difference(pixels, run(source, model=MODEL)[0]) <= 1


def test_what_cannot_work_is_refused(town_file, tmp_path, monkeypatch, on_cluster):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    out = tmp_path / "a.tif"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(RsganError, match="No Dask scheduler answers"):
            rs_bnglgan.translate(town_file, out, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
    with pytest.raises(OptionError, match="takes an address"):
        rs_bnglgan.translate(town_file, out, scheduler="127.0.0.1:port")
    with pytest.raises(OptionError, match="one machine"):
        rs_bnglgan.translate(town_file, out, gradcam=tmp_path / "cam.tif", **on_cluster)
    monkeypatch.setattr(clusters, "__version__", "0.0")
    with pytest.raises(RsganError, match="A worker has rsgan"):
        rs_bnglgan.translate(town_file, out, **on_cluster)
    assert names_in(tmp_path) == ["map.tif"]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_repainted_map_is_the_same_in_blocks(town, tmp_path, run, on_cluster):
    model = replace(MODEL, card=MODEL.card.model_copy(update={"street_map": True}))
    source = write(tmp_path / "map.tif", np.tile(town[::-1, :64], 4) - 9)
    whole = run(source, model=model)[0]
    assert rs_bnglgan.info(tmp_path / "result.tif")["generated"]["repainted"] == "YES"
    lazy = rs_bnglgan.translate_array(
        rioxarray.open_rasterio(source, chunks=256), model=model, chip=256
    )
    assert largest_difference(lazy.compute(scheduler="threads").to_numpy(), whole) <= 1
    assert largest_difference(run(source, chip=256, **on_cluster | {"model": model})[0], whole) <= 1
