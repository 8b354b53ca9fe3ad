"""One unit of a batch, from files to outputs. Threads and cluster workers both run this."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gmmstudio import __version__
from gmmstudio.model.kind import Labelled
from gmmstudio.support.atomic import KeptAside
from gmmstudio.support.checksums import digest
from gmmstudio.support.errors import Cancelled, InputError
from gmmstudio.support.notices import listening
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.workflow.batch.ledger import Finished
from gmmstudio.workflow.document.packing import pack
from gmmstudio.workflow.document.sources import checksum
from gmmstudio.workflow.inputs import OnProblem, reporting
from gmmstudio.workflow.label import Applier
from gmmstudio.workflow.outputs import chosen_exports, with_suffix, write_exports

Status = Literal["done", "skipped", "failed", "cancelled"]


@dataclass(frozen=True)
class Plan:
    """What every unit of a batch shares."""

    applier: Applier
    exports: tuple[str, ...]
    protected: Collection[str]
    again: bool
    key: str

    @classmethod
    def of(
        cls, applier: Applier, exports: Sequence[str], protected: Collection[str], again: bool
    ) -> "Plan":
        names = tuple(export.name for export in chosen_exports(applier.kind, exports))
        text, arrays = pack(
            (applier.own, applier.options, applier.marks, sorted(applier.fitted_on), names)
        )
        key = digest(__version__, text.decode(), hashlib.sha256(arrays).hexdigest())
        return cls(applier, names, protected, again, key)


@dataclass(frozen=True, slots=True)
class Item:
    """One input, with the stem of its outputs and what an earlier batch wrote there."""

    path: Path
    stem: Path
    name: str
    earlier: Finished | None


@dataclass(frozen=True, slots=True)
class FileResult:
    path: Path
    status: Status
    message: str = ""
    outputs: tuple[Path, ...] = ()
    entry: Finished | None = None
    cause: str = ""
    """A failure's message without the file's name."""
    kept_aside: int = 0
    """How many files in the way of its outputs were renamed. The message names them."""

    @staticmethod
    def of_failure(problem: InputError) -> "FileResult":
        assert problem.path is not None
        return FileResult(problem.path, "failed", str(problem), cause=problem.cause)

    @property
    def cells(self) -> dict[str, float | None]:
        """The file's numbers in the summary, by column title: of its first frame, in a series."""
        return self.rows[0]

    @property
    def rows(self) -> list[dict[str, float | None]]:
        return [{}] if self.entry is None else self.entry.rows

    @property
    def caution(self) -> str:
        return "" if self.entry is None else self.entry.caution

    @property
    def familiarity(self) -> float | None:
        """From 0 to 1, how like the file is to what the model was taught, if it can tell."""
        return self.cells.get("familiarity")


def apply_unit(plan: Plan, unit: Sequence[Item], task: Task = UNWATCHED) -> list[FileResult]:
    """A result for each item, in order. Only cancelling raises."""
    results: dict[Path, FileResult] = {}

    def fail(problem: InputError) -> None:
        failure = FileResult.of_failure(problem)
        results.setdefault(failure.path, failure)

    contents = {}
    for item in unit:
        with _guarded([item.path], fail):
            files = (item.path, *plan.applier.companions(item.path))
            contents[item.path] = "".join(checksum(path, task) for path in files)
    items = {item.path: item for item in unit if item.path in contents}
    shared = digest(plan.key, *contents.values())
    keys = {path: digest(shared, own) for path, own in contents.items()}
    for path, item in items.items():
        if item.earlier and item.earlier.key == keys[path] and not plan.again and _is_whole(item):
            results[path] = _result(item, "skipped", item.earlier)

    if len(results) < len(unit):
        labelling, writing = task.divided(0.5)
        with _guarded(list(items), fail):
            # The finished files of a speaker are read too, since the others' labels rest on them.
            for labelled in plan.applier.label_together(list(items), labelling, fail):
                if (path := labelled.source.path) not in results:
                    with _guarded([path], fail):
                        results[path] = _write(plan, items[path], keys[path], labelled, writing)
    return [results[item.path] for item in unit]


@contextmanager
def _guarded(paths: Sequence[Path], fail: OnProblem) -> Iterator[None]:
    """Whatever goes wrong with these files, a run of many hours goes on."""
    try:
        yield
    except Cancelled:
        raise
    except Exception as error:
        for path in paths:
            with reporting(path, fail):
                if isinstance(error, InputError | OSError | MemoryError):
                    raise
                logging.getLogger(__name__).info("%s failed", path, exc_info=True)
                raise InputError(f"failed unexpectedly ({error!r}). Please report this.") from error


def _write(
    plan: Plan, item: Item, key: str, labelled: Labelled[Any, Any], task: Task
) -> FileResult:
    kind = plan.applier.kind
    exports = chosen_exports(kind, plan.exports)
    suffixes = [export.suffix(labelled) for export in exports]
    notices = [kind.remark(labelled.assignment)]
    with listening(notices.append):
        rows = kind.summarize(labelled)
        write_exports(labelled, exports, item.stem, task, plan.protected)
    outputs = {suffix: _content(with_suffix(item.stem, suffix)) for suffix in suffixes}
    numbers: list[dict[str, float | None]] = [{t: float(c) for t, c in r.items()} for r in rows]
    entry = Finished(item.name, key, outputs, numbers, kind.caution(rows[0]))
    kept_aside = sum(isinstance(notice, KeptAside) for notice in notices)
    return replace(_result(item, "done", entry, " ".join(notices)), kept_aside=kept_aside)


def _result(item: Item, status: Status, entry: Finished, message: str = "") -> FileResult:
    outputs = tuple(with_suffix(item.stem, suffix) for suffix in entry.outputs)
    return FileResult(item.path, status, f"{entry.caution} {message}".strip(), outputs, entry)


def _content(output: Path) -> str:
    """Empty if there is nothing to read."""
    with suppress(InputError):
        return digest(checksum(output))
    return ""


def _is_whole(item: Item) -> bool:
    outputs = item.earlier.outputs if item.earlier else {}
    return all(_content(with_suffix(item.stem, suffix)) == was for suffix, was in outputs.items())
