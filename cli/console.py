"""What every command does with the terminal: progress, warnings and errors go to stderr."""

import json
import logging
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

import rs_bnglgan
from rs_bnglgan.errors import OptionError, RsganError
from rs_bnglgan.progress import Progress, silent

_LINE_SECONDS = 10


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2, default=str))


def printable(text: str) -> str:
    """Text from a file, with the characters that would steer a terminal spelt out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


@contextmanager
def reporting(*, verbose: bool) -> Iterator[None]:
    """Turn the library's errors into one line and an exit code. SIGTERM cleans up like Ctrl-C."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if verbose:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger(rs_bnglgan.__name__).setLevel(logging.DEBUG)
    warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
    try:
        yield
    except RsganError as error:
        if verbose:
            traceback.print_exc()
        typer.echo(printable(f"Error: {error}"), err=True)
        raise typer.Exit(2 if isinstance(error, OptionError) else 1) from error
    except KeyboardInterrupt:
        typer.echo("Stopped.", err=True)
        raise typer.Exit(128 + signal.SIGINT) from None


@contextmanager
def progress_display(*, quiet: bool) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if quiet:
        yield silent
    elif sys.stderr.isatty():
        from rich import console, progress

        with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Starting", total=1)
            yield lambda done, activity: bar.update(task, completed=done, description=activity)
    else:
        yield _ProgressLines()


class _ProgressLines:
    def __init__(self) -> None:
        self._time, self._done = time.monotonic(), 0.0
        self._moving = False

    def __call__(self, done: float, activity: str) -> None:
        now = time.monotonic()
        if not self._moving:
            self._time, self._done, self._moving = now, done, done > 0
        elif now - self._time >= _LINE_SECONDS and done > self._done:
            left = round((1 - done) * (now - self._time) / (done - self._done))
            typer.echo(f"{activity}: {done:.0%}, {left // 60}:{left % 60:02d} left", err=True)
            self._time, self._done = now, done
