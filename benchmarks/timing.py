"""Times a whole command, and measures its peak memory. Linux only."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

RSGAN = [sys.executable, "-c", "from rs_bnglgan.cli.main import main; main()"]

# A child's peak memory starts at its parent's, so a small process in between measures it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def timed(command: Sequence[object], repeats: int = 1, enough: float = 20) -> Cost:
    """The median time and the peak memory. Repeating stops after ``enough`` seconds."""
    times, peak = list[float](), 0
    while len(times) < repeats and sum(times) < enough:
        printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
        seconds, kilobytes = printed.split()
        times.append(float(seconds))
        peak = max(peak, int(kilobytes))
    return Cost(statistics.median(times), peak * 1024 / 1e6)
