"""Prints what ``translate`` or ``explain`` wrote."""

import os
from dataclasses import asdict

import typer

import rs_bnglgan
from rs_bnglgan.redaction import redact

from . import console


def print_result(
    result: "rs_bnglgan.Translation | rs_bnglgan.ScenesReport", *, as_json: bool
) -> None:
    if not isinstance(result, rs_bnglgan.Translation):
        _print_scenes(result, as_json=as_json)
    elif as_json:
        console.print_json(asdict(result))
    else:
        extras = result.labels, result.std, result.gradcam, result.heat, result.preview
        for path in filter(None, [*result.samples, *result.patches, result.mask, *extras]):
            typer.echo(path)


def _print_scenes(report: "rs_bnglgan.ScenesReport", *, as_json: bool) -> None:
    if as_json:
        facts = asdict(report)
        for scene in facts["scenes"]:
            del scene["footprint"]
            if not os.path.lexists(scene["source"]):
                scene["source"] = redact(scene["source"])
        console.print_json(facts | {"counts": report.counts})
    else:
        counts = ", ".join(f"{count} {status}" for status, count in report.counts.items() if count)
        typer.echo(f"{report.output}: {counts}")
    for scene in report.failed:
        source, message = redact(scene.source), scene.message or ""
        console.tell("error", message if message.startswith(source) else f"{source}: {message}")
    if report.failed:
        raise typer.Exit(1)
