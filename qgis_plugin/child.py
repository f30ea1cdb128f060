"""Runs rsgan as a child process: passes on what it says, and stops it when the user cancels."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from . import settings
from .environment import clean_environment

_PROXY = ("GDAL_HTTP_PROXY", "GDAL_HTTP_PROXYUSERPWD", "GDAL_PROXY_AUTH")
_POLL_SECONDS = 0.1
_TEXT_SECONDS = 10
# Long enough for a training run to finish its step and save.
_STOP_SECONDS = 60


def check_cancelled(feedback: QgsProcessingFeedback) -> None:
    if feedback.isCanceled():
        raise QgsProcessingException("Cancelled.")


def child_environment(program: str) -> dict[str, str]:
    """The user's environment without QGIS's libraries, and with its proxy for GDAL."""
    folders = [os.environ.get("OSGEO4W_ROOT", ""), QgsApplication.prefixPath(), sys.base_prefix]
    proxy = {name: value for name in _PROXY if (value := gdal.GetConfigOption(name))}
    return {**clean_environment(os.environ, folders, program), **proxy, "PYTHONUTF8": "1"}


@dataclass
class Child:
    """``reword`` puts a message in the dialog's terms. ``credentials`` are GDAL's settings."""

    scratch: Path
    feedback: QgsProcessingFeedback
    reword: Callable[[str], str]
    credentials: Mapping[str, str]

    def run(self, arguments: list[str]) -> Any:
        """Return the result that ``--json`` prints, or raise with rsgan's own message."""
        command, stop_file = [settings.program(), *arguments], self.scratch / "stop"
        environment = {**child_environment(command[0]), **self.credentials}
        environment.update(RSGAN_PROGRESS="json", RSGAN_STOP_FILE=str(stop_file))
        log = _Log(self.feedback, self.reword)
        ended = run_process(command, environment, self.scratch, self.feedback, log.take, stop_file)
        if ended.returncode != 0:
            raise QgsProcessingException(log.cause(ended.returncode))
        log.release()
        try:
            return json.loads(ended.stdout)
        except ValueError:
            raise QgsProcessingException(
                f"{command[0]} does not answer as rsgan does. Check {settings.WHERE}."
            ) from None


def run_process(
    command: list[str],
    environment: Mapping[str, str],
    scratch: Path,
    feedback: QgsProcessingFeedback,
    take: Callable[[str], None],
    stop_file: Path | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """``take`` gets each line of stderr. Cancel creates ``stop_file``, or with none kills."""
    check_cancelled(feedback)
    with tempfile.TemporaryFile(dir=scratch) as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise QgsProcessingException(
                f"Cannot start {command[0]}: {error.strerror}. Check {settings.WHERE}."
            ) from error
        _follow(process, feedback, take, stop_file)
        if process.wait() != 0:
            check_cancelled(feedback)
        output.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output.read())


def _follow(
    process: subprocess.Popen[bytes],
    feedback: QgsProcessingFeedback,
    take: Callable[[str], None],
    stop_file: Path | None,
) -> None:
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_pump, args=(process.stderr, lines), daemon=True).start()
    deadline = None
    while True:
        if deadline is None and feedback.isCanceled():
            if stop_file is None:
                return process.kill()
            stop_file.touch()
            deadline = time.monotonic() + _STOP_SECONDS
        if deadline is not None and time.monotonic() > deadline:
            feedback.pushWarning(
                "rsgan did not stop and was killed. Delete any .partial folder that it left."
            )
            return process.kill()
        try:
            line = lines.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            continue
        if not line:
            return None
        take(line.decode("utf-8", "replace").rstrip())


def _pump(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


class _Log:
    """Shows events as they come. The last error and stray text wait, to explain a failure."""

    def __init__(self, feedback: QgsProcessingFeedback, reword: Callable[[str], str]) -> None:
        self._feedback, self._reword = feedback, reword
        self._error = self._stage = ""
        self._stray: list[str] = []
        self._time = 0.0

    def take(self, line: str) -> None:
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, TypeError, KeyError):
            self._stray.append(self._reword(line))
            return
        if kind == "progress":
            self._progress(event["done"], event["activity"])
        elif kind == "warning":
            self._feedback.pushWarning(self._reword(event["message"]))
        elif kind == "error":
            if self._error:
                self._feedback.reportError(self._error)
            self._error = self._reword(event["message"])

    def release(self) -> None:
        for line in filter(None, [*self._stray, self._error]):
            self._feedback.pushConsoleInfo(line)

    def cause(self, code: int) -> str:
        if self._error:
            return self._error
        ending = f"rsgan ended with code {code}."
        if code == 2:
            ending += f" This plugin is for rsgan {settings.VERSION}; `rsgan qgis` builds a match."
        return "\n".join([*self._stray, ending])

    def _progress(self, done: float, activity: str) -> None:
        self._feedback.setProgress(100 * done)
        # The dialog logs each text, and training has a new one at every step.
        now, stage = time.monotonic(), activity.partition(" ")[0]
        if stage != self._stage or (activity != stage and now - self._time > _TEXT_SECONDS):
            self._feedback.setProgressText(activity)
            self._stage, self._time = stage, now
