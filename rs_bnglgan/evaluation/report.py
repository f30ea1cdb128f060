"""The HTML report: one file, with its pictures inside and no script."""

import base64
from importlib import resources

import jinja2

from .. import __version__
from .catalogue import METRICS
from .examples import Examples
from .results import Evaluation, shown

_COLUMNS = {
    "mean_error": "Mean error",
    "rms_error": "RMS error",
    "bias": "Bias",
    "share": "Share of pixels",
    "iou": "IoU",
    "real_iou": "IoU on real",
    "accuracy": "Accuracy",
    "real_accuracy": "Accuracy on real",
}


def report_page(result: Evaluation, examples: Examples | None) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = (resources.files(__package__) / "report.html").read_text("utf-8")
    tables = {
        heading: (table, {k: v for k, v in _COLUMNS.items() if any(k in r for r in table.values())})
        for heading, table in (("Band", result.bands), ("Class", result.classes))
        if table
    }
    page = environment.from_string(template).render(
        result=result,
        tables=tables,
        groups=examples.groups() if examples else {},
        ranked_by=examples and METRICS[examples.metric].label,
        metrics=METRICS,
        shown=shown,
        version=__version__,
    )
    return page.encode(errors="replace")
