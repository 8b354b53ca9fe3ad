"""Open data files: as new work, beside the open ones, or for the present model to label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import is_
from pathlib import Path
from typing import Literal, Protocol

from gmmstudio.model.kind import AnyInput, AnyKind, Input
from gmmstudio.model.settings import Settings
from gmmstudio.state import deferred, lazy
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Notifier, Purpose
from gmmstudio.state.labelling import label
from gmmstudio.state.snapshot import Basis, Phase, State
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.errors import InputError, SettingNeeded
from gmmstudio.support.task import Task
from gmmstudio.workflow.document.sources import located
from gmmstudio.workflow.inputs import find_inputs, kind_name_for, open_sources
from gmmstudio.workflow.kinds import DOCUMENT_SUFFIX

OPEN = Purpose("Opening", outlives_work=True)
OPENING_SHARE = 0.2  # of the progress bar; the rest is decoding
LISTED_PROBLEMS = 3
AS_NEW_WORK = "Open as new work"

Intent = Literal["open", "add", "apply", "anew"]


class Unsuited(InputError):
    """A file that can be read, but that the open model cannot label."""


class Keeper(Protocol):
    """Looks after saved and unsaved work, which takes questions to the user."""

    def load(self, path: Path, then: Callable[[], object]) -> None: ...

    def confirm_leaving(self, then: Callable[[], object]) -> None: ...

    def ask_setting(self, wanted: SettingNeeded) -> str | None: ...


def problems_message(problems: Sequence[InputError]) -> str:
    lines = [str(problem) for problem in problems[:LISTED_PROBLEMS]]
    if rest := len(problems[LISTED_PROBLEMS:]):
        lines.append(f"And {rest} more could not be used.")
    return "\n".join(lines)


def report_problems(controller: Controller, problems: Sequence[InputError]) -> None:
    if problems:
        controller.failed.emit(problems_message(problems))


class Opener:
    """Files are decoded before anything is replaced, so a bad one leaves the open work as it is."""

    def __init__(self, controller: Controller, documents: Keeper) -> None:
        self.began = Notifier[[Path]]()
        """With the one file or folder that new work was opened on."""
        self._controller = controller
        self._documents = documents

    def open(self, paths: Sequence[Path]) -> None:
        """A loaded, painted or named model labels files of its kind; else they are new work."""
        saved = [path for path in paths if path.suffix.lower() == DOCUMENT_SUFFIX]
        data = [path for path in paths if path not in saved]
        if saved:
            self._documents.load(saved[0], then=lambda: self.open(data))
        elif data:
            self._start(data, "open")

    def add(self, paths: Sequence[Path]) -> None:
        """More files for the open work; a model that nobody has worked on is fitted to them all."""
        if paths:
            self._start(paths, "add")

    def apply(self, paths: Sequence[Path]) -> None:
        """More files for the open model to label, whether or not anybody has worked on it."""
        self._start(paths, "apply")

    def _start(self, paths: Sequence[Path], intent: Intent, **values: str) -> None:
        controller, state = self._controller, self._controller.state
        paths, problems = [path.absolute() for path in paths], list[InputError]()
        keeps_model = state.model is not None and (state.is_reused or state.is_painted)
        joining = keeps_model if intent == "open" else intent != "anew"
        applying = keeps_model or intent == "apply"

        def work(task: Task) -> State | tuple[AnyInput, ...] | SettingNeeded | Unsuited:
            task.report(0, f"Opening {paths[0].name}")
            kind = deferred.kind_named(kind_name_for(paths))
            controller.prepare(kind.name)
            if joining and kind is state.kind:
                return _open_beside(state, paths, applying, problems, task)
            try:
                return _open_fresh(kind, paths, values, problems, task)
            except SettingNeeded as wanted:
                return wanted

        def begin(fresh: State) -> None:
            controller.begin(fresh)
            if len(paths) == 1:
                self.began.emit(paths[0])
            report_problems(controller, problems)

        def done(opened: State | tuple[AnyInput, ...] | SettingNeeded | Unsuited) -> None:
            if isinstance(opened, State):
                self._documents.confirm_leaving(lambda: begin(opened))
            elif isinstance(opened, SettingNeeded):
                if (answer := self._documents.ask_setting(opened)) is not None:
                    self._start(paths, "anew", **{opened.setting: answer})
            elif isinstance(opened, Unsuited):
                controller.offered.emit(
                    str(opened), AS_NEW_WORK, partial(self._start, paths, "anew")
                )
            elif state.kind is controller.state.kind:
                is_added = self._join(opened, applying)
                if is_added and intent == "open":
                    self._offer_own_work(paths)
                report_problems(controller, problems)

        controller.jobs.run(OPEN, work, done)

    def _offer_own_work(self, paths: Sequence[Path]) -> None:
        """After a cut-out, the next photo is more often a new job than more of the same."""
        controller, state = self._controller, self._controller.state

        def anew() -> None:
            controller.undo()
            self._start(paths, "anew")

        if state.model and state.is_painted and state.open_kind.for_other_files(state.model)[1]:
            message = f"{paths[0].name} has joined the open work, and is labelled by its marks."
            controller.offered.emit(message, AS_NEW_WORK, anew)

    def _join(self, inputs: tuple[AnyInput, ...], applying: bool) -> bool:
        """Whether any is new."""
        controller, state = self._controller, self._controller.state
        places = {item.source.path: index for index, item in enumerate(state.inputs)}
        new = tuple(item for item in inputs if item.source.path not in places)
        kept = list(state.inputs)
        for item in inputs:
            index = places.get(item.source.path)
            if index is not None and not kept[index].source.stamp.is_current():
                kept[index] = replace(item, marks=kept[index].marks)
        if not new and all(map(is_, kept, state.inputs)):
            controller.set_current(places[inputs[0].source.path])
            return False
        controller.change(
            "Add files" if new else "Read the file again",
            refit=not applying,
            inputs=(*kept, *new),
            current=len(kept) if new else places[inputs[0].source.path],
            applied=state.applied | {item.source.path for item in new if applying},
        )
        if applying and state.model is not None:
            remark = state.open_kind.for_other_files(state.model)[1]
            controller.inform(f"Labelled with the open model; Fit makes a new one. {remark}")
        return bool(new)


def _raise_question(problems: Sequence[InputError]) -> None:
    for problem in problems:
        if isinstance(problem, SettingNeeded):
            raise problem


def _open_inputs(
    kind: AnyKind, paths: Sequence[Path], options: object, problems: list[InputError], task: Task
) -> tuple[AnyInput, ...]:
    files = [located(found.path) for found in find_inputs(paths, kind.name)]
    sources = open_sources(kind.entry, files, options, task.part(0, OPENING_SHARE), problems.append)
    if not sources:
        _raise_question(problems)
        raise InputError(problems_message(problems))
    return tuple(Input(source) for source in sources)


def _open_fresh(
    kind: AnyKind,
    paths: Sequence[Path],
    values: Mapping[str, str],
    problems: list[InputError],
    task: Task,
) -> State:
    settings = with_fields(Settings(options=kind.entry.default_options()), values)
    inputs = _open_inputs(kind, paths, settings.options, problems, task)
    try:
        features, kept = lazy.modelling.first_features(
            kind, inputs, settings.options, task.part(OPENING_SHARE, 1), problems.append
        )
    except InputError as error:
        _raise_question([error, *problems])
        if not deferred.rules_of(kind).can_mend(inputs[0].source):
            raise InputError(problems_message(problems) or str(error)) from error
        features, kept = None, inputs
    return State(
        kind=kind,
        inputs=tuple(kept),
        settings=settings,
        features=features,
        fresh_features=True,
        basis=Basis(tuple(kept), settings),
        phase=Phase.FITTING,
    )


def _open_beside(
    state: State, paths: Sequence[Path], applying: bool, problems: list[InputError], task: Task
) -> tuple[AnyInput, ...] | Unsuited:
    inputs = _open_inputs(state.open_kind, paths, state.options, problems, task)
    if applying and state.model is not None:
        first = inputs[:1]
        trial = replace(state, inputs=first, current=0, applied=frozenset([first[0].source.path]))
        try:
            label(trial, state.model, task.part(OPENING_SHARE, 1), preview=True)
        except InputError as error:
            return Unsuited(str(error))
    return inputs
