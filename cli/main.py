"""The entry point."""

from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

import rs_bnglgan

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in (
    "translate",
    "explain",
    "render",
    "train",
    "evaluate",
    "ablate",
    "segmenter",
    "info",
    "qgis",
):
    if find_spec(f".{name}", __package__):
        app.command()(getattr(import_module(f".{name}", __package__), name))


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


def main() -> None:
    app(prog_name="rsgan")
