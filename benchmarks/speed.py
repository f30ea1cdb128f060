"""Times every feature on a small and a large input, beside the peers. Run it on an idle machine.

    python benchmarks/speed.py [--model NAME] [--only translate,pix2pix] [--side PX] [--huge]

It exits with 1 if a target is missed.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from features import Features, Unavailable
from scenes import make_scene
from timing import RSGAN, Cost, timed

from rs_bnglgan.models import DEFAULT_MODEL
from rs_bnglgan.parallel import usable_cores

SMALL, LARGE = 600, 7072
ROWS = {
    "translate": "`translate`",
    "pix2pix": "Peer: pix2pix in a torch tile loop",
    "geoai": "Peer: pix2pix in geoai's `predict_geotiff`",
    "float32": "`--precision float32`",
    "torch": "`--device torch-cpu`",
    "cog": "`--cog`",
    "strips": "An input in one-row strips",
    "masked": "A mask edge in every chip",
    "finer": "Resampled from 0.3 m pixels",
    "coarser": "Resampled from 1.8 m pixels, a quarter as many",
    "street_map": "Another street map style",
    "vectors": "Vectors",
    "render": "`render`",
    "folder_of_scenes": "A folder of scenes (4; 144)",
    "mosaic": "`--mosaic` of four sheets",
    "area": "An area of a sixteenth",
    "python": "Python",
    "xarray": "A lazy xarray, written by rioxarray",
    "xarray_streamed": "The same, written block by block",
    "dask": "Two Dask workers (the client's memory)",
    "qgis": "`qgis_process`",
    "gradcam": "`explain`",
    "samples": "`--samples 8`",
    "train": "`train` (3 steps; 36)",
    "evaluate": "`evaluate --metrics fid,ssim` (4 tiles; 144)",
}
BARE, SCALING = "bare", "scaling"

# What is compared, the two rows whose large times give the ratio, and the least or the most.
RATIOS = (
    ("As fast as pix2pix's tile loop, times", "pix2pix", "translate", 10, math.inf),
    ("As fast as geoai, times", "geoai", "translate", 4, math.inf),
    ("As fast as pix2pix's network alone, times", BARE, "translate", 4, math.inf),
    ("Python over the CLI", "python", "translate", 0, 1.25),
    ("xarray over the CLI", "xarray", "translate", 0, 1.25),
    ("xarray, block by block, over the CLI", "xarray_streamed", "translate", 0, 1.25),
    ("QGIS over the CLI", "qgis", "translate", 0, 1.25),
    ("Another street map style over the model's own", "street_map", "translate", 0, 1.5),
    ("A folder over one file", "folder_of_scenes", "translate", 0, 2),
    ("Grad-CAM over translating in torch", "gradcam", "torch", 0, 5),
    ("8 samples over one", "samples", "translate", 0, 6),
    ("Ten times the pixels over one", SCALING, "translate", 0, 11),
)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def time_features(
    names: list[str], folder: Path, side: int, repeats: int, model: str
) -> dict[str, tuple[Cost, Cost]]:
    sizes = [
        Features(each, Path(tempfile.mkdtemp(dir=folder)), repeats, model) for each in (SMALL, side)
    ]
    table("Run", "600 px, seconds", "Peak MB", f"{side**2 / 1e6:.0f} Mpx, seconds", "Peak MB")
    costs = {}
    for name in names:
        try:
            small, large = costs[name] = getattr(sizes[0], name)(), getattr(sizes[1], name)()
        except Unavailable as reason:
            row(ROWS[name], reason, "", "", "")
            continue
        memory = [f"{cost.megabytes:.0f}" for cost in (small, large)]
        row(ROWS[name], f"{small.seconds:.2f}", memory[0], f"{large.seconds:.1f}", memory[1])
    print(*(f"\n{note}" for note in sizes[1].notes))
    return costs


def time_sizes(folder: Path, side: int, model: str, *, huge: bool) -> float:
    """Returns the seconds for ten times the large input."""
    cases = [(f"{side**2 / 1e5:.0f} Mpx", (round(side * math.sqrt(10)),) * 2, True)]
    if huge:
        cases += [("1 gigapixel", (31_623, 31_623), True)]
        cases += [("100,000 x 3,000 px in one-row strips", (3000, 100_000), False)]
    table("`translate`", "Seconds", "Mpx/s", "Peak MB")
    times = []
    for label, (height, width), tiled in cases:
        source = make_scene(folder / "map.tif", height, width, tiled=tiled)
        cost = timed(
            [
                *RSGAN,
                "translate",
                source,
                "-o",
                folder / "out.tif",
                "--model",
                model,
                "--overwrite",
                "-q",
            ]
        )
        rate = height * width / cost.seconds / 1e6
        row(label, f"{cost.seconds:.1f}", f"{rate:.1f}", f"{cost.megabytes:.0f}")
        times.append(cost.seconds)
    return times[0]


def targets(
    large: Mapping[str, float], tile: float | None
) -> Iterator[tuple[str, float, float, float]]:
    """Each target that was measured: its name, its figure, and the least and the most allowed."""
    for label, over, under, least, most in RATIOS:
        if over in large and under in large:
            yield label, large[over] / large[under], least, most
    if tile is not None:
        yield "One 600 px tile, seconds", tile, 0, 1
    yield "`rsgan --help`, seconds", timed([*RSGAN, "--help"], 5).seconds, 0, 0.3


def main() -> None:
    known = [*ROWS, BARE, SCALING]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a starter")
    parser.add_argument("--only", default=",".join(known), help=f"any of {', '.join(known)}")
    parser.add_argument("--side", type=int, default=LARGE, help="of the large input (50 Mpx)")
    parser.add_argument("--repeats", type=int, default=3, help="of each run under 20 s")
    parser.add_argument("--huge", action="store_true", help="also run a gigapixel and wide strips")
    arguments = parser.parse_args()
    if unknown := set(chosen := arguments.only.split(",")) - set(known):
        parser.error(f"--only does not know {', '.join(sorted(unknown))}")

    print(f"{usable_cores()} cores")
    with tempfile.TemporaryDirectory() as folder:
        names = [name for name in ROWS if name in chosen]
        costs = time_features(
            names, Path(folder), arguments.side, arguments.repeats, arguments.model
        )
        large = {name: cost.seconds for name, (_, cost) in costs.items()}
        if SCALING in chosen or arguments.huge:
            large[SCALING] = time_sizes(
                Path(folder), arguments.side, arguments.model, huge=arguments.huge
            )
    if BARE in chosen:
        from pix2pix import bare_rate

        large[BARE] = arguments.side**2 / (rate := bare_rate(usable_cores()))
        print(f"\npix2pix's network alone, in ONNX Runtime at 512 px: {rate / 1e6:.2f} Mpx/s")

    table("Measure", "Measured", "Target", "Met")
    tile, missed = costs["translate"][0].seconds if "translate" in costs else None, False
    for label, figure, least, most in targets(large, tile):
        met = least <= figure <= most
        wanted = f"at least {least}" if least else f"at most {most}"
        row(label, f"{figure:.3g}", wanted, "yes" if met else "no")
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
