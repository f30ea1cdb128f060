"""Installs rsgan in an environment of the plugin's own, outside QGIS's Python."""

from __future__ import annotations

import hashlib
import io
import json
import os
import platform
import shutil
import sys
import zipfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urljoin

from qgis.core import (
    QgsBlockingNetworkRequest,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkRequest

from . import settings
from .child import check_cancelled, child_environment, run_process
from .redaction import redact

UV_RELEASE = "https://pypi.org/pypi/uv/json"
_SYSTEM_TAGS = {"win32": "-win_", "darwin": "-macosx_", "linux": "-manylinux"}
_VISUAL_CPP = " If a DLL failed to load, install Microsoft's Visual C++ Redistributable."


@dataclass(frozen=True)
class Installer:
    scratch: Path
    feedback: QgsProcessingFeedback

    def install(self, extras: list[str]) -> None:
        """uv changes nothing before it has all that it needs, so a failure keeps what worked."""
        home = settings.own_folder()
        environment, python = str(home / "environment"), settings.own_program("python")
        try:
            home.mkdir(parents=True, exist_ok=True)
            uv = shutil.which("uv") or self._fetch_uv()
        except OSError as error:
            raise QgsProcessingException(f"Cannot write in {home}: {error.strerror}.") from error
        if not shutil.which(python):
            venv = [uv, "venv", "--no-project", "--allow-existing", "--python", settings.PYTHON]
            self._step(10, f"Getting Python {settings.PYTHON}", [*venv, environment])
        named = f"rs-bnglgan[{','.join(extras)}]" if extras else "rs-bnglgan"
        install = [uv, "pip", "install", "--python", python, "--compile-bytecode"]
        install += ["--reinstall-package", "rs-bnglgan", f"{named} @ {settings.WHEEL.as_uri()}"]
        if "train" in extras and os.name == "nt":  # PyPI's torch for Windows has no CUDA.
            install += ["--torch-backend", "auto"]
        self._step(30, "Installing rsgan and its libraries", install)
        check = [python, "-I", "-c", "import rs_bnglgan, onnxruntime, pyogrio, rasterio"]
        self._step(90, "Checking the libraries", check, _VISUAL_CPP * (os.name == "nt"))
        settings.ready_file().write_text(settings.VERSION)

    def _step(self, percent: int, activity: str, command: list[str], remedy: str = "") -> None:
        self.feedback.setProgress(percent)
        self.feedback.setProgressText(activity)
        last: deque[str] = deque(maxlen=6)

        def take(line: str) -> None:
            last.append(redact(line))
            self.feedback.pushConsoleInfo(last[-1])

        environment = {**_proxy(), **child_environment(command[0])}
        environment.update(
            NO_COLOR="1",
            UV_CACHE_DIR=str(self.scratch / "cache"),
            UV_LINK_MODE="copy",
            UV_PYTHON_INSTALL_DIR=str(settings.own_folder() / "python"),
            UV_SYSTEM_CERTS="true",  # An office's proxy may sign with a certificate of its own.
        )
        if run_process(command, environment, self.scratch, self.feedback, take).returncode:
            raise QgsProcessingException("\n".join([f"{activity} failed.{remedy}", *last]))

    def _fetch_uv(self) -> str:
        """Its makers' latest wheel holds the program alone."""
        self.feedback.setProgressText("Getting uv")
        try:
            wheels = json.loads(self._download(UV_RELEASE))["urls"]
        except (ValueError, KeyError, TypeError):
            raise QgsProcessingException(
                f"{UV_RELEASE} did not answer as PyPI does. Sign in to the network, or install uv."
            ) from None
        machine = platform.machine()
        if sys.platform == "darwin" and "ARM64" in platform.version():
            machine = "arm64"  # Even under an Intel QGIS.
        wheel = next((each for each in wheels if _suits(each["filename"], machine)), None)
        if wheel is None:
            raise QgsProcessingException(f"uv has no build for {sys.platform} on {machine}.")
        content = self._download(urljoin(UV_RELEASE, wheel["url"]))
        if hashlib.sha256(content).hexdigest() != wheel["digests"]["sha256"]:
            raise QgsProcessingException(f"{wheel['filename']} arrived damaged. Try again.")
        # Not in the scratch folder, whose disk may forbid programs.
        program = settings.own_folder() / ("uv.exe" if os.name == "nt" else "uv")
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            member = next(name for name in archive.namelist() if name.endswith(f"/{program.name}"))
            program.write_bytes(archive.read(member))
        program.chmod(0o755)
        return str(program)

    def _download(self, address: str) -> bytes:
        """Through QGIS, which knows the user's proxy and certificates."""
        request = QgsBlockingNetworkRequest()
        request.get(QNetworkRequest(QUrl(address)), True, self.feedback)
        check_cancelled(self.feedback)
        if problem := request.errorMessage():
            raise QgsProcessingException(
                f"Cannot download {address}: {problem}. Check the connection, and the proxy in "
                "Settings > Options > Network."
            )
        return bytes(request.reply().content())


def _suits(wheel: str, machine: str) -> bool:
    """Whether a wheel's name says that it is for this system and that processor."""
    system = _SYSTEM_TAGS.get(sys.platform, sys.platform)
    return system in wheel and wheel.endswith(f"_{machine.lower()}.whl")


def _proxy() -> dict[str, str]:
    proxy = QgsNetworkAccessManager.instance().fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    user = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    return {"HTTPS_PROXY": f"{scheme}://{user}{proxy.hostName()}:{proxy.port()}"}
