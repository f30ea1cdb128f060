"""Runs rsgan as a child process: passes on what it says, and stops it when the user cancels."""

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
        check_cancelled(self.feedback)
        command, stop_file = [settings.program(), *arguments], self.scratch / "stop"
        environment = {**child_environment(command[0]), **self.credentials}
        environment.update(RSGAN_PROGRESS="json", RSGAN_STOP_FILE=str(stop_file))
        log = _Log(self.feedback, self.reword)
        with tempfile.TemporaryFile(dir=self.scratch) as result:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=result,
                    stderr=subprocess.PIPE,
                    env=environment,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            except OSError as error:
                raise QgsProcessingException(
                    f"Cannot start {command[0]}: {error.strerror}. Check {settings.WHERE}."
                ) from error
            self._follow(process, log, stop_file)
            if process.returncode != 0:
                check_cancelled(self.feedback)
                raise QgsProcessingException(log.cause(process.returncode))
            log.release()
            result.seek(0)
            try:
                return json.load(result)
            except ValueError:
                raise QgsProcessingException(
                    f"{command[0]} does not answer as rsgan does. Check {settings.WHERE}."
                ) from None

    def _follow(self, process: "subprocess.Popen[bytes]", log: "_Log", stop_file: Path) -> None:
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_pump, args=(process.stderr, lines), daemon=True).start()
        deadline = None
        while True:
            if deadline is None and self.feedback.isCanceled():
                stop_file.touch()
                deadline = time.monotonic() + _STOP_SECONDS
            if deadline is not None and time.monotonic() > deadline:
                process.kill()
                self.feedback.pushWarning(
                    "rsgan did not stop and was killed. Delete any .partial folder that it left."
                )
                break
            try:
                line = lines.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if not line:
                break
            log.take(line.decode("utf-8", "replace").rstrip())
        process.wait()


def _pump(stream: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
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
