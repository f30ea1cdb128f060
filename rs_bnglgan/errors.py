"""Errors that a user can act on. Each message names the cause and, where there is one, a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from .redaction import redact


class RsganError(Exception):
    """The root of every error that rsgan raises on purpose. Its message holds no URL's secrets."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


class OptionError(RsganError, ValueError):
    """An option or setting is wrong."""


class InputError(RsganError):
    """An input is missing, unreadable or not something the model can take."""


class NoOverlapError(InputError):
    """An area covers no pixel of a raster."""


class OutputError(RsganError):
    """An output cannot or may not be written."""


class ModelError(RsganError):
    """A model or checkpoint is missing, damaged or from a later release."""


class TrainingError(RsganError):
    """Training cannot start or go on."""


class MissingExtraError(RsganError, ImportError):
    """The job needs packages that the light install leaves out."""


class RsganWarning(UserWarning):
    """The job ran, but its result may not be what the user hoped for."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**64:
        raise OptionError(f"--seed must be from 0 to 2**64 - 1, not {seed}.")


@contextmanager
def needs_extra(job: str, extra: str = "train") -> Iterator[None]:
    """Turn a failed import of an optional package into the line that installs them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{job} needs {error.name}, which the light install leaves out. "
            f'In the rsgan checkout, run: pip install ".[{extra}]"'
        ) from error
