"""Make a virtual environment ready: `python3 packaging/set_up.py FOLDER [DEPENDENCY_GROUP...]`.

It runs on a bare Python, says what it installs, and does nothing when all is in place.
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What Qt's wheels link against but do not contain, and the Debian package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libX11.so.6": "libx11-6",
    "libXrandr.so.2": "libxrandr2",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libpulse.so.0": "libpulse0",
    "libva-drm.so.2": "libva-drm2",
    "libva.so.2": "libva2",
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libzstd.so.1": "libzstd1",
}

FIRST_FIT = """
import numpy as np
from gmmstudio.mixture import hidden_markov
from gmmstudio.mixture.kernel import ahead
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.mixture.scoring import classify
points = np.random.default_rng(0).normal(size=(200, 3))
classify(fit_mixture(points, 2).mixture, points)
points[0, 0] = np.nan  # missing values have a pass of their own
fit_mixture(points, 2)
ahead.compile_search()
hidden_markov.compile_kernels()
"""


def say(text: str) -> None:
    print(f"Set-up: {text}", file=sys.stderr, flush=True)


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def missing_system_packages() -> list[str]:
    packages = [package for library, package in QT_LIBRARIES.items() if not can_load(library)]
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        packages.append("fonts-dejavu-core")
    if find_spec("ensurepip") is None:
        packages.append(f"python3.{sys.version_info.minor}-venv")
    return packages


def install_system_packages(packages: list[str]) -> None:
    """A failure is not fatal here: the command line works without Qt's libraries."""
    names = " ".join(packages)
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if all(map(shutil.which, [*sudo, "apt-get"])):
        say(f"installing system packages with {' '.join([*sudo, 'apt-get'])}: {names}")
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=False)
        install = [*apt, "install", "--yes", "--no-install-recommends", *packages]
        if subprocess.run(install, check=False, stdout=subprocess.DEVNULL).returncode == 0:
            return
    say(f"these Debian packages, or their equivalents, are still needed: {names}")


def compile_modules(folder: Path, modules: Path) -> None:
    """Quicker than pip's own step: on all cores, and without the libraries' tests."""
    compiler = [folder / "bin" / "python", "-W", "ignore", "-m", "compileall", "-qq", "-j0"]
    subprocess.run([*compiler, "-x", "site-packages/.*/tests/", modules], check=False)


def install_python_packages(folder: Path, groups: list[str]) -> None:
    """A stamp for each group holds what it was installed from, so that a change reinstalls it."""
    state = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [folder / f"installed-{group}" for group in ["project", *groups]]
    if all(stamp.is_file() and stamp.read_text() == state for stamp in stamps):
        return
    if not (folder / "bin" / "pip").exists():
        say(f"creating the virtual environment {folder}")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    say(f"installing GMM Studio and its {' and '.join(['runtime', *groups])} packages in {folder}")
    pip = [folder / "bin" / "python", "-m", "pip", "--disable-pip-version-check", "install"]
    if groups:
        subprocess.run([*pip, "--quiet", "pip>=25.1"], check=True)  # the first with --group
    options = [f"--group={group}" for group in groups]
    subprocess.run([*pip, "--no-compile", "--editable", ".", *options], check=True, cwd=ROOT)
    compile_modules(folder, folder / "lib")
    say("compiling the engine for this computer")
    subprocess.run([folder / "bin" / "python", "-c", FIRST_FIT], check=True)
    for stamp in stamps:
        stamp.write_text(state)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("GMM Studio needs Python 3.11 or later. Name one: make PYTHON=python3.11 run")
    folder, *groups = sys.argv[1:]
    if sys.platform == "linux" and (packages := missing_system_packages()):
        install_system_packages(packages)
    try:
        install_python_packages(Path(folder).absolute(), groups)
    except subprocess.CalledProcessError:
        sys.exit("Set-up: failed, for the reason above. Correct that and run make again.")
    compile_modules(Path(folder), ROOT / "gmmstudio")


if __name__ == "__main__":
    main()
