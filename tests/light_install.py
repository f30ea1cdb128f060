"""Without torch, ``pytest -p light_install`` skips the tests that need it."""

import re

import pytest

_LACKING = re.compile(
    r"(No module named '|needs )(albumentations|fontTools|huggingface_hub|jinja2|matplotlib|onnx"
    r"|safetensors|skimage|timm|torch)\b"
)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_if_lacking((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_if_lacking((yield))


def _skipped_if_lacking(report):
    errors = re.findall(r"^E .*", report.longreprtext, re.MULTILINE) if report.failed else []
    if lacking := _LACKING.search("\n".join(errors)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {lacking[2]}")
    return report
