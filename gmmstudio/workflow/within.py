"""Find the file that says which part of an input counts."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gmmstudio.model.kind import AnyKind
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.fit import MarksReader
from gmmstudio.workflow.inputs import Found
from gmmstudio.workflow.kinds import kind_name_of

_WORDS = ("", ".regions", ".within", ".mask")
_OUTLINES = (".geojson", ".json")


def within_file(within: Path, path: Path) -> Path:
    """One file serves every input. In a folder, each has its own, in subfolders like its own."""
    if not within.is_dir():
        return within
    folders = path.absolute().parent.parts[1:]
    for depth in range(len(folders) + 1):
        beside = sorted(within.joinpath(*folders[depth:]).glob(f"{glob.escape(path.stem)}.*"))
        for name in (stem + word for stem in (path.name, path.stem) for word in _WORDS):
            for file in beside:
                is_usable = file.suffix.lower() in _OUTLINES or kind_name_of(file) == "image"
                if file.stem == name and is_usable and not file.samefile(path):
                    return file
    raise InputError(
        f"{within} has no {path.stem}.geojson, and no mask of that name. Add one.", path
    )


def without_region_files(found: Sequence[Found], within: Path | None) -> list[Found]:
    """A mask may lie in the folder of the images, or in a subfolder of it."""
    if within is None:
        return list(found)
    images = [item for item in found if not item.path.resolve().is_relative_to(within.resolve())]
    return images or list(found)


def confining(kind: AnyKind, within: Path | None, marks: MarksReader | None) -> MarksReader | None:
    """What reads an input's `marks`, and then its regions."""
    if within is None:
        return marks

    def read(item: Found, source: Any) -> Any:
        own = marks(item, source) if marks else None
        return kind.confine(own, within_file(within, item.path), source)

    return read
