"""The one table of the kinds of data. A kind's package loads when it is first needed."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from gmmstudio.errors import InputError

if TYPE_CHECKING:
    from gmmstudio.model.kind import AnyKind

DOCUMENT_SUFFIX = ".gmm"
SUMMARY_NAME = "summary.csv"
SUMMARY_COLUMNS = ("file", "status", "message")


@dataclass(frozen=True)
class KindEntry:
    """`gmmstudio.NAME.kind` holds the kind, as `KIND`, and `gmmstudio.ui.NAME` its workspace."""

    title: str
    suffixes: str
    """The endings of its files, with spaces between."""
    outputs: str
    """What our own files with these endings have after the stem. Folder scans skip them."""
    command: str
    """The module of `gmmstudio.cli` that fits this kind, and declares its options."""
    loose_suffixes: str = ""
    """Endings that are taken for this kind in a file that is named, but not in a folder."""


KINDS = {
    "image": KindEntry(
        "Images",
        ".png .jpg .jpeg .jpe .jfif .tif .tiff .bmp .gif .webp .heic .heif .avif .ppm .pgm",
        "mask strokes overlay cutout probabilities classes",
        "segment",
    ),
    "speech": KindEntry(
        "Recordings",
        ".wav .flac .mp3 .m4a .aac .ogg .oga .opus .webm .aif .aiff .aifc .sph .au .caf .wma .mp4",
        "examples",
        "units",
    ),
    "table": KindEntry(
        "Tables",
        ".csv .tsv .xlsx",
        "clusters imputed classes measurements units summary",
        "cluster",
        loose_suffixes=".txt .tab .dat",
    ),
}


def load_kind(name: str) -> "AnyKind":
    if name not in KINDS:
        raise InputError(f"This version has no {name!r} data. Update GMM Studio.")
    kind: AnyKind = import_module(f"gmmstudio.{name}.kind").KIND
    return kind


def kind_name_of(path: Path) -> str | None:
    """The kind that the file's ending stands for."""
    suffix = path.suffix.lower()
    return next((name for name, entry in KINDS.items() if suffix in entry.suffixes.split()), None)


def is_document(path: Path) -> bool:
    return path.suffix.lower() == DOCUMENT_SUFFIX


def is_own_output(path: Path) -> bool:
    """Whether the file is one that this program writes, and so no input for a folder scan."""
    if path.name == SUMMARY_NAME:
        return is_summary(path)
    name = kind_name_of(path)
    word = Path(path.stem).suffix.removeprefix(".").lower()
    return name is not None and word in KINDS[name].outputs.split()


def is_summary(path: Path) -> bool:
    """Whether the file starts as the summary of a batch does."""
    header = ",".join(SUMMARY_COLUMNS)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(len(header)) == header
    except OSError:
        return False
