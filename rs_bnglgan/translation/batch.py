"""Runs many scenes side by side. One that fails, or warns, does so under its own name."""

import logging
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ..errors import RsganError, RsganWarning
from ..progress import Progress
from ..raster.gdal import gdal_session
from ..redaction import redact

_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)
_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


@dataclass(frozen=True)
class Attempt[Result]:
    """Either a ``result``, or the ``error`` that stopped the work."""

    result: Result | None
    error: str | None
    warnings: tuple[str, ...]


def attempt_each[Job, Result](
    jobs: Sequence[Job],
    work: Callable[[Job, Progress], Result],
    workers: int,
    progress: Progress,
) -> list[Attempt[Result]]:
    """Try every job. After an interruption, each stops the next time that it reports progress."""
    stopping, fractions = threading.Event(), [0.0] * len(jobs)

    def attempt(index: int) -> Attempt[Result]:
        def report(fraction: float, activity: str) -> None:
            if stopping.is_set():
                raise CancelledError
            if activity in ("Translating", "Explaining"):
                fractions[index] = max(fractions[index], fraction)

        result, error = None, None
        with overheard() as messages:
            try:
                result = work(jobs[index], report)
            except Exception as failure:  # Whatever one file provokes, the others go on.
                _log.debug("Scene %d failed\n%s", index + 1, redact(traceback.format_exc()))
                error = str(failure) if isinstance(failure, RsganError) else redact(repr(failure))
        fractions[index] = 1
        return Attempt(result, error, tuple(dict.fromkeys(messages)))

    with gdal_session():
        _listen()
        pool = ThreadPoolExecutor(workers)
        try:
            futures = [pool.submit(attempt, index) for index in range(len(jobs))]
            for index, future in enumerate(futures):
                while wait([future], _POLL_SECONDS).not_done:
                    progress(sum(fractions) / len(jobs), f"Scene {index + 1} of {len(jobs)}")
                if index % max(1, len(jobs) // 1000) == 0:
                    progress(sum(fractions) / len(jobs), f"Scene {index + 1} of {len(jobs)}")
            return [future.result() for future in futures]
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def warn_once_each(names: Sequence[str], attempts: Sequence[Attempt[Any]]) -> None:
    """Raise each warning once, however many scenes gave it."""
    givers: dict[str, list[str]] = {}
    for name, attempt in zip(names, attempts, strict=True):
        for message in attempt.warnings:
            givers.setdefault(message, []).append(name)
    for message, (first, *others) in givers.items():
        who = f"{first} and {len(others)} more" if others else first
        named = message if redact(first) in message else f"{who}: {message}"
        warnings.warn(named, RsganWarning, stacklevel=4)


@contextmanager
def overheard() -> Iterator[list[str]]:
    """Collects the ``RsganWarning``s of this thread, and of those that it starts, unshown."""
    _listen()
    messages: list[str] = []
    token = _heard.set(messages)
    try:
        yield messages
    finally:
        _heard.reset(token)


@dataclass(frozen=True)
class _Listener:
    show: Callable[..., None]

    def __call__(self, message: Warning | str, category: type[Warning], *place: Any) -> None:
        if (messages := _heard.get()) is not None and issubclass(category, RsganWarning):
            messages.append(str(message))
        else:
            self.show(message, category, *place)


def _listen() -> None:
    """``catch_warnings`` is for the whole process, so it cannot tell one scene from another."""
    warnings.simplefilter("always", RsganWarning)
    if not isinstance(warnings.showwarning, _Listener):
        warnings.showwarning = _Listener(warnings.showwarning)  # type: ignore[assignment]
