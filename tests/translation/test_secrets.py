"""No password or token is shown or stored."""

import subprocess
import sys
from urllib.parse import quote

import pytest
from helpers import names_in, placed, rsgan, texture, write

import rs_bnglgan
from rs_bnglgan.raster.folders import find_scenes
from rs_bnglgan.redaction import redact

# In a process of its own, because GDAL may hold the GIL while it waits for an answer.
SERVER = """
import pathlib, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        path = pathlib.Path(sys.argv[1], self.path.partition("?")[0].lstrip("/"))
        if not (path.is_file() and (self.path.endswith("/SECRET.SECRET") or "?any" in self.path)):
            return self.send_error(403)
        whole = path.read_bytes()
        first, last = self.headers.get("Range", f"bytes=0-{len(whole)}")[6:].split("-")
        part = whole[int(first) : int(last) + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        last = int(first) + len(part) - 1
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part * (self.command == "GET"))
    do_HEAD = do_GET
server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def signed(tmp_path):
    """Gives the URL of a file in ``tmp_path``."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER, tmp_path], **streams) as server:
        port = int(server.stdout.readline())
        yield lambda name: f"http://me:SECRET@127.0.0.1:{port}/{name}?sig=SECRET/SECRET.SECRET"
        server.kill()


def stored_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return b"".join(bytes(path.relative_to(folder)) + path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cannot open https://me:pw@h/a.tif?t=1&u=2: no.", "Cannot open https://h/a.tif: no."),
        ("'/vsizip/vsicurl/ftp://me:p@w@h/a.zip'", "'/vsizip/vsicurl/ftp://h/a.zip'"),
        ("s3://key:se/cr+et@bucket/a.tif", "s3://bucket/a.tif"),
        ("https:/me:pw@h/a.rsgan?token.", "https:/h/a.rsgan."),
        ("/vsicurl?cookie=c&url=http%3A%2F%2Fme%3Apw%40h%2Fa%3Ft%3D1", "/vsicurl/http://h/a"),
        ("a.tif?sig=abc, band 1: a.tif%3Fsig%3Dabc: bad", "a.tif, band 1: a.tif: bad"),
        ("http://h/a?sig=ab/cd (cd: bad)", "http://h/a (***: bad)"),
        ("PG:dbname=maps password='a b' table=t", "PG:dbname=maps password=*** table=t"),
        ("georaster:me/pw@db,t", "georaster:db,t"),
        ("http://h:80/1@2x.png, C:/me@work/a.tif, a?.tif, a.t?f, tcp://10.0.0.1:8786", None),
    ],
)
def test_only_the_secret_goes(text, shown):
    assert redact(text) == (shown or text) == redact(redact(text))


def test_a_connection_string_does_not_name_an_output_after_its_password():
    (found,) = find_scenes(["PG:dbname=maps password=SECRET"])
    assert "SECRET" not in str(found.relative)


def test_a_server_that_ignores_the_query_gives_no_sidecars(signed, town_file, run):
    url = signed("map.tif").partition("?")[0] + "?any"
    pixels, mask = run(f"/vsicurl?url={quote(url, safe='')}&max_retry=1")
    assert mask.all() and (pixels == run(town_file)[0]).all()


def test_scenes_that_open_fail_or_are_cut_short(signed, town_file, tmp_path):
    (tmp_path / "cut.tif").write_bytes(town_file.read_bytes()[:50_000])
    (tmp_path / "text.tif").write_text("words")
    urls = [signed(name) for name in ("map.tif", "cut.tif", "text.tif", "absent.tif")]
    urls += [f"/vsicurl?url={quote(url, safe='')}" for url in urls]
    result = rsgan("translate", *urls, "--out", f"{tmp_path}/sat/", "--json", "--verbose")
    assert '"done": 2' in result.stdout and '"failed": 6' in result.stdout, result.stderr
    assert "SECRET" not in result.stdout + result.stderr
    assert b"SECRET" not in stored_in(tmp_path / "sat")


@pytest.mark.parametrize(
    "words",
    [
        "info URL --verbose",
        "info map.tif URL",
        "translate map.tif --out sat.tif --model URL",
        "translate map.tif --out sat.tif --aoi URL --verbose",
        "render URL --out drawn.tif --verbose",
    ],
)
def test_a_mistake_is_told_without_the_secret(signed, town_file, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    result = rsgan(*words.replace("URL", signed("absent")).split())
    assert result.returncode and "absent" in result.stderr and "SECRET" not in result.stderr
    assert names_in(tmp_path) == ["map.tif"]


def test_training_and_scoring_from_urls(signed, tiny_config, tmp_path):
    for seed, name in enumerate(("a.tif", "b.tif")):
        write(tmp_path / name, texture(seed, 1, 192, 192).astype("float32"), **placed(0, 0))
    pair, run = {"source": signed("a.tif"), "target": signed("b.tif")}, tmp_path / "run"
    options = {"out": run, "config": tiny_config, "steps": 1, "device": "cpu", **pair}
    plan = rs_bnglgan.train(dry_run=True, **options)
    model = rs_bnglgan.train(**options)
    scores = rs_bnglgan.evaluate(model, metrics="error", out=run / "scores", **pair)
    assert "--source a.tif --target b.tif" in model.card.training.command
    assert "SECRET" not in f"{plan}{model.card}{scores}" and b"SECRET" not in stored_in(run)
