"""``rsgan qgis``."""

import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan
from rs_bnglgan.errors import OptionError, OutputError
from rs_bnglgan.files import scratch_beside, write_whole
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from .options import Json, Overwrite, Verbose

_NAME = "rsgan"


def qgis(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Write a zip for Install from ZIP.", metavar="FILE.zip"),
    ] = None,
    install: Annotated[bool, typer.Option("--install", help="Install in a QGIS profile.")] = False,
    profile: Annotated[
        str, typer.Option(help="The profile's name or folder.", metavar="NAME|DIR")
    ] = "default",
    record: Annotated[
        bool | None,
        typer.Option(help="Tell the plugin where this rsgan is. By default, only with --install."),
    ] = None,
    small: Annotated[
        bool,
        typer.Option(
            "--small", help="Carry only the default model, to fit the QGIS plugin repository."
        ),
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Install the QGIS Processing provider, or build its zip."""
    with console.reporting(verbose=verbose):
        if install == (out is not None):
            raise OptionError("Give either --install, or --out rsgan.zip.")
        program = _this_program() if (install if record is None else record) else None
        contents = _contents(program, small=small)
        if out is not None:
            if out.suffix.lower() != ".zip":
                raise OptionError(f"The output {out} must end in .zip.")
            written = [out]
        else:
            written = [each / "python" / "plugins" / _NAME for each in _profiles(profile)]
        for path in written:
            if os.path.lexists(path) and not overwrite:
                raise OutputError(f"{path} exists. Add --overwrite to replace it.")
        for path in written:
            (_install if install else _write_zip)(path, contents)
    if as_json:
        console.print_json({"outputs": written, "program": program})
        return
    typer.echo("\n".join(map(str, written)))
    if install:
        typer.echo(
            "Restart QGIS, and tick rsgan in Plugins > Manage and Install Plugins.", err=True
        )


def _this_program() -> str | None:
    folders = [str(Path(sys.argv[0]).absolute().parent)] if Path(sys.argv[0]).stem == _NAME else []
    return shutil.which(_NAME, path=os.pathsep.join([*folders, sysconfig.get_path("scripts")]))


def _contents(program: str | None, *, small: bool) -> dict[str, bytes]:
    """The plugin's files, with its dialogs' choices, and with ``program`` or else a wheel."""
    from .wheel import installed_text, pack_wheel

    def stems(package: str, suffix: str) -> list[str]:
        names = (each.name for each in files(f"rs_bnglgan.{package}").iterdir())
        return sorted(name.removesuffix(suffix) for name in names if name.endswith(suffix))

    contents = {
        each.name: each.read_bytes()
        for each in files("rs_bnglgan.qgis_plugin").iterdir()
        if each.name.endswith((".py", ".txt", ".svg"))
    }
    contents["redaction.py"] = files("rs_bnglgan").joinpath("redaction.py").read_bytes()
    contents["metadata.txt"] += f"version={rs_bnglgan.__version__}\n".encode()
    contents["LICENSE"] = installed_text("licenses/LICENSE")
    starters = [DEFAULT_MODEL] if small else stems("models", ".rsgan")
    contents.update([] if program else [pack_wheel(starters)])
    recorded = {
        "version": rs_bnglgan.__version__,
        "program": program,
        "default": DEFAULT_MODEL,
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "starters": starters,
        "presets": stems("configs", ".toml"),
    }
    return contents | {"recorded.json": json.dumps(recorded, indent=2).encode()}


def _profiles(profile: str) -> list[Path]:
    """The folder given, or the profile of that name in each QGIS that this user has started."""
    if Path(profile).name != profile:
        candidates = [Path(profile)]
    else:
        candidates = [root / "profiles" / profile for root in _qgis_homes()]
    if found := [path for path in candidates if path.is_dir()]:
        return found
    raise OptionError(
        f"There is no QGIS profile at {candidates[0]}. Start QGIS once, or give --profile the "
        "folder that Settings > User Profiles > Open Active Profile Folder shows."
    )


def _qgis_homes() -> list[Path]:
    if custom := os.environ.get("QGIS_CUSTOM_CONFIG_PATH"):
        return [Path(custom)]
    home = Path.home()
    bases = {
        "win32": [Path(os.environ.get("APPDATA") or home / "AppData/Roaming")],
        "darwin": [home / "Library/Application Support"],
    }.get(sys.platform) or [
        Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share"),
        home / ".var/app/org.qgis.qgis/data",
    ]
    return [base / "QGIS" / version for base in bases for version in ("QGIS3", "QGIS4")]


def _write_zip(path: Path, contents: Mapping[str, bytes]) -> None:
    from .wheel import zipped

    write_whole(path, zipped({f"{_NAME}/{name}": contents[name] for name in sorted(contents)}))


def _install(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Swap in a whole new folder, so that no file of an earlier version stays."""
    with scratch_beside(folder) as scratch:
        try:
            (scratch / "new").mkdir()
            for name, content in contents.items():
                (scratch / "new" / name).write_bytes(content)
            if os.path.lexists(folder):
                folder.rename(scratch / "old")
            (scratch / "new").rename(folder)
        except OSError as error:
            raise OutputError(f"Cannot write {folder}: {error.strerror}.") from error
