"""The base of the views: open files, shown otherwise than they are stored."""

from collections.abc import Sequence
from typing import Any, Self

from rasterio.io import DatasetReader

Window = tuple[tuple[int, int], tuple[int, int]]


class DatasetView:
    """What a subclass does not define is as in the first of ``parts``. It closes them all."""

    def __init__(self, parts: Sequence[DatasetReader]) -> None:
        self.parts = parts

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parts[0], name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for part in self.parts:
            part.close()
