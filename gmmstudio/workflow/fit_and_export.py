"""Fit files and write their results: the whole job of a command that starts with no model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.kind import AnyKind, History, Labelled
from gmmstudio.model.settings import AnySettings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.workflow.batch.scheduling import run_units
from gmmstudio.workflow.document.gmmfile import save_document
from gmmstudio.workflow.fit import FittedInputs, MarksReader, fit_inputs, open_inputs
from gmmstudio.workflow.inputs import Found, naming, reporting
from gmmstudio.workflow.joining import write_joined
from gmmstudio.workflow.label import label_unit, units_of
from gmmstudio.workflow.outputs import (
    AnyExport,
    check_target,
    plan_outputs,
    prepare_folder,
    real_paths,
    write_exports,
)
from gmmstudio.workflow.rows import with_sorted_results

FIT_SHARE = 0.6
"""How much of the progress bar comes before the labelling."""


@dataclass(frozen=True)
class FitAndExport:
    """The callbacks may be called from several threads."""

    kind: AnyKind
    settings: AnySettings
    exports: Sequence[AnyExport]
    marks: MarksReader | None
    save: Path | None
    on_fitted: Callable[[FittedInputs], None]
    on_written: Callable[[Labelled[Any, Any], Sequence[Path]], None]
    on_problem: Callable[[InputError], None]
    examine: Callable[[FittedInputs, Task], Bootstrap] | None = None

    def run(
        self,
        found: Sequence[Found],
        out: Path,
        task: Task,
        *,
        joint: bool,
        also_read: Sequence[Path] = (),
    ) -> list[Path]:
        """One model for all the files if `joint`, and else one for each.

        `also_read` are further files, such as strokes, that must not be overwritten. Returns the
        tables that join those of all the inputs.
        """
        stems = plan_outputs(found, out)
        prepare_folder(out)
        places = {item.path: item for item in found}
        check_target(self.save, places)
        protected = real_paths([*places, *also_read])
        written: dict[Path, Sequence[Path]] = {}

        def fit_together(paths: Sequence[Path], step: Task) -> None:
            written.update(self._fit_and_write([places[p] for p in paths], stems, protected, step))

        def fit_alone(paths: Sequence[Path], step: Task) -> None:
            with reporting(paths[0], self.on_problem):
                fit_together(paths, step)

        if len(found) == 1:
            fit_alone(list(places), task)
        elif joint:
            with naming(list(places)):
                fit_together(list(places), task)
        else:
            run_units(fit_alone, [[path] for path in places], task)
        files = {item: written.get(item.path, ()) for item in found}
        return write_joined(self.exports, files, out, protected)

    def _save(self, outcome: FittedInputs, bootstrap: Bootstrap | None, task: Task) -> None:
        if self.save is not None:
            with reporting(self.save, self.on_problem):
                document = outcome.document(self.kind, self.settings, task)
                save_document(replace(document, bootstrap=bootstrap), self.save, as_fitted=True)

    def _fit_and_write(
        self,
        found: Sequence[Found],
        stems: Mapping[Path, Path],
        protected: Collection[str],
        task: Task,
    ) -> dict[Path, Sequence[Path]]:
        written: dict[Path, Sequence[Path]] = {}
        options = self.settings.options
        inputs = open_inputs(self.kind, found, options, task, self.on_problem, self.marks)
        fit_share = FIT_SHARE / 10 if self.examine else FIT_SHARE
        fitting = task.part(0, fit_share)
        outcome = fit_inputs(self.kind, inputs, self.settings, fitting, self.on_problem)
        sorting = task.part(fit_share, fit_share)
        outcome = with_sorted_results(self.kind, outcome, self.settings, sorting)
        self.on_fitted(outcome)
        self._save(outcome, None, task)
        model, evidence = outcome.fitted.model, None
        if self.examine:
            evidence = self.examine(outcome, task.part(fit_share, FIT_SHARE))
            self._save(outcome, evidence, task)
        history = History(self.settings, outcome.fitted.sweep, evidence, len(outcome.inputs) > 1)
        units = units_of(self.kind, outcome.inputs, options)
        waiting = {item.source.path: item for unit in units for item in unit}
        paths = [[item.source.path for item in unit] for unit in units]
        # A source keeps what it has decoded, so each must be let go once it is written.
        del inputs, outcome, units

        def write(unit: Sequence[Path], step: Task) -> None:
            items = [waiting.pop(path) for path in unit]
            labelling, writing = step.divided(0.5)
            for result in label_unit(self.kind, model, items, labelling, self.on_problem, history):
                path = result.source.path
                with reporting(path, self.on_problem):
                    files = write_exports(result, self.exports, stems[path], writing, protected)
                    written[path] = files
                    self.on_written(result, files)

        run_units(write, paths, task.part(FIT_SHARE, 1))
        return written
