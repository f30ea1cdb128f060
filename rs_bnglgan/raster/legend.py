"""The names of a raster's classes, as GDAL keeps them: in an ``.aux.xml`` file beside it."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, parse

# Each column's name, and GDAL's numbers for its type and its use.
_COLUMNS = ("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)


def write_legend(
    raster: Path, names: Mapping[int, str], palette: Mapping[int, tuple[int, int, int]]
) -> None:
    """QGIS reads the attribute table from 3.30 on, and before that the other two lists.

    A TIFF's own colour table always has 256 entries, which would all be in the legend.
    """
    sidecar = Path(f"{raster}.aux.xml")  # It may hold the georeferencing already.
    dataset = parse(sidecar).getroot() if sidecar.exists() else Element("PAMDataset")
    if (band := dataset.find("PAMRasterBand")) is None:
        band = SubElement(dataset, "PAMRasterBand", band="1")
    categories, colours = SubElement(band, "CategoryNames"), SubElement(band, "ColorTable")
    for number in range(max(names) + 1):
        SubElement(categories, "Category").text = names.get(number)
        channels = (*palette[number], 255) if number in names else (0, 0, 0, 0)
        SubElement(colours, "Entry", {f"c{n}": str(each) for n, each in enumerate(channels, 1)})
    table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, column in enumerate(_COLUMNS):
        definition = SubElement(table, "FieldDefn", index=str(index))
        for key, value in zip(("Name", "Type", "Usage"), column, strict=True):
            SubElement(definition, key).text = str(value)
    for index, (number, name) in enumerate(names.items()):
        row = SubElement(table, "Row", index=str(index))
        for value in number, name, *palette[number]:
            SubElement(row, "F").text = str(value)
    ElementTree(dataset).write(sidecar, "utf-8")
