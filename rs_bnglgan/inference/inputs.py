"""Opens what a user names as a source, for one side of a model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from ..geo.datasets import open_dataset
from ..geo.gdal import gdal_session
from ..geo.reader import Raster
from ..models.bands import Bands
from ..progress import Progress, silent
from .feed import reader_for
from .options import Options


@contextmanager
def open_input(
    source: str | PathLike[str], side: Bands, options: Options, progress: Progress = silent
) -> Iterator[Raster]:
    """Quick: it reads headers, so that an output can be refused before any work."""
    with gdal_session(), open_dataset(os.fspath(source)) as dataset:
        yield reader_for(dataset, side, options.bands, progress)
