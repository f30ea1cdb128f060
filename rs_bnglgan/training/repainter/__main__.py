"""Remakes the map reader: see docs/street-maps.md."""

import argparse
import logging
import os
from pathlib import Path

from ...files import write_whole
from .drawers import Drawers, drawn
from .glyphs import Glyphs

_CALIBRATION_SHEETS = 48

_log = logging.getLogger("repainter")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m rs_bnglgan.training.repainter", description=__doc__)
    parser.add_argument("assets", type=Path, help="a folder of fonts and SVG symbols")
    parser.add_argument("weights", type=Path, help="the safetensors file, rewritten as it trains")
    parser.add_argument("--graphs", type=Path, help="a folder to export reader.onnx to")
    parser.add_argument("--seconds", type=float, default=300, help="0 only exports the weights")
    parser.add_argument("--from", dest="start", type=Path, help="weights to go on from")
    parser.add_argument("--drawers", type=int, default=max(1, (os.cpu_count() or 1) - 2))
    parser.add_argument("--rate", type=float, default=6e-3)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)
    glyphs, training = Glyphs(arguments.assets), arguments.seconds > 0
    drawers = Drawers(glyphs, arguments.drawers, arguments.seed * 10**6) if training else None

    import torch
    from safetensors.torch import load_file, save

    from ...networks.reader import KindReader
    from .fit import fit

    torch.manual_seed(arguments.seed)
    reader = KindReader()
    if start := arguments.start if training else arguments.weights:
        reader.load_state_dict(load_file(start))

    def keep(progress: str) -> None:
        _log.info(progress)
        weights = {
            name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
            for name, value in reader.state_dict().items()
        }
        write_whole(arguments.weights, save(weights))

    if drawers:
        arguments.weights.parent.mkdir(parents=True, exist_ok=True)
        fit(reader, drawers.arrivals, arguments.seconds, arguments.rate, keep)
        keep("trained")
    if arguments.graphs:
        from ...quantisation.map_reader import export

        export(reader, list(drawn(glyphs, range(_CALIBRATION_SHEETS))), arguments.graphs)


if __name__ == "__main__":
    main()
