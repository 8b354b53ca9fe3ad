"""What the window remembers from one launch to the next."""

from pathlib import Path
from typing import get_args

from PySide6.QtCore import QSettings

from gmmstudio.support.bundled import resource
from gmmstudio.support.checksums import digest
from gmmstudio.ui.widgets.theme import Scheme

RECENT_FILES = 8


def stored() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "gmmstudio", "window")


def stored_list(key: str) -> list[str]:
    names = stored().value(key, [], list)
    return names if isinstance(names, list) else []


def recent_paths() -> list[Path]:
    return [Path(name) for name in stored_list("recent")]


def remember_recent(path: Path | None) -> None:
    if path and not _is_sample(path):
        paths = dict.fromkeys([path.absolute(), *recent_paths()])
        stored().setValue("recent", [str(each) for each in paths][:RECENT_FILES])


def forget_recent() -> None:
    stored().remove("recent")


def scheme() -> Scheme:
    name = stored().value("theme")
    return next((each for each in get_args(Scheme) if each == name), "system")


def last_folder() -> str:
    return str(stored().value("folder", str(Path.home())))


def remember_folder(folder: Path) -> None:
    stored().setValue("folder", str(folder))


def _origin_key(purpose: str, origin: Path) -> str:
    return f"destinations/{digest(purpose, str(origin.absolute()))}"


def destination(purpose: str, origin: Path) -> Path | None:
    """The folder that was last chosen for results from the folder `origin`."""
    name = stored().value(_origin_key(purpose, origin))
    return Path(str(name)) if name else None


def remember_destination(purpose: str, origin: Path, folder: Path) -> None:
    stored().setValue(_origin_key(purpose, origin), str(folder))


def writable(suggested: Path) -> Path:
    """Results go beside their input, but not into the installation."""
    return Path(last_folder(), suggested.name) if _is_sample(suggested) else suggested


def _is_sample(path: Path) -> bool:
    return path.absolute().is_relative_to(resource())
