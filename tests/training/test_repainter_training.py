import numpy as np
import torch
from matplotlib.path import Path

from rs_bnglgan.cartography.map_classes import COVERS, HALO, PLANES, ROADS, hints
from rs_bnglgan.networks.reader import KindReader, as_blocks
from rs_bnglgan.training.repainter import sheets
from rs_bnglgan.training.repainter.fit import fit


class Squares:
    """Stands in for the fonts and symbols."""

    icons = marks = (Path.unit_rectangle(),)

    def words(self, dice, script, count):
        return [[(Path.unit_rectangle(), 1.2)] * 4] * count


def test_the_reader_gives_the_middle_of_the_picture():
    told = torch.from_numpy(hints(1, own_style=False))[None]
    blocks = as_blocks(torch.zeros(1, 3, 16 + 2 * HALO, 48 + 2 * HALO), told)
    classes, planes = KindReader().eval()(blocks)
    assert classes.shape == (1, len(COVERS) + len(ROADS), 5, 13)
    assert planes.shape == (1, 16 * len(PLANES), 4, 12)


def test_a_sheet_is_labelled_where_it_is_drawn_and_trains():
    sheet = sheets.draw_sheet(107, Squares())
    assert np.array_equal(sheet.pixels, sheets.draw_sheet(107, Squares()).pixels)
    picture, planes = sheet.pixels[..., sheets.PICTURE], sheet.pixels[..., sheets.PLANE_COVER]
    for name, colour in (("water", (170, 211, 223)), ("building", (217, 208, 201))):
        labelled = planes[..., PLANES.index(name)] == 255
        assert np.abs(np.median(picture[labelled], axis=0) - colour).max() <= 6, name

    reader, reports = KindReader(), []
    fit(reader, lambda: iter([sheet]), 0.01, 1e-3, reports.append)
    assert reports and all(weight.isfinite().all() for weight in reader.parameters())
    assert all(weight.grad.any() for weight in reader.parameters())
