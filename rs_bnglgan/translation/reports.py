"""What became of each scene of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from .scene_writer import Translation

Status = Literal["done", "skipped", "outside", "failed"]
Footprint = tuple[tuple[float, float], ...]
"""Longitudes and latitudes around a scene, or none if it has no place on Earth."""


@dataclass(frozen=True)
class Outcome:
    """As much as whoever ran the scene knows."""

    status: Status
    message: str | None = None
    translation: Translation | None = None
    footprint: Footprint = ()


@dataclass(frozen=True)
class SceneReport:
    """A scene is ``skipped`` if an earlier run finished it, and ``outside`` if not in the area.

    ``source`` is as it was given, so that it can be tried again. A URL's may hold a secret.
    """

    source: str = field(repr=False)
    output: Path | None
    status: Status
    message: str | None
    warnings: tuple[str, ...]
    translation: Translation | None
    footprint: Footprint = field(repr=False)

    @property
    def is_finished(self) -> bool:
        return self.status in ("done", "skipped")


@dataclass(frozen=True)
class ScenesReport:
    """What ``translate_scenes`` did. ``index`` is a GeoPackage of footprints and status."""

    output: Path
    index: Path
    scenes: tuple[SceneReport, ...]
    seconds: float

    @property
    def failed(self) -> list[SceneReport]:
        return [scene for scene in self.scenes if scene.status == "failed"]

    @property
    def counts(self) -> dict[str, int]:
        statuses = [scene.status for scene in self.scenes]
        return {status: statuses.count(status) for status in get_args(Status)}
