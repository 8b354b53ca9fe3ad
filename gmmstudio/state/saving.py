"""Turn the open work into a document, and a document into work."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from gmmstudio.model.kind import Input
from gmmstudio.state import deferred
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import NEVER_SAVED, Basis, Phase, State
from gmmstudio.support.checksums import stamp_of
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.workflow.document.contents import AnyDocument, Document
from gmmstudio.workflow.document.gmmfile import save_document
from gmmstudio.workflow.document.sources import refer_to, source_state
from gmmstudio.workflow.inputs import open_sources

SAVE = Purpose("Saving", outlives_work=True, writes_file=True)


def document_of(state: State, task: Task) -> AnyDocument:
    references = refer_to(state.inputs, task, applied=state.applied)
    # Until a refit is done, the model goes with the settings that it came from.
    pending = state.basis if state.outdated and state.model and state.has_same_inputs else None
    return Document(
        kind=state.open_kind.name,
        settings=pending.settings if pending else state.settings,
        sources=(*references, *state.missing),
        model=state.model,
        fit=state.fit,
        sweep=state.sweep,
        bootstrap=state.own_bootstrap,
        comparison=dict(state.comparison) if state.fit else {},
        notes=state.notes,
        regroupings=state.regroupings,
        display=state.display,
        outdated=state.outdated and pending is None,
    )


def state_of(document: AnyDocument, task: Task) -> tuple[State, list[InputError]]:
    """The work with the sources that are as they were saved, and why others would not open."""
    kind = deferred.kind_named(document.kind)
    found = {Path(r.path): r for r in document.sources if source_state(r, task) == "found"}
    problems: list[InputError] = []
    options = document.settings.options
    sources = open_sources(kind.entry, list(found), options, task, problems.append)
    inputs = tuple(Input(source, found[source.path].marks) for source in sources)
    opened = {source.path for source in sources}
    behind = document.outdated or document.model is None
    state = State(
        kind=kind,
        inputs=inputs,
        applied=frozenset(path for path in opened if found[path].applied),
        missing=tuple(r for r in document.sources if Path(r.path) not in opened),
        settings=document.settings,
        model=document.model,
        fit=document.fit,
        sweep=None if document.outdated else document.sweep,
        bootstrap=document.bootstrap,
        comparison=document.comparison,
        notes=document.notes,
        regroupings=document.regroupings,
        display=document.display,
        phase=Phase.behind(inputs) if behind else Phase.SETTLED,
        is_loaded=True,
        is_reused=True,
    )
    whole = all(reference.applied for reference in state.missing) and state.training_inputs
    basis = Basis(state.training_inputs, state.settings) if whole else None
    return replace(state, basis=basis), problems


def save(controller: Controller, path: Path, then: Callable[[], object], *, leaving: bool) -> None:
    """A running fit is waited for if the work is being left, or has marks that the model lacks."""
    state = controller.state
    again = partial(save, controller, path, then, leaving=leaving)
    if state.fitting and (leaving or not state.has_same_inputs):
        controller.after_fit.append(again)
        controller.inform("Saving when the fit ends…")
        return

    def done(_: None) -> None:
        now = controller.state
        if now.identity is state.identity:
            complete = now.model is state.model or now.revision != state.revision
            controller.update(path=path, saved_revision=state.revision if complete else NEVER_SAVED)
        controller.inform(f"Saved {path}")
        if leaving and now.identity is state.identity and controller.state.dirty:
            again()  # it changed while it was being written
        else:
            then()

    def write(task: Task) -> None:
        document = document_of(state, task)
        save_document(document, path, overwrite=is_as_seen(controller, path))
        controller.seen_files[path] = stamp_of(path)

    controller.jobs.run(SAVE.of(path), write, done)


def is_as_seen(controller: Controller, path: Path) -> bool:
    """Whether no other window or program has written the file since this one saw it."""
    seen = controller.seen_files.get(path)
    return seen is not None and seen.is_current()


def begin_saved(controller: Controller, state: State, path: Path | None, *, changed: bool) -> None:
    """Open what `state_of` gave as the work of `path`; `changed` if it differs from that file."""
    controller.begin(replace(state, path=path, saved_revision=NEVER_SAVED if changed else 0))
    controller.inform(state.fit.summary() if state.fit else "")
