"""Turn the user's intents into new states, and into the jobs that they call for."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import structs

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.results import Criterion, Fit, Sweep, SweepCell, Trace
from gmmstudio.model import classes
from gmmstudio.model.kind import Features
from gmmstudio.model.model import AnyModel
from gmmstudio.model.verdict import verdict
from gmmstudio.state import deferred, lazy
from gmmstudio.state.continuity import with_options, with_regrouping
from gmmstudio.state.jobs import Jobs, Purpose
from gmmstudio.state.labelling import Labelling
from gmmstudio.state.snapshot import NEVER_SAVED, NewModel, Phase, State, fields_of, with_values
from gmmstudio.state.store import Store, UndoStep
from gmmstudio.support.checksums import Stamp
from gmmstudio.support.task import Task
from gmmstudio.workflow.document.contents import Display, SavedSweep

FIT = Purpose("Fitting", stoppable=True)
SWEEP = Purpose("Sweeping K", stoppable=True)
COMPARE = Purpose("Comparing optimizers", stoppable=True)
EDIT = Purpose("Changing the classes")
FEATURES = Purpose("Reading the features")
STEP = Purpose()
CHOOSE_K, SWEEP_K = "Choose K", "Sweep K"

# The pause before each picture of a running fit. A quicker fit shows only its result.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.12, 0.6  # seconds
DRAWING_SHARE = 0.1  # within those, the share of a fit's time during which pictures are being made

_NOT_PASSING: dict[str, Any] = dict.fromkeys(
    ("live", "live_features", "live_sweep", "iteration", "replayed", "watched")
)


class Controller(Store):
    """Every method returns at once; results arrive as changes of the state.

    A job calls `prepare` with the name of the kind that it is opening, to have its views loaded.
    """

    def __init__(self, jobs: Jobs, prepare: Callable[[str], None] = lambda name: None) -> None:
        super().__init__(jobs)
        self.prepare = prepare
        self.after_fit: list[Callable[[], None]] = []
        """Each is called once the running fit has ended, with or without a model."""
        self.seen_files: dict[Path, Stamp] = {}
        """Each .gmm file as this window last read or wrote it."""
        Labelling(self)
        self._pause, self._paused_at, self._is_drawing = SHORTEST_PAUSE, 0.0, False
        self.watch(self._catch_up, "identity", "revision")
        jobs.noticed.connect(self.failed.emit)
        jobs.ended.connect(self._notice_ended_jobs)
        jobs.ended.connect(self._time_drawing)

    # The work and its history

    def begin(self, state: State) -> None:
        """Put other work in the place of what is open."""
        self.jobs.cancel(*(j.purpose for j in self.jobs.pending if not j.purpose.outlives_work))
        for old in (self.undo_steps, self.redo_steps, self.after_fit):
            old.clear()
        self._pause = SHORTEST_PAUSE
        self.update(**fields_of(state, State))

    def change(self, text: str, *, refit: bool = True, merge: bool = False, **fields: Any) -> None:
        """One step that can be undone. `merge` joins it to the last, if that has the same text."""
        self.jobs.cancel(FIT, EDIT, STEP)
        if refit or self.state.outdated:
            self.jobs.cancel(SWEEP, COMPARE)
            fields["phase"] = Phase.behind(fields.get("inputs", self.state.inputs))
        self.record(text, merge=merge, **_NOT_PASSING | fields)

    def undo(self) -> None:
        self._travel("Undone", self.undo_steps, self.redo_steps)

    def redo(self) -> None:
        self._travel("Redone", self.redo_steps, self.undo_steps)

    def set_setting(self, name: str, value: object, **others: object) -> None:
        """`name` is that of a declared setting, such as "k" or "by". `others` change with it."""
        if self.state.setting(name) != value:
            self.set_settings(self._step_text(name), **others | {name: value})

    def set_settings(self, text: str, **values: object) -> None:
        if (settings := with_values(self.state.settings, **values)) != self.state.settings:
            self.change(text, settings=settings)

    def set_without_refit(self, name: str, values: Mapping[str, object], **fields: Any) -> None:
        """For options that change no fit, but that results read from a model's recipe."""
        changes = with_options(replace(self.state, **fields), values)
        self.change(self._step_text(name), refit=False, merge=True, **changes)

    def _step_text(self, name: str) -> str:
        return f"Change “{self.state.declared(name).shown.title}”"

    def set_marks(self, text: str, marks: Mapping[int, object], **values: object) -> None:
        """New marks for the inputs at these places, with any settings, and a refit."""
        settings = with_values(self.state.settings, **values)
        self.change(text, settings=settings, **self.state.marked(marks))

    def remove_input(self) -> None:
        state, index = self.state, self.state.current
        inputs = state.inputs[:index] + state.inputs[index + 1 :]
        current = max(0, min(index, len(inputs) - 1))
        # A model that the user has worked on outlives the files that it was fitted on.
        refit = state.source.path not in state.applied and len(state.training_inputs) > 1
        applied = state.applied - {state.source.path}
        self.change("Remove file", refit=refit, inputs=inputs, current=current, applied=applied)

    # Fits and sweeps

    def refit(self) -> None:
        """Make a new model from all the inputs; a painted one from those that have marks."""
        if self.state.inputs:
            applied = self.state.applied if self.state.is_painted else frozenset()
            self.change("Fit", applied=applied, is_reused=False)

    def stop(self) -> None:
        """Fits and sweeps end now, and keep what they have."""
        for job in self.jobs.pending:
            if job.purpose.stoppable:
                job.task.stop()
        if self.state.live is None and self.state.live_sweep is None:
            self.jobs.cancel(FIT)  # it has nothing to keep yet

    def cancel(self) -> None:
        if job := self.jobs.foremost:
            self.jobs.cancel(job.purpose)
            self.inform("Cancelled")

    def sweep(
        self, ks: Sequence[int] | None, covariances: Sequence[CovarianceType], criterion: Criterion
    ) -> None:
        """Extend the sweep, which the state shows as it grows, and then show its winner."""
        state = self.state
        if state.phase is not Phase.SETTLED:
            return

        def work(task: Task) -> SavedSweep[Any]:
            return lazy.modelling.sweep(state, ks, covariances, criterion, task)

        def done(result: SavedSweep[Any]) -> None:
            self.update(sweep=state.sweep)  # what undo goes back to
            self.record(SWEEP_K, sweep=result, phase=Phase.SETTLED)
            if self.state.model is state.model:  # else the user has picked or edited meanwhile
                self._adopt_winner(SWEEP_K, state)

        self.jobs.run(SWEEP, work, done, on_partial=lambda grown: self.update(sweep=grown))
        self.update(phase=Phase.SWEEPING)

    def choose_by(self, criterion: Criterion) -> None:
        """Judge the sweep by another score, and show its winner."""
        state = self.state
        if (saved := state.sweep) and state.phase is Phase.SETTLED:
            sweep = structs.replace(saved.sweep, criterion=criterion)
            self.record(CHOOSE_K, merge=True, sweep=structs.replace(saved, sweep=sweep))
            self._adopt_winner(CHOOSE_K, state)

    def compare_optimizers(self) -> None:
        state = self.state
        if state.features and state.model:
            self.examine(COMPARE, "comparison", lambda task: lazy.modelling.compare(state, task))

    def examine(self, purpose: Purpose, field: str, work: Callable[[Task], object]) -> None:
        """Fill a field with a finding about the model's mixture. It is shown as it grows."""
        before, mixture = getattr(self.state, field), self.state.model and self.state.model.mixture

        def show(found: object, *, is_final: bool = False) -> None:
            now = self.state
            if now.model is None or now.model.mixture is not mixture or now.fitting:
                self.jobs.cancel(purpose)
            elif is_final:
                self.update(**{field: before})  # what undo goes back to
                self.record(purpose.title, merge=False, **{field: found})
            else:
                self.update(**{field: found})

        self.jobs.run(purpose, work, partial(show, is_final=True), on_partial=show)

    def adopt(self, cell: SweepCell, text: str = CHOOSE_K) -> None:
        """Make a cell of the sweep the model."""
        state, steps = self.state, [] if self.redo_steps else reversed(self.undo_steps)
        picks = list(takewhile(lambda step: step.text in (CHOOSE_K, SWEEP_K), steps))
        if picks and (first := picks[-1].work).model:
            # Names pass on from the model before the first pick, so that a smaller K loses none.
            state = replace(
                state, model=first.model, regroupings=first.regroupings, lineage=first.lineage
            )

        if not state.outdated and not state.is_painted and state.sweep is not None:
            self.take_model(text, lambda task: lazy.modelling.adopt(state, cell, task))

    def take_model(self, text: str, work: Callable[[Task], NewModel]) -> None:
        """Several such steps in a row are undone as one, if they have the same text."""

        def done(result: NewModel) -> None:
            self.jobs.cancel(STEP)
            self.record(text, merge=True, **_NOT_PASSING | result.changes)
            self._tell(result)

        self.jobs.run(EDIT, work, done)

    def _adopt_winner(self, text: str, earlier: State) -> None:
        sweep = self.state.sweep_on_show
        before = verdict(earlier.sweep_on_show, earlier.cell_on_show)
        if (best := sweep.best()) and (sentences := verdict(sweep)):
            if best is not self.state.cell_on_show:
                self.adopt(best, text)
            else:
                kept = (note for note in self.state.notes if note not in before)
                self.update(notes=(*sentences, *kept))
                self.inform(sentences[0])

    # Edits to the classes: each acts on the model that is on show, or not at all

    def edit_model(self, text: str, edit: Callable[[AnyModel], AnyModel], *numbers: int) -> None:
        """`numbers` are the classes that the edit names."""
        if model := self.model_to_edit(*numbers):
            self._edit(text, edit(model))

    def model_to_edit(self, *numbers: int) -> AnyModel | None:
        model = self.state.editable_model
        if model is not None and set(numbers) <= {each.number for each in model.classes}:
            return model
        self.inform("Nothing was changed: the classes on show are not those of a finished model.")
        return None

    def rename(self, number: int, name: str) -> None:
        self.edit_model("Rename", lambda model: classes.renamed(model, number, name), number)

    def recolor(self, number: int, color: str) -> None:
        self.edit_model("Change color", lambda m: classes.recolored(m, number, color), number)

    def merge(self, numbers: Sequence[int]) -> None:
        if len(numbers) > 1 and (model := self.model_to_edit(*numbers)):
            self._regroup("Merge", model, tuple(numbers), classes.merged(model, numbers))

    def merge_members(self, groups: Iterable[Sequence[int]]) -> None:
        """For each group of members, make one class of those that hold them."""
        if model := self.model_to_edit():
            history = self.state.regroupings
            for group in groups:
                numbers = [c.number for c in model.classes if set(group) & set(c.members)]
                if len(numbers) > 1:
                    before, model = model, classes.merged(model, numbers)
                    history = with_regrouping(history, before, numbers, model, True)
            self._edit("Merge", model, regroupings=history, **_NOT_PASSING)

    def split(self, number: int) -> None:
        state = self.state
        if model := self.model_to_edit(number):
            self.jobs.run(  # any other change to the model cancels this job
                EDIT,
                lambda task: lazy.modelling.split(state, model, number, task),
                partial(self._regroup, "Split", model, (number,)),
            )

    # How the work is looked at

    def select(self, numbers: Iterable[int]) -> None:
        self.update(selected=tuple(int(number) for number in numbers))

    def set_current(self, index: int) -> None:
        if 0 <= index < len(self.state.inputs):
            self.update(current=index)

    def hide(self, numbers: Iterable[int] = (), *, all_but: int | None = None) -> None:
        self.update(hidden=frozenset(numbers), solo=all_but)

    def set_display(self, display: Display) -> None:
        self.update(display=display)

    def highlight_anomalies(self, share: float) -> None:
        self.update(anomaly_share=share)

    def replay(self, iteration: int | None, trace: Trace | None = None) -> None:
        """Show an iteration of a run, by default the model's own; None shows the model again."""
        self.update(iteration=iteration, replayed=trace)

    def rehearse(self, rehearsing: bool) -> None:
        self.update(rehearsing=rehearsing)

    def _regroup(self, text: str, old: AnyModel, numbers: tuple[int, ...], new: AnyModel) -> None:
        regroupings = with_regrouping(self.state.regroupings, old, numbers, new, len(numbers) > 1)
        self._edit(text, new, regroupings=regroupings, **_NOT_PASSING)

    def _edit(self, text: str, model: AnyModel, /, **fields: Any) -> None:
        self.jobs.cancel(EDIT)
        edited = deferred.rules_of(self.state.open_kind).edited(self.state, model)
        self.record(text, is_reused=True, **fields | edited)

    def _travel(self, word: str, source: list[UndoStep], destination: list[UndoStep]) -> None:
        if not source:
            return
        text, work = source.pop()
        destination.append(UndoStep(text, self.state.work()))
        self.jobs.cancel(FIT, EDIT, SWEEP, COMPARE, FEATURES, STEP)
        phase = Phase.behind(work.inputs) if work.outdated else Phase.SETTLED
        self.update(**fields_of(replace(work, phase=phase)), **_NOT_PASSING)
        self.inform(f"{word}: {text}")

    def _catch_up(self, state: State) -> None:
        """Start the job that the state waits for."""
        if state.fitting:
            if not state.training_inputs:
                state = replace(state, applied=frozenset())
                self.update(applied=state.applied)
            self.jobs.cancel(FEATURES)
            self._paused_at, self._is_drawing = time.monotonic(), False
            self.jobs.run(
                FIT,
                lambda task: lazy.modelling.fit(state, task),
                self._fitted,
                on_partial=self._show_partial,
            )
        elif state.inputs and not state.outdated and not state.features and (model := state.model):
            self.jobs.run(
                FEATURES,
                lambda task: lazy.modelling.features_of(state, model.recipe, task),
                lambda found: self.update(features=found, notes=state.notes or found.notes),
            )

    def _show_partial(self, partial: object) -> None:
        if isinstance(partial, Features):
            self.update(live_features=partial)
        elif isinstance(partial, Fit):
            self._show_live(partial)
        elif isinstance(partial, Sweep):
            self.update(live_sweep=partial)
            if best := self.state.leader:
                self._show_live(best.fit)

    def _show_live(self, fit: Fit) -> None:
        if time.monotonic() >= self._paused_at + self._pause and not self.state.is_painted:
            self._paused_at, self._is_drawing = time.monotonic(), True
            self.update(live=fit)

    def _time_drawing(self) -> None:
        """A picture is made once the jobs that it started, in whichever views, have ended."""
        if self._is_drawing and [job.purpose for job in self.jobs.pending] == [FIT]:
            wanted = (time.monotonic() - self._paused_at) / DRAWING_SHARE
            self._pause, self._is_drawing = min(max(wanted, SHORTEST_PAUSE), LONGEST_PAUSE), False

    def _fitted(self, result: NewModel) -> None:
        changes = _NOT_PASSING | result.changes
        if self.state.path is not None and not self.state.dirty:
            changes["saved_revision"] = NEVER_SAVED  # it was saved before this model existed
        self.update(phase=Phase.SETTLED, **changes)
        self._tell(result)

    def _tell(self, result: NewModel) -> None:
        self.inform(result.summary)
        if result.loss:
            self.lost.emit(result.loss)

    def _notice_ended_jobs(self) -> None:
        """After a failure or a cancellation, go back to showing the last finished results."""
        if self.state.fitting and not self.jobs.job(FIT):
            self.update(phase=Phase.OUTDATED, **_NOT_PASSING)
        if self.state.sweeping and not self.jobs.job(SWEEP):
            self.update(phase=Phase.SETTLED)
        while self.after_fit and not self.state.fitting:
            self.after_fit.pop(0)()
