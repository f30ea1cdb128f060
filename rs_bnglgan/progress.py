"""The library never prints. Long jobs report to a callback."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done, from 0 to 1, and a few words on what is happening."""


def silent(fraction: float, activity: str) -> None:
    """Report nothing."""
