import numpy as np
import torch
from matplotlib.path import Path

from rs_bnglgan.inference import street_maps
from rs_bnglgan.networks import repainter
from rs_bnglgan.training.repainter import sheets
from rs_bnglgan.training.repainter.export import own_colours
from rs_bnglgan.training.repainter.fit import fit


class Squares:
    """Stands in for the fonts and symbols."""

    icons = marks = (Path.unit_rectangle(),)

    def words(self, dice, script, count):
        return [[(Path.unit_rectangle(), 1.2)] * 4] * count


def test_the_network_has_the_geometry_that_the_feed_assumes():
    assert (repainter.HALO, repainter.STRIDE) == (street_maps.HALO, street_maps.STRIDE)
    network = repainter.Repainter(repainter.Reader(), own_colours()).eval()
    picture = torch.zeros(1, 3, 16 + 2 * repainter.HALO, 48 + 2 * repainter.HALO)
    assert network(picture).shape == (1, 3, 16, 48)


def test_a_sheet_is_labelled_where_it_is_drawn_and_trains():
    sheet = sheets.draw_sheet(11, Squares())
    assert np.array_equal(sheet, sheets.draw_sheet(11, Squares()))
    for name, colour in (("water", (170, 211, 223)), ("building", (217, 208, 201))):
        drawn = sheet[sheet[..., 6] == repainter.CLASSES.index(name)][:, :3]
        assert np.abs(np.median(drawn, axis=0) - colour).max() <= 6, name

    reader, reports = repainter.Reader(), []
    fit(reader, lambda: iter([sheet]), 0.01, 1e-3, reports.append)
    assert reports and all(weight.isfinite().all() for weight in reader.parameters())
    assert reader.classes.weight.grad.any() and reader.lines[-1].weight.grad.any()
