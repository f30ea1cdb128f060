import json

from helpers import names_in


def test_a_map_becomes_a_data_set_with_the_users_classes(qgis, folder):
    (classes := folder / "classes.toml").write_text('[classes]\nroads = ["street", "avenue"]')
    values = {"INPUT": folder / "map.tif", "CLASSES": classes, "OUTPUT": folder / "chips"}
    result = qgis.run("rsgan:dataset", **values, SIZE=64, VAL=0.34)
    assert "4 train and 2 val pictures" in result.stdout, result.stdout
    assert len(names_in(folder / "chips" / "val" / "labels")) == 2
    facts = json.loads((folder / "chips" / "dataset.json").read_text())
    assert [each["name"] for each in facts["classes"]] == ["other", "roads"]
