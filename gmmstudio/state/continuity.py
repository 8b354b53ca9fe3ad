"""What lasts from one model to the next: the selection, merges and splits, and options."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import default_classes
from gmmstudio.model.kind import AnyKind
from gmmstudio.model.model import AnyModel, Class
from gmmstudio.state.snapshot import Basis, State, with_values
from gmmstudio.workflow.document.contents import Regrouping

History = tuple[Regrouping, ...]


def component_classes(kind: AnyKind, model: AnyModel | None, mixture: Mixture) -> tuple[Class, ...]:
    """The model's classes if they are groups of this mixture's components, else one for each."""
    if model is not None and groups_components(kind, model, mixture):
        return model.classes
    return default_classes(mixture.k, mixture.family)


def passing_model(state: State) -> AnyModel | None:
    """The model on show in place of the state's own: an iteration, or a rehearsal."""
    kind, mixture, features = state.kind, state.passing_mixture, state.mixture_features
    if kind is not None and state.model is not None and state.rehearsing and mixture is None:
        return kind.for_other_files(state.model)[0]
    if kind is None or mixture is None or features is None:
        return None
    model = kind.model_for(features.recipe, mixture)
    replaying = not (state.live or state.replayed or state.watched)
    if replaying and groups_components(kind, model, mixture):
        return msgspec.structs.replace(model, classes=component_classes(kind, state.model, mixture))
    return model


def lineage_of(state: State, model: AnyModel, ancestors: Mapping[int, int]) -> dict[int, object]:
    """The tokens of a model that follows the state's. A class with no ancestor gets a new one."""
    tokens = {number: state.lineage.get(old, old) for number, old in ancestors.items()}
    return {each.number: tokens.get(each.number, object()) for each in model.classes}


def with_selection(old: State, new: State) -> State:
    """What is selected or hidden stays so, under whatever number it has in a new model."""
    if old.model is new.model or not (old.model and new.model) or old.is_painted & new.is_painted:
        return new  # with paint, numbers are fixed, and the selected class may have no stroke yet
    numbers = {new.lineage.get(c.number, c.number): c.number for c in new.model.classes}
    tokens = {c.number: old.lineage.get(c.number, c.number) for c in old.model.classes}
    heirs = {number: numbers[token] for number, token in tokens.items() if token in numbers}
    return replace(
        new,
        selected=tuple(heirs[number] for number in new.selected if number in heirs),
        hidden=frozenset(heirs[number] for number in new.hidden if number in heirs),
        solo=heirs.get(new.solo or 0),
    )


def with_settings(state: State, values: Mapping[str, object]) -> dict[str, Any]:
    """The fields for new values of options, with which the model stays up to date."""
    basis = state.basis and Basis(state.basis.inputs, with_values(state.basis.settings, **values))
    return {"settings": with_values(state.settings, **values), "basis": basis}


def with_options(state: State, values: Mapping[str, object]) -> dict[str, Any]:
    """As `with_settings`, with the values also in each recipe that a model may come from."""
    recipes: dict[int, object] = {}  # so that those who share a recipe still do

    def revised(holder: Any, copy: Any = msgspec.structs.replace) -> Any:
        if holder is None:
            return None
        old = holder.recipe
        new = msgspec.structs.replace(old, options=with_values(old.options, **values))
        return copy(holder, recipe=recipes.setdefault(id(old), new))

    return with_settings(state, values) | {
        "model": revised(state.model),
        "sweep": revised(state.sweep),
        "features": revised(state.features, replace),
    }


def groups_components(kind: AnyKind, model: AnyModel, mixture: Mixture) -> bool:
    members = sorted(member for each in model.classes for member in each.members)
    components = list(range(mixture.component_count))
    return members == components and (kind.pools_classes(model) or kind.is_painted(model))


def with_regrouping(
    earlier: History, before: AnyModel, numbers: Collection[int], after: AnyModel, is_merge: bool
) -> History:
    """The history of `after`, which is `before` with these classes merged, or this one split."""
    members = {member for c in before.classes if c.number in numbers for member in c.members}
    history, k = (*earlier, Regrouping(tuple(members), is_merge)), before.mixture.k
    if after.mixture.k == k:
        return history

    def grown(old: tuple[int, ...]) -> tuple[int, ...]:
        """The split added component k, which moved the noise up by one."""
        return tuple(member + (member >= k) for member in old) + (k,) * members.issubset(old)

    return tuple(Regrouping(grown(each.members), each.is_merge) for each in history)
