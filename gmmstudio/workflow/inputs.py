"""Find the files that a job is about, and open them."""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gmmstudio.support.errors import InputError, unreadable
from gmmstudio.support.task import Task
from gmmstudio.workflow.kinds import KINDS, is_own_output, kind_name_of

if TYPE_CHECKING:
    from gmmstudio.model.kind import AnyEntry, AnyInput

# Hidden files, and the lock files of Microsoft Office.
_HIDDEN_PREFIXES = (".", "~$")


@dataclass(frozen=True)
class Found:
    """An input, with its place in the folder that was named; a file that was named has none."""

    path: Path
    relative: Path


class NothingLeft(InputError):
    """Every input was bad, and each has been reported."""

    def __init__(self) -> None:
        super().__init__("No input could be used.")


OnProblem = Callable[[InputError], None] | None
"""Told of each bad input, so that the rest can go on. With None, the first one raises."""


def problem_with(path: Path, error: Exception) -> InputError:
    """The error as an `InputError` that names this file."""
    if isinstance(error, MemoryError):
        cause = "there is not enough memory for it. Close other programs, or run fewer jobs."
        return InputError(cause, path)
    if isinstance(error, OSError):
        return unreadable(path, error)
    if isinstance(error, InputError) and error.path == path:
        return error
    return InputError(str(error), path)


@contextmanager
def reporting(path: Path, on_problem: OnProblem) -> Iterator[None]:
    """A failure inside becomes this file's problem."""
    try:
        yield
    except NothingLeft:
        pass
    except BrokenPipeError:  # of the output, and so no fault of this file
        raise
    except (InputError, OSError, MemoryError) as error:
        problem = problem_with(path, error)
        if on_problem is None:
            raise problem from error
        on_problem(problem)


@contextmanager
def naming(paths: Sequence[Path]) -> Iterator[None]:
    """An error about the data as a whole gets the name of its first file."""
    try:
        yield
    except NothingLeft:
        raise
    except InputError as error:
        if error.path is not None:
            raise
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        raise InputError(f"{paths[0]}{others}: {error}") from error


def kind_name_for(paths: Sequence[Path]) -> str:
    """The kind of the first file that was named, or else of most files in the folders."""
    for path in paths:
        if not path.is_dir() and (name := kind_name_of(path)):
            return name
    inside = (file for path in paths if path.is_dir() for file in _walk(path, None))
    counts = Counter(name for f in inside if (name := kind_name_of(f)) and not is_own_output(f))
    if counts:
        return counts.most_common(1)[0][0]
    first = paths[0]
    if first.is_dir():
        raise InputError("holds no file that can be opened. Choose another folder.", first)
    check_readable(first)
    for name, listing in KINDS.items():
        if first.suffix.lower() in listing.loose_suffixes.split():
            return name
    known = "; ".join(f"{each.title.lower()}: {each.suffixes}" for each in KINDS.values())
    raise InputError(f"its ending is not known. Give it one of these ({known}).", first)


def as_tree(files: Sequence[Path]) -> list[Found]:
    """Files in their places under the folder that holds them all."""
    places = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (keeps links)
    if len({place.anchor for place in places}) > 1:  # drives have no folder in common
        return [Found(file, Path(file.name)) for file in files]
    root = os.path.commonpath([place.parent for place in places])
    return [Found(file, place.relative_to(root)) for file, place in zip(files, places, strict=True)]


def find_inputs(
    paths: Sequence[Path | Found], kind_name: str, *, skip: Path | None = None
) -> list[Found]:
    """The files that were named, and those of this kind in the folders, each once.

    A scan leaves out the folder `skip`, hidden files and our own outputs. It keeps a folder that
    it cannot enter, so that opening it reports the loss.
    """
    found: dict[str, Found] = {}
    for path in paths:
        if isinstance(path, Found):
            matches = [path]
        elif path.is_dir():
            matches = [
                Found(file, file.relative_to(path))
                for file in _walk(path, skip and skip.resolve())
                if (kind_name_of(file) == kind_name and not is_own_output(file)) or file.is_dir()
            ]
        else:
            matches = [Found(path, Path(path.name))]
        for match in matches:
            found.setdefault(os.path.abspath(match.path), match)  # noqa: PTH100 (keeps links)
    if not found:
        listing = KINDS[kind_name]
        raise InputError(
            f"{', '.join(map(str, paths))}: holds no {listing.title.lower()} ({listing.suffixes}). "
            "Choose another folder."
        )
    return list(found.values())


def _walk(folder: Path, skip: Path | None, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links to folders, but for those that lead back up."""
    real = folder.resolve()
    if above and (real == skip or any(parent.is_relative_to(real) for parent in above)):
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: _natural_order(entry.name))
    except OSError as error:
        if not above:
            raise problem_with(folder, error) from error
        yield folder
        return
    for entry in entries:
        if entry.name.startswith(_HIDDEN_PREFIXES):
            continue
        if os.path.isdir(entry):  # noqa: PTH112 (never raises)
            yield from _walk(folder / entry.name, skip, (*above, real))
        else:
            yield folder / entry.name


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """slice2 comes before slice10."""
    parts = re.split("([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def check_readable(path: Path) -> None:
    """Refuse what is missing or locked, and pipes and devices, whose reading may never end."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            path.open("rb").close()
            return
    except OSError as error:
        raise problem_with(path, error) from error
    raise InputError("is not a regular file. Save its content to a file first.", path)


def open_source(entry: "AnyEntry", path: Path, options: Any) -> Any:
    check_readable(path)
    other = kind_name_of(path)
    if other not in (None, entry.name):
        raise InputError(
            f"this is {other} data, and the job is for {entry.name} data. "
            f"Give it {KINDS[entry.name].title.lower()} only.",
            path,
        )
    return entry.open(path, options)


def open_sources(
    entry: "AnyEntry", paths: Sequence[Path], options: Any, task: Task, on_problem: OnProblem = None
) -> list[Any]:
    sources = []
    for index, path in enumerate(paths):
        task.report(index / len(paths), f"Opening {path.name}")
        with reporting(path, on_problem):
            sources.append(open_source(entry, path, options))
    return sources


Result = TypeVar("Result")


def without_bad_inputs(
    step: Callable[[Sequence["AnyInput"]], Result],
    inputs: Sequence["AnyInput"],
    on_problem: OnProblem,
) -> tuple[Result, list["AnyInput"]]:
    """The result and the inputs that went into it."""
    kept = list(inputs)
    while kept:
        try:
            return step(kept), kept
        except InputError as error:
            named = [item for item in kept if item.source.path == error.path]
            if on_problem is None or not named:
                raise
            on_problem(error)
            kept = [item for item in kept if item is not named[0]]
    raise NothingLeft
