"""Translates a folder of maps. Run it again, and it skips what is finished.

python examples/translate_folder.py maps/ sat/
"""

import sys

import rs_bnglgan

maps, out = sys.argv[1:]
report = rs_bnglgan.translate_scenes(maps, out, seed=7)

print(", ".join(f"{count} {status}" for status, count in report.counts.items()))
print(f"Open {report.index} in a GIS to see where each scene lies.")
for scene in report.failed:
    print(f"{scene.source} failed: {scene.message}")
sys.exit(1 if report.failed else 0)
