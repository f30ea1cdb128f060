"""What every command does with the terminal: progress, warnings and errors go to stderr.

A program that drives rsgan sets ``RSGAN_PROGRESS=json`` to get them as one JSON object a line,
and ``RSGAN_STOP_FILE`` to a file that it will create if the job is to stop.
"""

import _thread
import json
import logging
import os
import re
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import typer
from typer.main import get_current_context  # type: ignore[attr-defined]

import rs_bnglgan
from rs_bnglgan.errors import OptionError, RsganError
from rs_bnglgan.progress import Progress, silent
from rs_bnglgan.redaction import redact

_LINE_SECONDS = 10
_EVENT_SECONDS = 0.1

_lacked_flags: set[str] = set()
"""Those that other commands have, and the running one has not."""


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2, default=str))


def printable(text: str) -> str:
    """Text from a file, with the characters that would steer a terminal spelt out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def tell(kind: Literal["warning", "error"], message: object) -> None:
    """Report a warning or an error, in the form that whoever runs rsgan asked for."""
    text = printable(redact(without_remedies(str(message), _lacked_flags)))
    if _driven():
        _emit(event=kind, message=text)
    else:
        typer.echo(f"{kind.capitalize()}: {text}", err=True)


def without_remedies(message: str, lacked: Set[str]) -> str:
    """``message`` without the remedies that need a ``lacked`` flag.

    The library serves many commands, and does not know which one called. Its first sentence is the
    cause. The later ones are remedies, with alternatives joined by ", or".
    """

    def usable(remedy: str) -> bool:
        return "rsgan " in remedy or lacked.isdisjoint(re.findall(r"(?<!\S)--[a-z-]+", remedy))

    kept, *sentences = re.split(r"(?<=\.) (?=[A-Z])", message)
    for sentence in sentences:
        if usable(sentence):
            kept += f" {sentence}"
        elif rest := ", or ".join(filter(usable, sentence.removesuffix(".").split(", or "))):
            kept += f" {rest[0].upper()}{rest[1:]}."
    return kept


def _note_flags() -> None:
    context: Any = get_current_context(silent=True)
    _lacked_flags.clear()
    if context and context.parent:
        for command in context.parent.command.commands.values():
            _lacked_flags.update(flag for each in command.params for flag in each.opts)
        _lacked_flags.difference_update(*(each.opts for each in context.command.params))


def print_traceback(error: BaseException) -> None:
    typer.echo(redact("".join(traceback.format_exception(error))), err=True, nl=False)


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def reporting(*, verbose: bool) -> Iterator[None]:
    """Turn the library's errors into one line and an exit code. SIGTERM cleans up like Ctrl-C."""
    _note_flags()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if stop_file := os.environ.get("RSGAN_STOP_FILE"):
        threading.Thread(target=_stop_on, args=[Path(stop_file)], daemon=True).start()
    if verbose:
        handler = logging.StreamHandler()
        handler.setFormatter(_RedactingFormatter("%(name)s: %(message)s"))
        if any(redact(argument) != argument for argument in sys.argv):
            # GDAL logs the sidecars that it looks for, and makes their names from parts of a query.
            handler.addFilter(logging.Filter(rs_bnglgan.__name__))
        logging.basicConfig(handlers=[handler])
        logging.getLogger(rs_bnglgan.__name__).setLevel(logging.DEBUG)
    warnings.showwarning = lambda message, *_, **__: tell("warning", message)
    try:
        yield
    except RsganError as error:
        if verbose:
            print_traceback(error)
        tell("error", error)
        raise typer.Exit(2 if isinstance(error, OptionError) else 1) from error
    except KeyboardInterrupt:
        typer.echo("Stopped.", err=True)
        raise typer.Exit(128 + signal.SIGINT) from None


@contextmanager
def progress_display(*, quiet: bool) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if quiet:
        yield silent
    elif _driven():
        yield _ProgressEvents()
    elif sys.stderr.isatty():
        from rich import console, progress

        _, *rest = progress.Progress.get_default_columns()
        label = progress.TextColumn("{task.description}", markup=False)
        terminal = console.Console(stderr=True, markup=False, emoji=False)
        with progress.Progress(label, *rest, console=terminal, transient=True) as bar:
            task = bar.add_task("Starting", total=1)
            yield lambda done, text: bar.update(task, completed=done, description=printable(text))
    else:
        yield _ProgressLines()


def _driven() -> bool:
    return os.environ.get("RSGAN_PROGRESS") == "json"


def _emit(**event: object) -> None:
    # One write of ASCII, so that neither threads nor a code page can spoil a line.
    typer.echo(json.dumps(event) + "\n", err=True, nl=False)


def _stop_on(file: Path) -> None:
    """Act as on SIGTERM once ``file`` exists.

    Windows has no signal that a windowed program can send and a child can catch. Nor can a pipe
    serve: there, importing numpy hangs while a thread waits on stdin.
    """
    while not file.exists():
        time.sleep(_EVENT_SECONDS)
    _thread.interrupt_main(signal.SIGTERM)


class _ProgressEvents:
    """A few events a second, and always the first of a stage and the last."""

    def __init__(self) -> None:
        self._time, self._stage = 0.0, ""

    def __call__(self, done: float, activity: str) -> None:
        now, stage = time.monotonic(), activity.partition(" ")[0]
        if stage != self._stage or done >= 1 or now - self._time >= _EVENT_SECONDS:
            self._time, self._stage = now, stage
            _emit(event="progress", done=round(float(done), 4), activity=activity)


class _ProgressLines:
    """The time left is that of the stage, which begins anew whenever the fraction falls."""

    def __init__(self) -> None:
        self._time, self._done = time.monotonic(), 0.0
        self._moving, self._latest = False, 0.0

    def __call__(self, done: float, activity: str) -> None:
        now = time.monotonic()
        if not self._moving or done < self._latest:
            self._time, self._done, self._moving = now, done, done > 0
        elif now - self._time >= _LINE_SECONDS and done > self._done:
            left = round((1 - done) * (now - self._time) / (done - self._done))
            line = f"{activity}: {done:.0%}, {left // 60}:{left % 60:02d} left"
            typer.echo(printable(line), err=True)
            self._time, self._done = now, done
        self._latest = done
