"""The one table of the kinds of data. A kind's package loads when it is first needed."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from gmmstudio.image.options import ImageOptions
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.atomic import is_kept_aside
from gmmstudio.support.errors import InputError
from gmmstudio.table.options import TableOptions

if TYPE_CHECKING:
    from gmmstudio.model.kind import AnyEntry, AnyKind

DOCUMENT_SUFFIX = ".gmm"
SUMMARY_NAME = "summary.csv"
SUMMARY_COLUMNS = ("file", "status", "message")


@dataclass(frozen=True)
class Listing:
    """A kind's light facts. Its package has `entry.ENTRY` and `kind.KIND`."""

    title: str
    suffixes: str
    """The endings of its files, with spaces between."""
    outputs: str
    """What our own files with these endings have after the stem. Folder scans skip them."""
    options: type[Struct]
    loose_suffixes: str = ""
    """Endings that are taken for this kind in a file that is named, but not in a folder."""


KINDS = {
    "image": Listing(
        "Images",
        ".png .jpg .jpeg .jpe .jfif .tif .tiff .bmp .gif .webp .heic .heif .avif .ppm .pgm",
        "mask strokes overlay cutout probabilities classes objects",
        ImageOptions,
    ),
    "speech": Listing(
        "Recordings",
        ".wav .flac .mp3 .m4a .aac .ogg .oga .opus .webm .aif .aiff .aifc .sph .au .caf .wma .mp4",
        "examples",
        SpeechOptions,
    ),
    "table": Listing(
        "Tables",
        ".csv .tsv .xlsx .sav .zsav .dta",
        "clusters imputed probabilities profiles bootstrap classes measurements objects "
        "outcomes covariates units vowels words summary",
        TableOptions,
        loose_suffixes=".txt .tab .dat",
    ),
}


def load_entry(name: str) -> "AnyEntry":
    if name not in KINDS:
        raise InputError(f"This version has no {name!r} data. Update GMM Studio.")
    entry: AnyEntry = import_module(f"gmmstudio.{name}.entry").ENTRY
    return entry


def load_kind(name: str) -> "AnyKind":
    """Slow the first time, since it loads the compiler and the kind's libraries."""
    kind: AnyKind = import_module(f"gmmstudio.{load_entry(name).name}.kind").KIND
    return kind


def kind_name_of(path: Path) -> str | None:
    """The kind that the file's ending stands for."""
    suffix = path.suffix.lower()
    return next((name for name, entry in KINDS.items() if suffix in entry.suffixes.split()), None)


def is_document(path: Path) -> bool:
    return path.suffix.lower() == DOCUMENT_SUFFIX


def is_own_output(path: Path) -> bool:
    """Whether the file is one that this program writes, and so no input for a folder scan."""
    if is_kept_aside(path):
        return True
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
