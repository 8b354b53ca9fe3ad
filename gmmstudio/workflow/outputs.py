"""Name the files that a job writes, and write them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from gmmstudio.model.kind import AnyKind, Export, Labelled
from gmmstudio.support.atomic import refuse_protected
from gmmstudio.support.drafts import draft_beside
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.workflow.inputs import Found

AnyExport = Export[Any, Any]


def plan_outputs(found: Sequence[Found], out: Path) -> dict[Path, Path]:
    """For each input, the path to which an export adds its suffix.

    Inputs that would share one keep their endings, or else go under their folders' names.
    """
    stems = {item: item.relative.with_suffix("") for item in found}
    for tell_apart in (_with_ending, _under_folder_name):
        for group in _clashes(stems):
            stems.update(tell_apart(group, stems))
    for first, second, *_ in _clashes(stems):
        raise InputError(
            f"{first.path} and {second.path} would be written to the same file. "
            "Rename one, or give a folder that holds both."
        )
    return {item.path: out / stem for item, stem in stems.items()}


def _folded(path: Path) -> str:
    """Windows and macOS take names for the same that differ only in case or in composition."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _clashes(stems: dict[Found, Path]) -> list[list[Found]]:
    groups = defaultdict(list)
    for item, stem in stems.items():
        groups[_folded(stem)].append(item)
    return [group for group in groups.values() if len(group) > 1]


def _with_ending(group: list[Found], stems: dict[Found, Path]) -> dict[Found, Path]:
    endings = {item.path.suffix.lower() for item in group}
    return {item: item.relative for item in group} if len(endings) > 1 else {}


def _under_folder_name(group: list[Found], stems: dict[Found, Path]) -> dict[Found, Path]:
    return {
        item: item.path.absolute().parents[len(item.relative.parts) - 1].resolve().name
        / stems[item]
        for item in group
    }


def prepare_folder(folder: Path) -> None:
    """Make the folder, so that one that cannot be written is refused before any work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        trial = draft_beside(folder / "trial")
        trial.touch()
        trial.unlink(missing_ok=True)
    except OSError as error:
        cause = "a file has this name" if folder.is_file() else error.strerror
        raise InputError(
            f"cannot be written to ({cause}). Choose another folder.", folder
        ) from error


def chosen_exports(kind: AnyKind, names: Sequence[str]) -> tuple[AnyExport, ...]:
    """The exports of these names; with none, the kind's default."""
    offered = {export.name: export for export in kind.exports}
    for name in names:
        if name not in offered:
            raise InputError(
                f"There is no export {name!r} for {kind.name} data. "
                f"Choose from: {', '.join(offered)}."
            )
    return tuple(offered[name] for name in dict.fromkeys(names)) or kind.exports[:1]


def real_paths(paths: Iterable[Path]) -> frozenset[str]:
    """The form in which `write_exports` takes the files that it must leave alone."""
    return frozenset(map(os.path.realpath, paths))


def refuse_overwriting(target: Path, protected: Collection[str]) -> None:
    if os.path.realpath(target) in protected:
        raise InputError("is an input, so it is not overwritten. Write somewhere else.", target)


def check_target(target: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file to be written that is an input or cannot be written."""
    if target is not None:
        refuse_overwriting(target, real_paths(inputs))
        refuse_protected(target)
        prepare_folder(target.parent)


def with_suffix(stem: Path, suffix: str) -> Path:
    """Unlike `Path.with_suffix`, it keeps all of a stem that has a dot in it."""
    return stem.with_name(stem.name + suffix)


def write_exports(
    labelled: Labelled[Any, Any],
    exports: Sequence[AnyExport],
    stem: Path,
    task: Task,
    protected: Collection[str] = (),
) -> list[Path]:
    """Write each export to `stem` plus its suffix, and return the paths."""
    writers: dict[Path, Callable[[Labelled[Any, Any], Path, Task], None]] = {}
    for export in exports:
        target = with_suffix(stem, export.suffix(labelled))
        refuse_overwriting(target, protected or real_paths([labelled.source.path]))
        writers.setdefault(target, export.write)
    for (target, write), step in task.each(writers.items()):
        step.report(0, f"Writing {target.name}")
        write(labelled, target, step)
    return list(writers)
