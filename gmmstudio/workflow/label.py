"""Label inputs with a model, one unit of work at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace
from numpy.typing import ArrayLike

from gmmstudio.model.kind import AnyInput, AnyKind, History, Input, Labelled, Scored
from gmmstudio.model.model import AnyModel
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.workflow.document.contents import AnyDocument
from gmmstudio.workflow.document.sources import checksum, located
from gmmstudio.workflow.inputs import (
    NothingLeft,
    OnProblem,
    find_inputs,
    open_source,
    reporting,
    without_bad_inputs,
)
from gmmstudio.workflow.kinds import load_kind
from gmmstudio.workflow.within import within_file


def units_of(kind: AnyKind, inputs: Sequence[AnyInput], options: Any) -> list[list[AnyInput]]:
    """The inputs that must be labelled together."""
    by_path = {item.source.path: item for item in inputs}
    return [[by_path[path] for path in unit] for unit in kind.work_units(list(by_path), options)]


def label_unit(
    kind: AnyKind,
    model: AnyModel,
    unit: Sequence[AnyInput],
    task: Task,
    on_problem: OnProblem = None,
    history: History | None = None,
) -> list[Labelled[Any, Any]]:
    try:
        assignments, kept = without_bad_inputs(
            lambda kept: kind.assign(model, kept, task), unit, on_problem
        )
    except NothingLeft:
        return []
    return [
        Labelled(model, item.source, assignment, history)
        for item, assignment in zip(kept, assignments, strict=True)
    ]


def label_inputs(
    kind: AnyKind,
    model: AnyModel,
    inputs: Sequence[AnyInput],
    options: Any,
    task: Task,
    on_problem: OnProblem = None,
) -> Iterator[Labelled[Any, Any]]:
    for unit, step in task.each(units_of(kind, inputs, options)):
        yield from label_unit(kind, model, unit, step, on_problem)


def model_of(document: AnyDocument) -> AnyModel:
    if document.model is None:
        raise InputError("This document holds no model. Fit one, and save it again.")
    return document.model


def with_options(document: AnyDocument, values: Mapping[str, Any]) -> AnyDocument:
    """The document with options changed by name, in its settings and in its recipe's copy."""
    options, model = document.settings.options, model_of(document)
    if any(values.values()):
        load_kind(document.kind).fetch_for(values)
    copies = {
        name: with_fields(value, values)
        for name, value in asdict(model.recipe).items()
        if isinstance(value, type(options))
    }
    return replace(
        document,
        settings=replace(document.settings, options=with_fields(options, values)),
        model=replace(model, recipe=replace(model.recipe, **copies)),
    )


@dataclass(frozen=True)
class Applier:
    """A model in its two forms: for the sources that it was made on, and for all others."""

    kind_name: str
    options: Any
    own: AnyModel
    general: AnyModel
    note: str
    """How the general form differs, if it does."""
    marks: Mapping[str, Any]
    """The marks on the document's sources, by checksum; for copies of one file, also by place."""
    history: History
    fitted_on: frozenset[str]
    """The checksums of the model's own sources."""
    within: Path | None

    @classmethod
    def of(cls, document: AnyDocument, within: Path | None = None) -> "Applier":
        model = model_of(document)
        general, note = load_kind(document.kind).for_other_files(model)
        own = [source for source in document.sources if source.marks or not source.applied]
        fitted_on = frozenset(source.sha256 for source in own if not source.applied)
        # A further copy of a file that was open twice gets the marks of one that has some.
        marks = {s.sha256: s.marks for s in sorted(own, key=lambda s: s.marks is not None)}
        marks |= {s.sha256 + s.path: s.marks for s in own if s.marks is not marks[s.sha256]}
        sweep = document.sweep.sweep if document.sweep else None
        is_joint = sum(not source.applied for source in own) > 1
        history = History(document.settings, sweep, document.bootstrap, is_joint)
        options, within = document.settings.options, within and within.absolute()
        return cls(document.kind, options, model, general, note, marks, history, fitted_on, within)

    @property
    def kind(self) -> AnyKind:
        return load_kind(self.kind_name)

    def companions(self, path: Path) -> list[Path]:
        """The other files that change an input's result."""
        regions = [within_file(self.within, path)] if self.within else []
        return [*self.kind.companions(path, self.options), *regions]

    def note_for(self, labelled: Labelled[Any, Any]) -> str:
        change = "" if labelled.model is self.own else self.note
        return f"{change} {self.kind.remark(labelled.assignment)}".strip()

    def label_together(
        self, unit: Sequence[Path], task: Task = UNWATCHED, on_problem: OnProblem = None
    ) -> list[Labelled[Any, Any]]:
        """Label one of the kind's units of work."""
        kind, inputs, all_own = self.kind, [], True
        for path in unit:
            with reporting(path, on_problem):
                source, content = open_source(kind.entry, path, self.options), checksum(path, task)
                marks = self.marks.get(content + str(located(path)), self.marks.get(content))
                if self.within is not None:
                    marks = kind.confine(marks, within_file(self.within, path), source)
                inputs.append(Input(source, marks))
                all_own &= content in self.fitted_on
        model, history = (self.own, self.history) if all_own else (self.general, None)
        return label_unit(kind, model, inputs, task, on_problem, history)

    def label_files(
        self, files: Sequence[Path], task: Task = UNWATCHED, on_problem: OnProblem = None
    ) -> Iterator[Labelled[Any, Any]]:
        for unit, step in task.each(self.kind.work_units(files, self.options)):
            yield from self.label_together(unit, step, on_problem)

    def label_array(self, array: ArrayLike, *, is_own: bool = False) -> Labelled[Any, Any]:
        source = self.kind.from_array(array, self.options)
        model, history = (self.own, self.history) if is_own else (self.general, None)
        marks = self.kind.confine(None, self.within, source) if self.within else None
        return label_unit(self.kind, model, [Input(source, marks)], UNWATCHED, None, history)[0]


def score_files(
    document: AnyDocument, paths: Sequence[Path], task: Task, on_problem: OnProblem = None
) -> Scored:
    """Compare the model's labels with the references of these files and folders."""
    applier = Applier.of(document)
    files = [item.path for item in find_inputs(paths, document.kind)]
    return applier.kind.score(applier.own, applier.label_files(files, task, on_problem))
