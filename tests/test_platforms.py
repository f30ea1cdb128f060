"""What differs on Windows. Most of it can be checked anywhere, and .ci/wine runs the rest."""

import os
import pickle
import re
import stat
import subprocess
import sys
import threading
import warnings
from pathlib import Path, PureWindowsPath

import pytest
from drawing import box, save
from helpers import ROOT, command, names_in, rsgan, write

import rs_bnglgan
from rs_bnglgan import files
from rs_bnglgan.errors import OutputError, RsganWarning
from rs_bnglgan.raster.folders import is_vector
from rs_bnglgan.raster.gdal import files_named_in
from rs_bnglgan.redaction import redact
from rs_bnglgan.training.folder import RunFolder

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def no_work(done, activity):
    assert activity != "Translating", "The work began."


def test_the_scratch_folder_has_the_permissions_of_any_other(tmp_path, monkeypatch):
    """Windows makes a folder of mode 700 private, and a file that leaves it stays so."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    files.write_whole(tmp_path / "a.txt", b"")
    assert set(modes) == {0o777}


def test_a_folder_that_cannot_be_written_is_tried_once(tmp_path, monkeypatch):
    tried = []

    def refuse(path, _):
        tried.append(Path(path))
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(OutputError, match=r"Cannot write in .*: Access is denied"):
        files.write_whole(tmp_path / "a.txt", b"")
    assert [path.suffix for path in tried].count(".partial") == 1


@on_windows
def test_an_open_output_is_named_before_the_work(town_file, tmp_path):
    out = tmp_path / "sat.tif"
    out.write_bytes(b"old")
    with out.open("rb"), pytest.raises(OutputError, match=r"sat\.tif is open in another program"):
        rs_bnglgan.translate(town_file, out, overwrite=True, progress=no_work)
    out.chmod(stat.S_IREAD)
    if not os.access(out, os.W_OK):
        with pytest.raises(OutputError, match=r"sat\.tif is read-only"):
            rs_bnglgan.translate(town_file, out, overwrite=True, progress=no_work)
    assert out.read_bytes() == b"old" and names_in(tmp_path) == ["map.tif", "sat.tif"]


@on_windows
def test_an_open_index_is_named_before_any_scene(town_file, tmp_path):
    report = rs_bnglgan.translate_scenes([town_file], tmp_path / "out")
    report.scenes[0].output.unlink()
    with report.index.open("rb"), pytest.raises(OutputError, match=r"index\.gpkg is open in"):
        rs_bnglgan.translate_scenes([town_file], tmp_path / "out")
    assert not report.scenes[0].output.exists()


@on_windows
def test_a_file_that_is_held_for_a_moment_is_replaced(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"old")
    threading.Timer(0.1, path.open("rb").close).start()
    files.write_whole(path, b"new")
    assert path.read_bytes() == b"new"


@on_windows
def test_an_open_log_stops_only_a_run_that_would_delete_it(tmp_path):
    folder = RunFolder(tmp_path)
    for path in (folder.checkpoint, folder.losses):
        path.touch()
    with folder.losses.open("rb"):
        folder.check(resume=True, overwrite=False)
        with pytest.raises(OutputError, match=r"losses\.csv is open in"):
            folder.check(resume=False, overwrite=True)
        with pytest.warns(RsganWarning, match=r"losses\.csv is open in"):
            folder.clear_earlier_run()


def test_training_goes_on_past_an_open_log(pairs, tiny_config, tmp_path, monkeypatch):
    """It stops before the export, which takes far longer than a step."""
    from rs_bnglgan.training import run

    replace = Path.replace

    def replace_unless_open(path, target):
        if target.name == "losses.csv":
            error = PermissionError(13, "Access is denied")
            error.winerror = 5
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(run, "export_models", lambda *_: sys.exit())
    with warnings.catch_warnings(record=True, action="always") as heard, pytest.raises(SystemExit):
        rs_bnglgan.train(pairs, tmp_path, config=tiny_config, steps=1, device="cpu")
    assert any("losses.csv is open in" in str(each.message) for each in heard)
    assert {"checkpoint.pt", "losses.png", "previews", "tensorboard"} <= set(names_in(tmp_path))


def test_a_geopackage_opens_on_a_network_share(tmp_path, monkeypatch):
    path = save(tmp_path / "100% #1.gpkg", (box(0, 0, 9, 9), {"building": "yes"}))
    assert is_vector(path)
    asked = []
    monkeypatch.setattr(Path, "as_uri", lambda _: "file://server/share/a%20b.gpkg")
    monkeypatch.setattr(files.sqlite3, "connect", lambda address, uri: asked.append(address))
    files.read_sqlite(path)
    assert asked == ["file:////server/share/a%20b.gpkg?mode=ro&immutable=1"]


def test_a_path_reaches_a_worker_on_another_system():
    import rs_bnglgan.translation.cluster  # noqa: F401

    sent = pickle.dumps(Path("maps", "a.tif"))
    assert type(Path()).__name__.encode() not in sent and b"maps/a.tif" in sent
    assert pickle.loads(sent) == Path("maps", "a.tif")


def test_a_file_within_a_gdal_name_keeps_its_drive(town_file, monkeypatch):
    asked = []
    monkeypatch.setattr("rs_bnglgan.raster.gdal.is_file", asked.append)
    files_named_in([r"GTIFF_DIR:1:D:\maps\a.tif", 'NETCDF:"E:/b.nc":t', "GPKG:/c.gpkg:x"])
    assert {r"D:\maps\a.tif", "E:/b.nc", "/c.gpkg"} <= set(asked)


def test_a_url_that_became_a_windows_path_keeps_no_secret():
    path = PureWindowsPath("https://me:HUSH@host:8443/a.tif?sig=HUSH")
    assert redact(f"Cannot open {path}.") == r"Cannot open https:\host:8443\a.tif."
    assert redact(r"C:\Users\ann@work\a.tif") == r"C:\Users\ann@work\a.tif"


def test_arguments_arrive_as_they_were_typed(town, tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setenv("HUSH", "other")
    for name in ("a[1] $HUSH %HUSH%.tif", "a1 other other.tif"):
        write(tmp_path / name, town[:, : 10 + len(name)])
    folder = "~" if sys.platform == "win32" else tmp_path
    assert "height: 31" in rsgan("info", f"{folder}/a[1] $HUSH %HUSH%.tif").stdout


def test_render_expands_a_glob_that_the_shell_left(tmp_path):
    for number in range(2):
        save(tmp_path / f"{number}.gpkg", (box(0, 0, 9, 9 + number), {"building": "yes"}))
    result = rsgan("render", tmp_path / "*.gpkg", "--out", tmp_path / "map.tif", "--json")
    assert '"building": 2' in result.stdout, result.stderr


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_a_pipe_takes_any_name(tmp_path, monkeypatch, encoding):
    monkeypatch.delenv("PYTHONUTF8", raising=False)
    if encoding:
        monkeypatch.setenv("PYTHONIOENCODING", encoding)
    result = subprocess.run(command("example", tmp_path / "東京"), capture_output=True)
    assert result.returncode == 0
    assert (rb"\u6771\u4eac" if encoding else "東京".encode()) in result.stdout


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/tutorials/*.md")], ids=lambda page: page.stem
)
def test_the_first_commands_suit_sh_powershell_and_cmd(page):
    """Outside double quotes, each of these characters means something else to one of the three."""
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for line in "".join(blocks).splitlines():
        assert not re.search(r"[$%`]", line), line
        assert not re.search(r"""[#'\\,;&|(){}\[\]*~^@<]""", re.sub(r'"[^"]*"', "", line)), line
        assert not re.match(r"(source|export|rm|cp|mv|ls|cat|\w+=\S*) |mkdir -", line), line
