"""Processes that draw sheets, and hand them over in shared memory, as a pipe would be slow."""

import itertools
import logging
import mmap
import multiprocessing
import os
import queue
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import shapely
from numpy.typing import NDArray

from .glyphs import Glyphs
from .sheets import DEPTH, SIDE, TrainingSheet, draw_sheet

_SLOTS_EACH = 8
_NICENESS = 5

_log = logging.getLogger("repainter")


def drawn(glyphs: Glyphs, seeds: Iterable[int]) -> Iterator[TrainingSheet]:
    for seed in seeds:
        try:
            yield draw_sheet(seed, glyphs)
        except shapely.errors.GEOSException:  # Random shapes now and then cross themselves.
            continue
        except (ValueError, IndexError, ZeroDivisionError) as error:  # Or shrink to nothing.
            _log.warning("sheet %d was left out: %r", seed, error)


class Drawers:
    """They are forked, so make them before torch starts its threads. They end with the program."""

    def __init__(self, glyphs: Glyphs, count: int, first_seed: int) -> None:
        context, shape = (
            multiprocessing.get_context("fork"),
            (count * _SLOTS_EACH, SIDE, SIDE, DEPTH),
        )
        self._slots = np.frombuffer(mmap.mmap(-1, int(np.prod(shape))), np.uint8).reshape(shape)
        self._free: multiprocessing.SimpleQueue[int] = context.SimpleQueue()
        self._full: multiprocessing.Queue[tuple[int, NDArray[np.uint8]]] = context.Queue()
        for slot in range(len(self._slots)):
            self._free.put(slot)
        for index in range(count):
            seeds = itertools.count(first_seed + index, count)
            context.Process(target=self._draw, args=(glyphs, seeds), daemon=True).start()

    def arrivals(self) -> Iterator[TrainingSheet]:
        """Those that are ready. A sheet's pixels last only until the next is asked for."""
        with suppress(queue.Empty):
            for _ in self._slots:
                slot, hints = self._full.get_nowait()
                yield TrainingSheet(self._slots[slot], hints)
                self._free.put(slot)

    def _draw(self, glyphs: Glyphs, seeds: Iterable[int]) -> None:
        os.nice(_NICENESS)  # The process that drives the GPU must not wait for a core.
        for sheet in drawn(glyphs, seeds):
            slot = self._free.get()
            self._slots[slot] = sheet.pixels
            self._full.put((slot, sheet.hints))
