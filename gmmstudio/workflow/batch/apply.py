"""Apply one model to many files: resumable, on all cores or on a cluster, with one summary."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from gmmstudio.support.checksums import digest
from gmmstudio.support.drafts import remove_abandoned_drafts
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.support.words import counted
from gmmstudio.workflow.batch.dask_cluster import run_on_cluster
from gmmstudio.workflow.batch.ledger import open_ledger
from gmmstudio.workflow.batch.scheduling import WorkUnit, run_units
from gmmstudio.workflow.batch.unit import FileResult, Item, Plan, Status, apply_unit
from gmmstudio.workflow.document.contents import AnyDocument
from gmmstudio.workflow.inputs import Found, find_inputs
from gmmstudio.workflow.joining import write_joined
from gmmstudio.workflow.kinds import SUMMARY_COLUMNS, SUMMARY_NAME, is_summary
from gmmstudio.workflow.label import Applier
from gmmstudio.workflow.outputs import chosen_exports, plan_outputs, prepare_folder, real_paths
from gmmstudio.workflow.within import without_region_files


@dataclass(frozen=True)
class Batch:
    results: tuple[FileResult, ...]
    summary: Path
    note: str = ""
    """How the model was changed to suit files other than its own."""
    joined: tuple[Path, ...] = ()
    """The tables that hold the rows of all the files."""

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self.results)

    def sentence(self) -> str:
        parts = [f"{counted(self.count('done'), 'file')} done"]
        if skipped := self.count("skipped"):
            parts.append(f"{skipped} skipped (finished earlier)")
        if failed := self.count("failed"):
            parts.append(f"{failed} failed")
        sentence = ", ".join(parts) + "."
        if doubtful := sum(bool(result.caution) for result in self.results):
            sentence += f" Check {counted(doubtful, 'unfamiliar file')}."
        if kept := sum(result.kept_aside for result in self.results):
            sentence += f" Kept {counted(kept, 'changed file')} aside, with “edited” in the name."
        return sentence

    def least_familiar_first(self) -> list[FileResult]:
        """The files that have results, in that order."""
        finished = [result for result in self.results if result.entry is not None]
        return sorted(finished, key=lambda r: 1 if r.familiarity is None else r.familiarity)


def apply_document(
    document: AnyDocument,
    paths: Sequence[Path | Found],
    out: Path,
    task: Task = UNWATCHED,
    *,
    exports: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    again: bool = False,
    within: Path | None = None,
    on_result: Callable[[FileResult], None] | None = None,
) -> Batch:
    """Label files and folder trees into `out`. `again` also redoes what is finished.

    `on_result` is called from the working threads. A cancelled batch still writes its summary.
    """
    applier = Applier.of(document, within)
    found = find_inputs(paths, document.kind, skip=out)
    found = without_region_files(found, within)
    stems = plan_outputs(found, out)
    plan = Plan.of(applier, exports, real_paths(stems), again)
    units = applier.kind.work_units(list(stems), applier.options)
    results = {path: FileResult(path, "cancelled") for path in stems}
    prepare_folder(out)

    with open_ledger(out) as ledger:

        def items_of(unit: WorkUnit) -> list[Item]:
            names = [digest(stems[path].relative_to(out).as_posix()) for path in unit]
            return [
                Item(path, stems[path], name, ledger.earlier(name))
                for path, name in zip(unit, names, strict=True)
            ]

        def record(finished: Sequence[FileResult]) -> bool:
            for result in finished:
                results[result.path] = result
                if result.status == "done" and result.entry is not None:
                    ledger.add(result.entry)
                if on_result is not None:
                    on_result(result)
            return all(result.status == "skipped" for result in finished)

        def work(unit: WorkUnit, step: Task) -> bool:
            return record(apply_unit(plan, items_of(unit), step))

        summary = _summary_path(out)
        try:
            if scheduler is None:
                run_units(work, units, task, jobs)
            else:
                run_on_cluster(scheduler, plan, list(map(items_of, units)), record, task, jobs)
        except BaseException:
            if any(result.status != "cancelled" for result in results.values()):
                with suppress(InputError):
                    summary_table(list(results.values())).write(summary)
            raise
        for folder in {out, *(stem.parent for stem in stems.values())}:
            remove_abandoned_drafts(folder)  # of workers that died during this run
        summary_table(list(results.values())).write(summary)
        written = {item: results[item.path].outputs for item in found}
        joined = write_joined(
            chosen_exports(applier.kind, plan.exports), written, out, plan.protected
        )
    return Batch(tuple(results.values()), summary, applier.note, tuple(joined))


def _summary_path(out: Path) -> Path:
    """A summary.csv that is the user's own is left alone."""
    names = (f"{number}.{SUMMARY_NAME}" if number > 1 else SUMMARY_NAME for number in count(1))
    return next(out / n for n in names if not (out / n).exists() or is_summary(out / n))


def summary_table(results: Sequence[FileResult]) -> Spreadsheet:
    titles = list(dict.fromkeys(title for each in results for row in each.rows for title in row))
    rows = (
        [result.path, result.status, result.message, *map(row.get, titles)]
        for result in results
        for row in result.rows
    )
    return Spreadsheet([*SUMMARY_COLUMNS, *titles], rows)
