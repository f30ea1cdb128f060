"""``rsgan info``."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from .options import Json, Verbose


def info(
    subject: Annotated[
        str,
        typer.Argument(
            help="A starter model, a .rsgan file or a raster.", metavar="[MODEL|RASTER]"
        ),
    ] = DEFAULT_MODEL,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Print a model's card, or a raster's grid and whether rsgan made it."""
    with console.reporting(verbose=verbose):
        facts = rs_bnglgan.info(subject)
    if as_json:
        console.print_json(facts)
    else:
        print_facts(_brief(facts))


def _brief(facts: dict[str, Any]) -> dict[str, Any]:
    """Without the long tables of colours, which ``--json`` has."""
    if palette := facts.get("palette"):
        facts["palette"] = {"learnt": list(palette["traits"]), "borrowed": palette["borrowed"]}
    if "tint" in (facts.get("generated") or {}):
        facts["generated"]["tint"] = "from --style"
    return facts


def print_facts(facts: Mapping[str, object]) -> None:
    typer.echo("\n".join(_lines(facts)))


def _lines(facts: Mapping[str, object], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        label = console.printable(f"{indent}{key.replace('_', ' ')}:")
        if isinstance(value, Mapping):
            yield label
            yield from _lines(value, indent + "  ")
        else:
            items = value if isinstance(value, list) else [] if value is None else [value]
            yield f"{label} {console.printable(', '.join(map(str, items)) or 'none')}"
