"""Times the QGIS provider against the command that it runs. Run it on an idle Debian machine.

python benchmarks/qgis_provider.py
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from scenes import make_scene
from speed import RSGAN, SIDE, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qgis", default="/usr/bin/qgis_process.bin", help="QGIS's program")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profiles", "default")
        profile.mkdir(parents=True)
        environment = [f"QGIS_CUSTOM_CONFIG_PATH={folder}", "QT_QPA_PLATFORM=offscreen"]
        qgis = ["env", *environment, "PATH=/usr/bin:/bin", arguments.qgis]
        for step in (
            [*RSGAN, "qgis", "--install", "--profile", str(profile)],
            [*qgis, "plugins", "enable", "rsgan"],
        ):
            subprocess.run(step, check=True, capture_output=True)

        print("| Run | Seconds | Mpx/s | Peak MB |\n|---|---|---|---|")
        start = measure(
            "`qgis_process` starting", [*qgis, "help", "rsgan:translate"], 0, arguments.repeats
        )
        source, out, added = Path(folder, "map.tif"), Path(folder, "out.tif"), []
        command = [*RSGAN, "translate", str(source), "-o", str(out), "--overwrite", "-q"]
        command += ["--device", "cpu"]
        provider = [*qgis, "run", "rsgan:translate", "--", f"INPUT={source}", f"OUTPUT={out}"]
        provider += ["OVERWRITE=1", "DEVICE=cpu"]
        for label, side in (("One 600 px tile", 600), ("50 Mpx", SIDE)):
            make_scene(source, side, side)
            direct = measure(f"{label}, `rsgan`", command, side**2, arguments.repeats)
            through = measure(f"{label}, `qgis_process`", provider, side**2, arguments.repeats)
            added.append(f"{through - start - direct:+.2f} s ({label})")
    print(f"\nBeyond QGIS's start, the provider adds {' and '.join(added)}.")


if __name__ == "__main__":
    main()
