"""Find out whether Qt can show a window, since it aborts the process where it cannot."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def obstacle() -> str | None:
    """Why no window can open, as a sentence, or None."""
    if sys.platform in ("win32", "darwin"):
        return None
    named = [entry.partition(":")[0] for entry in os.environ.get("QT_QPA_PLATFORM", "").split(";")]
    platforms = [name.lower() for name in named if name] or ["xcb", "wayland"]
    causes = [_platform_obstacle(name) for name in platforms]
    return causes[0] if all(causes) else None


def _platform_obstacle(name: str) -> str | None:
    if name == "xcb":
        return _x11_obstacle()
    if name.startswith("wayland"):
        return _wayland_obstacle()
    return _plugin_obstacle(name)


def _x11_obstacle() -> str | None:
    display = os.environ.get("DISPLAY")
    if not display:
        return "There is no display to open the window on."
    return _plugin_obstacle("xcb") or (
        None if _x11_answers() else f"The display {display} does not answer."
    )


def _x11_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    if xcb.xcb_connection_has_error(connection):
        xcb.xcb_disconnect(connection)
        return False
    # Left open: a server whose last client leaves resets, and would turn Qt away meanwhile.
    return True


def _wayland_obstacle() -> str | None:
    if cause := _plugin_obstacle("wayland"):
        return cause
    if "XDG_RUNTIME_DIR" in os.environ or os.environ.get("WAYLAND_DISPLAY", "").startswith("/"):
        wayland = ctypes.CDLL("libwayland-client.so.0")
        wayland.wl_display_connect.restype = ctypes.c_void_p
        if connection := wayland.wl_display_connect(None):
            wayland.wl_display_disconnect(ctypes.c_void_p(connection))
            return None
    return "No Wayland display answers."


def _plugin_obstacle(name: str) -> str | None:
    """Loading the plugin names the library that is missing, which Qt's own message does not."""
    package = find_spec("PySide6")
    if package is None or package.origin is None:
        return "PySide6 is not installed."
    plugins = Path(package.origin).parent / "Qt" / "plugins" / "platforms"
    if not plugins.is_dir():  # a distribution's Qt, whose packages see to its libraries
        return None
    plugin = min(plugins.glob(f"libq{name.partition('-')[0]}*.so"), default=None)
    if plugin is None:
        return f"Qt has no display platform {name!r}: unset QT_QPA_PLATFORM."
    try:
        ctypes.CDLL(str(plugin))
    except OSError as error:
        library = str(error).partition(":")[0]
        return f"The window needs the system library {library}: install it (see the manual)."
    return None
