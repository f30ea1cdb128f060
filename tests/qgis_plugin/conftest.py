import json

import pytest
from helpers import write
from qgis_runner import BOXES, PROGRAM, Qgis


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    if PROGRAM is None:
        pytest.skip("needs QGIS")
    return Qgis(tmp_path_factory.mktemp("qgis"))


@pytest.fixture
def folder(tmp_path, town):
    folder = tmp_path / "Zürich & 東京 maps"
    folder.mkdir()
    write(folder / "map.tif", town)
    (folder / "boxes.json").write_text(json.dumps(BOXES))
    return folder
