"""Remakes the repainter: see docs/street-maps.md."""

import argparse
import itertools
import logging
import multiprocessing
import os
import queue
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import shapely

from .glyphs import Glyphs
from .sheets import Sheet, draw_sheet

_CALIBRATION_SHEETS = 48

_log = logging.getLogger("repainter")


def _drawn(glyphs: Glyphs, seeds: Iterable[int]) -> Iterator[Sheet]:
    for seed in seeds:
        with suppress(shapely.errors.GEOSException):  # Random shapes now and then cross themselves.
            yield draw_sheet(seed, glyphs)


def _draw(glyphs: Glyphs, seeds: Iterable[int], sheets: "multiprocessing.Queue[Sheet]") -> None:
    for sheet in _drawn(glyphs, seeds):
        sheets.put(sheet)


def main() -> None:
    parser = argparse.ArgumentParser("python -m rs_bnglgan.training.repainter", description=__doc__)
    parser.add_argument("assets", type=Path, help="a folder of fonts and SVG symbols")
    parser.add_argument("out", type=Path, help="the ONNX file; torch's weights go beside it")
    parser.add_argument("--seconds", type=float, default=300, help="0 only exports --from")
    parser.add_argument("--from", dest="start", type=Path, help="weights to go on from")
    parser.add_argument("--rate", type=float, default=6e-3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)

    # The drawing processes are forked before torch starts its threads.
    context, glyphs = multiprocessing.get_context("fork"), Glyphs(arguments.assets)
    count = max(1, (os.cpu_count() or 1) - 2) if arguments.seconds else 0
    sheets: multiprocessing.Queue[Sheet] = context.Queue(4 * count)
    seeds = (itertools.count(arguments.seed * 10**6 + index, count) for index in range(count))
    drawers = [context.Process(target=_draw, args=(glyphs, s, sheets), daemon=True) for s in seeds]
    for drawer in drawers:
        drawer.start()

    def arrivals() -> Iterator[Sheet]:
        try:
            yield sheets.get_nowait()
        except queue.Empty:
            return

    import torch
    from safetensors.torch import load_file, save_file

    from ...networks.repainter import Reader
    from .export import export
    from .fit import fit

    torch.manual_seed(arguments.seed)
    network = Reader()
    if arguments.start:
        network.load_state_dict(load_file(arguments.start))
    if arguments.seconds:
        fit(network, arrivals, arguments.seconds, arguments.rate, _log.info)
        save_file(network.state_dict(), arguments.out.with_suffix(".safetensors"))
    for drawer in drawers:
        drawer.terminate()
    export(network, _drawn(glyphs, range(_CALIBRATION_SHEETS)), arguments.out)


if __name__ == "__main__":
    main()
