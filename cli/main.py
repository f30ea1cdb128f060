"""The entry point."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import rs_bnglgan
from rs_bnglgan.redaction import redact

from . import console
from .ablate import ablate
from .dataset import dataset
from .evaluate import evaluate
from .example import example
from .explain import explain
from .info import info
from .qgis import qgis
from .quantise import quantise
from .render import render
from .segmenter import segmenter
from .train import train
from .translate import translate


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if hasattr(error, "message"):  # A usage error, which may quote an argument.
                error.message = redact(str(error.message))
            raise


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = (
    translate,
    dataset,
    example,
    explain,
    render,
    train,
    quantise,
    evaluate,
    ablate,
    segmenter,
    info,
    qgis,
)
for command in _COMMANDS:
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"rsgan {rs_bnglgan.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn one kind of raster into another: a map into a synthetic satellite image, first."""


def _arguments() -> list[str]:
    """As they were typed, but that a Windows shell leaves ``~`` for the program to expand.

    Click would also expand variables and wildcards there, even in quotes and in an option's value.
    """
    return [
        os.path.expanduser(each) if os.name == "nt" and each[:2] in ("~/", "~\\") else each  # noqa: PTH111
        for each in sys.argv[1:]
    ]


def _print_any_text() -> None:
    """Windows gives a pipe a code page, which lacks most of the letters that a name may hold."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if os.name == "nt" and "PYTHONIOENCODING" not in os.environ:
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
            elif stream.errors == "strict":
                stream.reconfigure(errors="backslashreplace")


def main() -> None:
    _print_any_text()
    try:
        app(_arguments(), prog_name="rsgan", windows_expand_args=False)
    except Exception as error:
        console.print_traceback(error)
        sys.exit(1)
