"""Gather the licences of everything that went into the one-folder build."""

import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent
LICENSE_FILE = re.compile(r"licen[cs]e|copying|notice|patents", re.IGNORECASE)


def write_licenses(sources: Iterable[Path], folder: Path) -> None:
    """`sources` are the files that were bundled, where they lie on this machine."""
    bundled = set(sources)
    shutil.copytree(HERE / "licenses", folder, dirs_exist_ok=True)
    shutil.copy(HERE.parent / "LICENSE", folder / "GMM-Studio.txt")
    shutil.copy(Path(sysconfig.get_path("stdlib")) / "LICENSE.txt", folder / "Python.txt")
    rows = [*_python_packages(bundled, folder), *_system_packages(bundled, folder)]
    with (folder / "README.md").open("a", encoding="utf-8") as index:
        print("\n| Part | Licence |\n|---|---|", *sorted(rows, key=str.lower), sep="\n", file=index)


def _python_packages(bundled: set[Path], folder: Path) -> Iterable[str]:
    for package in metadata.distributions():
        files = package.files or []
        if package.name.lower() != "pyinstaller" and bundled.isdisjoint(f.locate() for f in files):
            continue
        for file in files:
            if LICENSE_FILE.search(file.name) and file.suffix not in (".py", ".pyc"):
                target = folder / package.name / "-".join(file.parts[1:])
                target.parent.mkdir(exist_ok=True)
                shutil.copy(file.locate(), target)
        yield f"| {package.name} {package.version} | {_license_name(package.metadata)} |"


def _license_name(facts: metadata.PackageMetadata) -> str:
    classes = [c for c in facts.get_all("Classifier", []) if c.startswith("License ::")]
    names = facts.get_all("License-Expression") or [c.rpartition(" :: ")[2] for c in classes]
    return ", ".join(names) or facts.get("License", "see its folder").splitlines()[0]


def _system_packages(bundled: set[Path], folder: Path) -> Iterable[str]:
    """The libraries taken from the system, where it is one that can name their packages."""
    names = [f"*/{p.resolve().name}" for p in bundled if re.match(r"(/usr)?/lib/.*\.so", str(p))]
    if not names or not shutil.which("dpkg-query"):
        return
    found = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True)
    for package in {line.partition(":")[0] for line in found.stdout.splitlines()}:
        text = Path("/usr/share/doc", package, "copyright")
        if text.is_file():
            (folder / "system").mkdir(exist_ok=True)
            shutil.copy(text, folder / "system" / f"{package}.txt")
            yield f"| {package} | system/{package}.txt |"
