"""Runs the provider in a real qgis_process, in a profile of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, UTM

# Debian's qgis_process is a wrapper that fails on a flag of its own.
PROGRAM = (
    os.environ.get("QGIS_PROCESS")
    or shutil.which("qgis_process.bin")
    or shutil.which("qgis_process")
)

LEFT, TOP = UTM["transform"].c, UTM["transform"].f
# In pixels: columns 20 to 60 by rows 30 to 80, and columns 120 to 160 by rows 100 to 140.
BOXES = [(LEFT + 18, TOP - 72, LEFT + 54, TOP - 27), (LEFT + 108, TOP - 126, LEFT + 144, TOP - 90)]

# Nothing is fetched: no news, no version check, no plugin list, no fonts.
_SETTINGS = r"""
[PythonPlugins]
processing=true
rsgan=true

[qgis]
checkVersion=false

[fonts]
downloadMissingFonts=false

[plugin-manager]
automatically-check-for-updates=false

[core]
httpsfeedqgisorg\disabled=true
NewsFeed\httpsfeedqgisorg\disabled=true
"""

# The command of this checkout, whichever is installed.
_LAUNCHER = f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(ROOT)!r})
import rs_bnglgan.__main__
"""


class Qgis:
    def __init__(self, home, *options):
        self.profile = home / "profiles" / "default"
        (self.profile / "QGIS").mkdir(parents=True)
        for version in (3, 4):
            (self.profile / "QGIS" / f"QGIS{version}.ini").write_text(_SETTINGS)
        self.program = home / "rsgan"
        self.program.write_text(_LAUNCHER)
        self.program.chmod(0o755)
        install = [self.program, "qgis", "--install", "--profile", self.profile, *options]
        subprocess.run(install, check=True, capture_output=True)

        # QGIS's own Python and PROJ, as its launchers set them, and a package that spoils rsgan.
        (home / "poison").mkdir()
        (home / "poison" / "typer.py").write_text("raise SystemExit('poisoned')")
        prefix = Path(PROGRAM).parents[1]
        self.environment = {
            "GDAL_DATA": f"{prefix}/share/gdal",
            "GDAL_DRIVER_PATH": f"{prefix}/lib/gdalplugins",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "PROJ_DATA": f"{prefix}/share/proj",
            "PROJ_LIB": f"{prefix}/share/proj",
            "PYTHONHOME": str(prefix),
            "PYTHONPATH": f"{home}/poison:{prefix}/share/qgis/python",
            "QGIS_CUSTOM_CONFIG_PATH": str(home),
            "QGIS_PREFIX_PATH": str(prefix),
            "QT_QPA_PLATFORM": "offscreen",
            "TMPDIR": str(home),
        }

    def run(self, algorithm, variables=None, /, **parameters):
        """What the user sees, on both streams."""
        command = [PROGRAM, "run", algorithm, "--", *(f"{k}={v}" for k, v in parameters.items())]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = self.environment | (variables or {})
        return subprocess.run(command, env=environment, encoding="utf-8", **streams)

    def session(self, scenario, folder, **variables):
        """Run a function of qgis_session.py inside QGIS, and return what it returns."""
        scripts = self.profile / "processing" / "scripts"
        scripts.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("qgis_session.py"), scripts)
        result = self.run("script:session", variables, SCENARIO=scenario, FOLDER=folder)
        assert (folder / "report.json").exists(), result.stdout
        return json.loads((folder / "report.json").read_text())
