"""The one table of the kinds of data. A kind's package loads when it is first needed."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from gmmstudio.errors import InputError

if TYPE_CHECKING:
    from gmmstudio.model.kind import AnyKind

DOCUMENT_SUFFIX = ".gmm"


@dataclass(frozen=True)
class KindEntry:
    """`gmmstudio.NAME.kind` holds the kind, as `KIND`, and `gmmstudio.ui.NAME` its workspace."""

    title: str
    suffixes: str
    """The endings of its files, with spaces between."""
    outputs: str
    """What our own files have between the stem and the ending, which folder scans skip."""


KINDS = {
    "image": KindEntry(
        "Images",
        ".png .jpg .jpeg .jpe .jfif .tif .tiff .bmp .gif .webp .heic .heif .avif .ppm .pgm",
        "mask strokes overlay cutout probabilities classes measurements",
    ),
    "speech": KindEntry(
        "Recordings",
        ".wav .flac .mp3 .m4a .aac .ogg .oga .opus .webm .aif .aiff .aifc .sph .au .caf .wma .mp4",
        "units examples",
    ),
    "table": KindEntry("Tables", ".csv .tsv .xlsx", "clusters"),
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
