"""What is particular to work on recordings: corrections, and how the model follows them."""

from dataclasses import replace
from itertools import count
from typing import Any

from msgspec import structs

from gmmstudio.model.classes import with_classes
from gmmstudio.speech.features.corpus import read_corpus
from gmmstudio.speech.marks import Marks, renamed
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.speech.units.classes import merged_by_name
from gmmstudio.speech.units.teaching import retaught
from gmmstudio.state.continuity import with_regrouping
from gmmstudio.state.controller import Controller
from gmmstudio.state.deferred import Rules
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import NEVER_SAVED, Phase, State
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.errors import InputError
from gmmstudio.support.words import listed

TEACH = Purpose("Learning from the corrections")


def correct(controller: Controller, text: str, marks: Marks, *, merge: bool = False) -> None:
    """New corrections on the current input. What the model learns joins the same undo step."""
    state = controller.state
    controller.change(text, refit=False, merge=merge, **state.marked({state.current: marks}))
    _teach(controller)


def set_source_of_classes(controller: Controller, name: str, is_on: bool) -> None:
    """Turn "align" or "teach" on or off. Either excludes the other."""
    controller.set_setting(name, is_on, align=False, dictionary=None, teach=False)


def set_tier(controller: Controller, name: str, tier: str | None) -> None:
    options = controller.state.options
    if options.teach or options.align:
        controller.set_setting(name, tier)
    else:
        set_measuring(controller, name, tier)


def set_pitch_range(controller: Controller, name: str, text: str) -> None:
    value = "".join(text.split()) or None
    try:
        with_fields(controller.state.options, {name: value}).check()
    except InputError:
        controller.inform("Give the lowest and the highest pitch in Hz, as in 75-600.")
    else:
        set_measuring(controller, name, value)


def set_measuring(controller: Controller, name: str, value: object) -> None:
    """Change an option that only measurements and scores read, with no new fit."""
    state = controller.state
    if state.setting(name) == value or state.model is None or state.phase is not Phase.SETTLED:
        controller.set_setting(name, value)
    else:
        controller.set_without_refit(name, {name: value})


def _teach(controller: Controller) -> None:
    state, model = controller.state, controller.state.model
    if model is None or state.outdated:
        return  # the next fit reads the corrections itself

    def done(taught: SpeechModel) -> None:
        now = controller.state
        if now.revision < state.revision or now.outdated or taught is model:
            return
        if now.model is not model or now.inputs is not state.inputs:
            _teach(controller)
        else:
            saved = now.saved_revision if now.dirty else NEVER_SAVED
            controller.update(model=taught, saved_revision=saved, iteration=None)
            controller.inform(_what_was_learned(model, taught))

    controller.jobs.run(TEACH, lambda task: retaught(model, state.training_inputs, task), done)


def _names(model: SpeechModel) -> dict[int, str]:
    """By component."""
    return {member: each.name for each in model.classes for member in each.members}


def _what_was_learned(old: SpeechModel, new: SpeechModel) -> str:
    was, now, k = _names(old), _names(new), old.mixture.k
    news = [f"{was[m]} is now “{now[m]}” in all files" for m in range(k) if was[m] != now[m]]
    news += [f"“{now[m]}” is a new class" for m in range(k, new.mixture.k)]
    return f"Learned: {listed(news, 3)}." if news else "The model has learned from the correction."


def _edited(state: State, model: SpeechModel) -> dict[str, Any]:
    """Units of one name are one class, and corrections follow their class to its new name."""
    old, history = state.model, state.regroupings
    assert old is not None
    is_recorded = not (model.labeler.taught and model.mixture is old.mixture)  # see `_inherited`
    if len(model.classes) > len(old.classes):  # a split
        return {"model": model} if is_recorded else {"model": model, "regroupings": history}
    model = merged_by_name(model, old.classes)
    owners = _names(model)
    names = {each.name: owners[each.members[0]] for each in old.classes}
    for each in model.classes if is_recorded else ():
        if len(numbers := [c.number for c in old.classes if names[c.name] == each.name]) > 1:
            history = with_regrouping(history, old, numbers, model, True)
    inputs = tuple(
        item if (marks := renamed(item.marks, names)) == item.marks else replace(item, marks=marks)
        for item in state.inputs
    )
    return {"model": model, "inputs": inputs, "regroupings": history}


def _inherited(old: SpeechModel, new: SpeechModel) -> SpeechModel:
    """Each taught label goes to the class that had it, with that one's number, name and color."""
    was, now = old.recipe.options, new.recipe.options
    if not new.labeler.taught or (was.align, was.dictionary) != (now.align, now.dictionary):
        return new
    labels = old.labeler.labels
    owners = {each.name: each for each in old.classes}
    owners |= {labels[m]: each for each in old.classes for m in each.members if m < len(labels)}
    free = (n for n in count(1) if all(n != each.number for each in old.classes))
    classes = []
    for each in new.classes:
        owner = owners.get(each.name) or structs.replace(each, number=next(free))
        classes.append(structs.replace(owner, members=each.members))
    return merged_by_name(with_classes(new, classes))


RULES = Rules(edited=_edited, inherited=_inherited, check=read_corpus)
