"""What the plugin owes the command and the user: every option, no secret, a clean environment."""

import json
import os
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import typer
from helpers import largest_difference, read
from rasterio.drivers import raster_driver_extensions
from rs_bnglgan.cli.main import app
from rs_bnglgan.qgis_plugin.environment import clean_environment

# These are for a terminal, or are made from the fields for an extent and for polygons.
NOT_FIELDS = {"--json", "--quiet", "--verbose"}
NOT_FIELDS |= {"--aoi", "--aoi-layer", "--bounds", "--bounds-crs", "--region-layer"}


def test_the_dialogs_hold_every_option_of_their_commands(qgis, tmp_path):
    algorithms, formats = qgis.session("description", tmp_path)
    offered = defaultdict(set)
    for command, *options in algorithms.values():
        offered[command].update(options)
    offered["explain"].add("--format")  # Its dialog writes one file, and not a folder.
    commands = typer.main.get_command(app).commands
    for command in filter(None, offered):
        flags = {each.opts[0] for each in commands[command].params if each.opts[0].startswith("-")}
        assert offered[command] == flags - NOT_FIELDS, command
    assert all(raster_driver_extensions()[extension] == driver for driver, extension in formats[2:])
    assert formats[:2] == [["GTiff", "tif"], ["GTiff", "tiff"]]


@pytest.fixture
def server(folder):
    """Serves map.tif to those who bring a key, as a web server or as a bucket would."""
    whole = (folder / "map.tif").read_bytes()

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            signed = "Credential=HUSH" in self.headers.get("Authorization", "")
            if self.path not in ("/map.tif?sig=HUSH/HUSH", signed and "/maps/map.tif"):
                return self.send_error(404)
            first, last = self.headers.get("Range", f"bytes=0-{len(whole)}")[6:].split("-")
            part = whole[int(first) : int(last) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            last = int(first) + len(part) - 1
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{serving.server_port}"
        serving.shutdown()


def test_a_layers_keys_open_it_and_reach_no_log_or_tag(qgis, folder, server, run):
    keys = "|credential:AWS_ACCESS_KEY_ID=HUSH|credential:AWS_SECRET_ACCESS_KEY=HUSH/HUSH"
    sources = {
        "web": f"/vsicurl/http://{server}/map.tif?sig=HUSH/HUSH",
        "bucket": f"/vsis3/maps/map.tif{keys}",
        "missing": f"/vsis3/maps/gone.tif{keys}",
    }
    (folder / "sources.json").write_text(json.dumps(sources))
    # With or without keys, GDAL then asks this server and no other.
    variables = {
        "AWS_S3_ENDPOINT": server,
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CPL_AWS_EC2_API_ROOT_URL": f"http://{server}",
    }
    reports = qgis.session("protected_layers", folder, **variables)
    assert "HUSH" not in json.dumps(reports)
    assert "/vsis3/maps/gone.tif" in reports.pop("missing")["log"]
    expected = run(folder / "map.tif")[0]
    for report in reports.values():
        assert report["succeeded"], report["log"]
        assert b"HUSH" not in Path(report["output"]).read_bytes()
        assert largest_difference(read(report["output"])[0], expected) == 0


def test_the_child_gets_no_path_into_qgis(tmp_path):
    root, system, own = (tmp_path / name for name in ("QGIS 3.44", "Windows", "tools"))
    kept = {"AWS_PROFILE": "maps", "HTTPS_PROXY": "http://proxy:80", "SYSTEMROOT": str(system)}
    inherited = kept | {
        "PATH": os.pathsep.join(map(str, [root / "bin", own, root / "apps/qt5/bin"])),
        "CURL_CA_BUNDLE": str(root / "bin/curl-ca-bundle.crt"),
        "LD_LIBRARY_PATH": str(root / "lib"),
        "PYTHONHOME": "/usr",
        "PROJ_DATA": "/usr/share/proj",
    }
    clean = clean_environment(inherited, ["", str(root), "/usr"], str(tmp_path / "env/rsgan"))
    path = list(map(Path, clean.pop("PATH").split(os.pathsep)))
    assert clean == kept
    windows = [tmp_path / "env", system / "System32", system, system / "System32/Wbem"]
    assert path == (windows if sys.platform == "win32" else [own])
