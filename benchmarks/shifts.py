"""How well a shift between sources and targets is found, on real pairs that are known to be sound.

python benchmarks/shifts.py --data maps/val --source-side right
python benchmarks/shifts.py --source radar --target optical
"""

import argparse
import time

from rs_bnglgan.pairs.bands import describe_sides
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.pair import TargetShift
from rs_bnglgan.pairs.reader import PairReader
from rs_bnglgan.pairs.shift import measure_shift
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.raster.gdal import gdal_session

SHIFTS = ((0, 0), (5, 0), (0, 5), (-3, -4), (12, -20))


def numbers(text: str) -> list[int]:
    return list(map(int, text.split(",")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "data", "source", "target", "source-side":
        parser.add_argument(f"--{name}")
    for name in "source-bands", "target-bands":
        parser.add_argument(f"--{name}", type=numbers)
    spec = PairSpec.of(**vars(parser.parse_args()))
    with gdal_session():
        matches = match_pairs(spec)
        sides = describe_sides(matches, spec)
        for down, across in SHIFTS:
            reader = PairReader(*sides).correcting(TargetShift(-down, -across))
            started = time.process_time()
            found = measure_shift(matches.pairs, reader)
            seconds = time.process_time() - started
            print(
                f"Moved by {down}, {across}: {found.finding}, {found.shift} ({seconds:.1f} CPU s)"
            )


if __name__ == "__main__":
    main()
