"""Options that several commands share."""

from typing import Annotated

import typer

from rs_bnglgan.errors import OptionError

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Log details, and the traceback of an error.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.", metavar="N")]


def band_numbers(text: str | None, option: str = "--bands") -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise OptionError(f"{option} takes band numbers, such as 3,2,1, not {text}.") from None
