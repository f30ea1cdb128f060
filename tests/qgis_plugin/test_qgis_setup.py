"""The plugin's zip, and how it sets up an rsgan of its own."""

import ast
import configparser
import hashlib
import io
import json
import os
import platform
import shutil
import sys
import threading
import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import ROOT, read, rsgan
from qgis_runner import PROGRAM, Qgis

import rs_bnglgan

VERSION = rs_bnglgan.__version__


def test_the_zip_is_a_whole_plugin_that_tells_no_path(tmp_path):
    out = tmp_path / "plugin.zip"
    assert rsgan("qgis", "--out", out, "--small").returncode == 0
    assert out.stat().st_size < 25_000_000  # The plugin repository's limit.
    with zipfile.ZipFile(out) as archive:
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("rsgan/metadata.txt").decode())
        assert metadata["general"]["version"] == VERSION
        assert {"name", "description", "about", "author"} <= metadata["general"].keys()
        assert archive.read("rsgan/LICENSE").decode() == (ROOT / "LICENSE").read_text("utf-8")
        assert {"rsgan/__init__.py", "rsgan/icon.svg"} <= set(archive.namelist())
        recorded = json.loads(archive.read("rsgan/recorded.json"))
        assert (recorded["program"], recorded["starters"]) == (None, ["osm2sat"])
        for name in filter(lambda name: name.endswith(".py"), archive.namelist()):
            ast.parse(archive.read(name), name, feature_version=(3, 9))
        wheel = archive.read(f"rsgan/rs_bnglgan-{VERSION}-py3-none-any.whl")

    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    built = set()
    for package in setup["packages"]:
        folder = ROOT / setup["package-dir"].get(package, package.replace(".", "/"))
        code = [] if folder.name == "examples" else ["*.py"]
        for pattern in [*code, *setup["package-data"].get(package, [])]:
            built |= {f"{package.replace('.', '/')}/{path.name}" for path in folder.glob(pattern)}
    left_out = built - set(zipfile.ZipFile(io.BytesIO(wheel)).namelist())
    assert left_out == {"rs_bnglgan/models/map2sat.rsgan", "rs_bnglgan/models/sat2map.rsgan"}
    again = rsgan("qgis", "--out", out, "--small")
    assert again.returncode == 1 and "--overwrite" in again.stderr


@pytest.fixture
def publish_uv(tmp_path):
    """Serves a wheel that holds a program as uv, and gives the address that lists it."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}"

        def publish(name, program, digest=None):
            with zipfile.ZipFile(wheel := tmp_path / f"{name}.whl", "w") as archive:
                archive.writestr("uv-1.data/scripts/uv", program)
            digest = digest or hashlib.sha256(wheel.read_bytes()).hexdigest()
            own = f"uv-1-py3-none-manylinux_2_17_{platform.machine()}.whl"
            urls = [
                {"filename": "uv-1-py3-none-win_amd64.whl"},
                {"filename": own, "url": wheel.name, "digests": {"sha256": digest}},
            ]
            (tmp_path / name).write_text(json.dumps({"urls": urls}))
            return f"{root}/{name}"

        yield publish
        server.shutdown()


def first_steps(home, addresses, **variables):
    if PROGRAM is None or sys.platform != "linux":
        pytest.skip("needs QGIS on Linux")
    (home / "addresses.json").write_text(json.dumps(addresses))
    return Qgis(home, "--no-record", "--small").session("first_steps", home, **variables)


def test_a_setup_that_fails_says_why_and_is_not_used(publish_uv, tmp_path):
    failing = publish_uv(
        "failing", "#!/bin/sh\necho 'No route to https://me:HUSH@host' >&2; exit 2"
    )
    addresses = [f"{failing}.gone", publish_uv("damaged", "", "0" * 64), failing]
    before, gone, damaged, failed, after = first_steps(tmp_path, addresses)
    assert 'not set up yet. Run "Set up rsgan"' in before["log"] and before == after
    assert "Cannot download" in gone["log"] and "arrived damaged" in damaged["log"]
    assert "failed.\nNo route to https://host" in failed["log"] and "HUSH" not in failed["log"]


@pytest.mark.skipif(
    not (os.environ.get("RSGAN_DOWNLOADS") and shutil.which("uv")),
    reason="needs RSGAN_DOWNLOADS=1 and uv",
)
def test_an_analyst_with_no_terminal_gets_a_picture(publish_uv, tmp_path):
    network = ("SSL_", "UV_INDEX", "UV_DEFAULT_INDEX", "HTTP", "NO_PROXY")
    variables = {name: value for name, value in os.environ.items() if name.startswith(network)}
    variables |= {"UV_PYTHON_DOWNLOADS": "never", "UV_PYTHON_SEARCH_PATH": f"{sys.base_prefix}/bin"}
    address = publish_uv("real", Path(shutil.which("uv")).read_bytes())
    _, *steps, explained = first_steps(tmp_path, [address], **variables)
    assert all(step["succeeded"] for step in steps), steps
    assert read(tmp_path / "sat.tif")[0].std() > 5
    assert 'Run "Set up rsgan" again, and tick its train part' in explained["log"]
