"""Measures how far roofs lie from their labels, and what labels add to the time.

    python benchmarks/labels.py SOURCE [--like RASTER ...] [--model FILE] [--repeats N]

SOURCE is vectors or a street map. It is translated like each RASTER, or else whole. In each 400 px
square, the outlines of the labelled buildings are moved to where the picture's colour changes most
across them. That shift is the roofs' offset. With --repeats, the whole source is also timed.

--record writes the usual offset into the model's card, so that translating makes up for it. Take it
from other ground than you score on.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from timing import RSGAN, timed

import rs_bnglgan
from rs_bnglgan.cartography.kinds import KINDS, Tier
from rs_bnglgan.geo.box import Box
from rs_bnglgan.models import DEFAULT_MODEL
from rs_bnglgan.models.archive import Model, save_model

SQUARE, REACH = 400, 5
LEAST_OUTLINE = 200
"""The pixel edges of outline that a square needs each way, to be measured: some five houses."""

_BUILDINGS = [number for number, kind in enumerate(KINDS) if kind.tier == Tier.BUILDING]


def offsets(picture: NDArray[np.uint8], built: NDArray[np.bool_]) -> Iterator[NDArray[np.float64]]:
    """Down and across, for each square. Squares overlap by half."""
    pixels = picture.astype(np.float32)
    # The root keeps a few strong edges, such as a long shadow's, from deciding.
    steps = [np.sqrt(np.abs(np.diff(pixels, axis=axis)).sum(axis=0)) for axis in (1, 2)]
    outlines = [np.diff(built, axis=axis) for axis in (0, 1)]
    whole = Box(0, 0, *built.shape)
    inner, shifts = whole.grown(-REACH - 1), range(-REACH, REACH + 1)
    for top, left, _, _ in inner.chips(SQUARE // 2, SQUARE // 2):
        box = Box(top, left, top + SQUARE, left + SQUARE)
        box = box.moved(min(0, inner.bottom - box.bottom), min(0, inner.right - box.right))
        if max(top - box.top, left - box.left) >= SQUARE // 2:
            continue
        box = box.clipped(inner)
        places = [
            np.add(np.nonzero(each[box.inside(whole)]), [[box.top], [box.left]])
            for each in outlines
        ]
        if min(each.shape[1] for each in places) < LEAST_OUTLINE:
            continue
        scores = np.zeros((len(shifts), len(shifts)))
        for step, (rows, columns) in zip(steps, places, strict=True):
            scores += [[step[rows + y, columns + x].sum() for x in shifts] for y in shifts]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        yield np.array([_peak(scores[:, column]), _peak(scores[row])]) - REACH


def _peak(scores: NDArray[np.float64]) -> float:
    """The top of a parabola through the best score and its neighbours."""
    best = int(scores.argmax())
    if best in (0, len(scores) - 1):
        return best
    before, top, after = scores[best - 1 : best + 2]
    return float(best + (after - before) / (2 * (2 * top - before - after)))


def report(label: str, found: list[NDArray[np.float64]]) -> None:
    if not found:
        print(f"{label}: no square has enough buildings")
        return
    lengths, (down, across) = np.linalg.norm(found, axis=1), np.mean(found, axis=0)
    print(
        f"{label}, {len(found)} squares: median {np.median(lengths):.2f} px, worst "
        f"{lengths.max():.2f} px, {np.sum(lengths > 1)} over 1 px; on average {down:+.2f} down and "
        f"{across:+.2f} across"
    )


def read(path: Path) -> NDArray[np.uint8]:
    with rasterio.open(path) as dataset:
        return np.asarray(dataset.read())


def record(model: Model, found: Sequence[NDArray[np.float64]]) -> None:
    assert model.card.palette is not None
    total = np.median(found, axis=0) + model.card.palette.roof_offset
    offset = tuple(total.round().clip(-1, 1).astype(int).tolist())
    palette = model.card.palette.model_copy(update={"roof_offset": offset})
    save_model(model.path, model.card.model_copy(update={"palette": palette}), model.members)
    print(f"The roof offset of {model.path} is now {offset}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--like", type=Path, nargs="+", default=[None], metavar="RASTER")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--real", action="store_true", help="measure each RASTER's own roofs too")
    parser.add_argument("--repeats", type=int, default=0, help="time it this often each way")
    parser.add_argument("--record", action="store_true", help="write the offset into the card")
    arguments = parser.parse_args()
    model = rs_bnglgan.load_model(arguments.model)
    generated, real = list[NDArray[np.float64]](), list[NDArray[np.float64]]()
    with tempfile.TemporaryDirectory() as folder:
        out, labels = Path(folder, "out.tif"), Path(folder, "labels.tif")
        for like in arguments.like:
            rs_bnglgan.translate(
                arguments.source, out, model=model, like=like, labels=labels, overwrite=True
            )
            built = np.isin(read(labels)[0], _BUILDINGS)
            generated += offsets(read(out), built)
            real += offsets(read(like), built) if like and arguments.real else []
        report("Generated roofs", generated)
        if arguments.record and generated:
            record(model, generated)
        if arguments.real:
            report("Real roofs", real)
        plain = [*RSGAN, "translate", arguments.source, "-q", "--overwrite", "--out", out]
        plain += ["--model", arguments.model]
        both = plain, [*plain, "--labels", labels]
        if times := [[timed(each).seconds for each in both] for _ in range(arguments.repeats)]:
            alone, labelled = map(statistics.median, zip(*times, strict=True))
            print(f"{alone:.2f} s, and {labelled:.2f} s with labels: {labelled / alone - 1:+.1%}")


if __name__ == "__main__":
    main()
