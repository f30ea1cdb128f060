"""Times training: a step, the wait for data, start-up and memory. Run it on an idle machine.

python benchmarks/training.py MAPS [--device cpu]
"""

import argparse
import tempfile
from pathlib import Path

from scenes import make_scene
from timing import RSGAN, timed

from rs_bnglgan.training.checkpoint import load_checkpoint

HUGE_SIDE = 40_000  # As a pair, 9.6 GB.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", help="pix2pix's Maps pairs")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", default="0.3")
    arguments = parser.parse_args()
    print("| Preset | Pairs | Seconds a step | Waiting for data | Other seconds | Peak GB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small, huge = list[str](), list[str]()
        for role in ("source", "target"):
            scene = str(make_scene(Path(folder, f"{role}.tif"), 2000, 2000))
            Path(folder, f"{role}.vrt").write_text(repeated(scene, 2000, HUGE_SIDE))
            small += [f"--{role}", scene]
            huge += [f"--{role}", str(Path(folder, f"{role}.vrt"))]
        cases = {
            ("maps", "1,096 of Maps"): ["--data", arguments.maps],
            **{(preset, "1.6 gigapixels, streamed"): huge for preset in ("maps", "bands")},
            **{(preset, "4 Mpx"): small for preset in ("bands", "classes", "sar2optical", "paper")},
        }
        for (preset, label), pairs in cases.items():
            run = Path(folder, "run")
            options = ["--minutes", arguments.minutes, "--device", arguments.device, "--overwrite"]
            command = [*RSGAN, "train", "-q", *pairs, "--preset", preset, *options, "-o", str(run)]
            seconds, megabytes = timed(command)
            state = load_checkpoint(run / "checkpoint.pt").state
            print(
                f"| `{preset}` | {label} | {state.seconds / state.history[-1]['step']:.3f} | "
                f"{state.waited / state.seconds:.1%} | {seconds - state.seconds:.0f} | "
                f"{megabytes / 1000:.1f} |",
                flush=True,
            )


def repeated(path: str, side: int, size: int) -> str:
    """A VRT that repeats a three-band square."""
    window = f'xSize="{side}" ySize="{side}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f"<SimpleSource><SourceFilename>{path}</SourceFilename><SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {window}/><DstRect xOff="{x}" yOff="{y}" {window}/>'
            "</SimpleSource>"
            for x in range(0, size, side)
            for y in range(0, size, side)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    return f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}">{bands}</VRTDataset>'


if __name__ == "__main__":
    main()
