"""The one runner behind `segment`, `units` and `cluster`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gmmstudio.cli.options import configured
from gmmstudio.cli.terminal import watching
from gmmstudio.model.settings import MAX_REPLICATES, MIN_REPLICATES, Settings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.workflow.inputs import find_inputs
from gmmstudio.workflow.kinds import load_kind

if TYPE_CHECKING:
    from gmmstudio.model.bootstrap_results import Bootstrap
    from gmmstudio.model.kind import AnyKind, Labelled
    from gmmstudio.workflow.fit import FittedInputs, MarksReader
    from gmmstudio.workflow.outputs import AnyExport

BOOTSTRAP = click.Option(
    ["--bootstrap"],
    metavar="N",
    type=click.IntRange(MIN_REPLICATES, MAX_REPLICATES),
    help="Test a table's K, and its classes' stability, by N replicates, such as 199.",
)


def run_fit(
    kind_name: str,
    values: Mapping[str, Any],
    *,
    joint: bool = True,
    marks: "MarksReader | None" = None,
    remarks: "Callable[[Labelled[Any, Any]], Iterable[str]] | None" = None,
    replicates: int | None = None,
    within: Path | None = None,
    more_exports: Sequence[str] = (),
) -> None:
    """Fit and export. `values` are those of `options.fit_parameters`, and the kind's options.

    `remarks` gives more lines of output. With `replicates`, each model is bootstrapped before its
    exports are written.
    """
    from gmmstudio.workflow.fit_and_export import FitAndExport
    from gmmstudio.workflow.reports import BOOTSTRAP_EXPORT
    from gmmstudio.workflow.within import confining, without_region_files

    given = dict(values)
    paths, out, save, names, quiet = map(given.pop, ("paths", "out", "save", "exports", "quiet"))
    with watching(quiet) as terminal:
        kind = load_kind(kind_name)
        settings = configured(Settings(options=kind.entry.default_options()), given)
        exports = usable_exports(kind, [*(names or [kind.exports[0].name]), *more_exports])
        found = without_region_files(find_inputs(paths, kind_name, skip=out), within)
        marks = confining(kind, within, marks)
        if save is not None and not joint and len(found) > 1:
            raise click.UsageError("--save keeps one model. Give one input, or add --joint.")

        def fitted(outcome: "FittedInputs") -> None:
            where = "" if joint or len(found) == 1 else f"{outcome.inputs[0].source.path}: "
            terminal.notes(where + line for line in (*outcome.notes, outcome.sentence()))

        def written(labelled: "Labelled[Any, Any]", files: Sequence[Path]) -> None:
            for line in (*files, *(remarks(labelled) if remarks else ())):
                terminal.result(line)

        def examine(outcome: "FittedInputs", task: Task) -> "Bootstrap":
            from gmmstudio.model.bootstrap import bootstrap

            assert replicates is not None
            if len(found) == 1 or joint:  # else other tables are still to be fitted
                terminal.stop_on_interrupt()
            model, seed = outcome.fitted.model, settings.fit.seed
            return bootstrap(
                kind, outcome.features, model, replicates, seed, task, outcome.fitted.sweep
            )

        run = FitAndExport(kind, settings, exports, marks, save, fitted, written, terminal.problem)
        if replicates:
            run = replace(run, exports=(*exports, BOOTSTRAP_EXPORT), examine=examine)
        own = click.get_current_context().params
        read = [
            value for name, value in own.items() if name not in values and isinstance(value, Path)
        ]
        for table in run.run(found, out, terminal.task, joint=joint, also_read=read):
            terminal.result(table)


def usable_exports(kind: "AnyKind", names: Sequence[str] | None) -> "tuple[AnyExport, ...]":
    from gmmstudio.workflow.outputs import chosen_exports

    try:
        return chosen_exports(kind, names or ())
    except InputError as error:
        raise click.UsageError(str(error)) from error
