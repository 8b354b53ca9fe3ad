"""Classes: their first names and colors, the edits to them, and keeping them across refits."""

import colorsys
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from string import digits

import msgspec
import numpy as np

from gmmstudio.mixture.agreement import contingency
from gmmstudio.mixture.family import GAUSSIAN, Family
from gmmstudio.model.model import NO_CLASS, AnyModel, Class, LabelerT, Model, RecipeT
from gmmstudio.support.arrays import Array, Integers, even_sample

# Okabe and Ito's colors for color-blind readers, then five of Paul Tol's.
# Brown takes the place of their yellow, which is hardly visible on white.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#96652f"),
    *("#332288", "#882255", "#999933", "#117733", "#aa4499"),
)
# What fresh classes are called, before their number.
DEFAULT_STEMS = ("Class ", "Cluster ", "Region ", "Kind ", "u")
OUTLIERS = "Outliers"  # the name of a noise component that a search added
NOISE_COLOR = "#8c8c8c"
# Labelings are compared on at most this many points.
COMPARED_POINTS = 50_000
_GOLDEN = (5**0.5 - 1) / 2


def class_color(index: int) -> str:
    """The color of the class at this index, counted from 0."""
    if index < len(PALETTE):
        return PALETTE[index]
    # Past the palette, neighbors differ in lightness as well as in hue.
    return color_of(colorsys.hls_to_rgb(index * _GOLDEN % 1, (0.38, 0.55, 0.72)[index % 3], 0.6))


def color_of(shares: Sequence[float]) -> str:
    """From red, green and blue, each from 0 to 1."""
    return "#" + bytes(round(255 * share) for share in shares).hex()


def rgb_of(color: str) -> Array:
    """The three bytes of a color such as "#0072b2"."""
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8)


def default_name(number: int) -> str:
    return f"Class {number}"


def is_unnamed(each: Class) -> bool:
    """Whether its name is one that the program gave, like "Class 3" or "u3"."""
    return each.name in (f"{stem}{each.number}" for stem in DEFAULT_STEMS)


def default_classes(count: int, family: Family = GAUSSIAN) -> tuple[Class, ...]:
    """A class for each of `count` members, and for each of the family's extra components."""
    looks = [(default_name(i + 1), class_color(i)) for i in range(count)]
    looks += [(name, NOISE_COLOR) for name in family.extra_components]
    return tuple(Class(i + 1, name, color, (i,)) for i, (name, color) in enumerate(looks))


def new_class(classes: Sequence[Class], members: tuple[int, ...]) -> Class:
    """A class with the first free number and color, named like its unnamed siblings."""
    numbers, colors = {c.number for c in classes}, {c.color for c in classes}
    number = next(n for n in count(1) if n not in numbers)
    color = next((c for c in PALETTE if c not in colors), class_color(number - 1))
    stem = next((c.name.rstrip(digits) for c in classes if is_unnamed(c)), None)
    return Class(
        number, default_name(number) if stem is None else f"{stem}{number}", color, members
    )


def class_numbers(classes: Sequence[Class], member_count: int) -> Integers:
    """Each member's class number: the `groups` of `mixture.scoring`."""
    numbers = np.full(member_count, NO_CLASS, np.int64)
    for each in classes:
        numbers[[member for member in each.members if member < member_count]] = each.number
    return numbers


def class_indices(model: AnyModel) -> Integers:
    """For each component, the place of its class in the model's list."""
    indices = np.zeros(model.mixture.component_count, np.int64)
    for index, each in enumerate(model.classes):
        indices[list(each.members)] = index
    return indices


def with_classes(
    model: Model[RecipeT, LabelerT], classes: Collection[Class]
) -> Model[RecipeT, LabelerT]:
    return msgspec.structs.replace(model, classes=tuple(sorted(classes, key=lambda c: c.number)))


def _changed(
    model: Model[RecipeT, LabelerT], number: int, **changes: object
) -> Model[RecipeT, LabelerT]:
    classes = [
        msgspec.structs.replace(c, **changes) if c.number == number else c for c in model.classes
    ]
    return with_classes(model, classes)


def renamed(model: Model[RecipeT, LabelerT], number: int, name: str) -> Model[RecipeT, LabelerT]:
    return _changed(model, number, name=name)


def recolored(model: Model[RecipeT, LabelerT], number: int, color: str) -> Model[RecipeT, LabelerT]:
    return _changed(model, number, color=color.lower())


def regrouped(
    model: Model[RecipeT, LabelerT], number: int, kept: Sequence[int], parted: Sequence[int]
) -> Model[RecipeT, LabelerT]:
    """The class keeps some members, and the others become a new class."""
    model = _changed(model, number, members=tuple(kept))
    return with_classes(model, [*model.classes, new_class(model.classes, tuple(parted))])


def merged(model: Model[RecipeT, LabelerT], numbers: Collection[int]) -> Model[RecipeT, LabelerT]:
    """These classes as one, under the lowest number. A name that the user gave survives."""
    chosen = [c for c in model.classes if c.number in numbers]
    if len(chosen) < 2:
        return model
    first = min(chosen, key=lambda c: c.number)
    name = next((c.name for c in chosen if not is_unnamed(c)), first.name)
    members = tuple(sorted(member for c in chosen for member in c.members))
    others = [c for c in model.classes if c.number not in numbers]
    return with_classes(model, [*others, Class(first.number, name, first.color, members)])


def ancestors_of(
    old_labels: Array, labels: Array, named: Collection[int] = (), free: Collection[int] = ()
) -> dict[int, int]:
    """By new class number, the old class that lives on in it. Both label the same points.

    The `named` old classes choose first, among the `free` new ones, however little they share.
    """
    ancestors: dict[int, int] = {}
    if old_labels.size != labels.size or not labels.size:
        return ancestors
    points = even_sample(labels.size, COMPARED_POINTS)
    counts, old_numbers, numbers = contingency(old_labels.flat[points], labels.flat[points])
    goes_first = np.isin(old_numbers, list(named))[:, None] & np.isin(numbers, list(free))
    for cell in np.lexsort((-counts.ravel(), ~goes_first.ravel())):
        row, column = divmod(int(cell), len(numbers))
        old, new, count = int(old_numbers[row]), int(numbers[column]), counts[row, column]
        # Most of the old class, or, where it broke into several, most of the new one.
        least = (
            0 if goes_first[row, column] else min(counts[row].sum(), counts[:, column].sum()) / 2
        )
        if count > least and NO_CLASS not in (old, new) and old not in ancestors.values():
            ancestors.setdefault(new, old)
    return ancestors


def carry_over(
    old_classes: Sequence[Class], ancestors: Mapping[int, int], model: Model[RecipeT, LabelerT]
) -> Model[RecipeT, LabelerT]:
    """Each class takes its ancestor's color, and any name that it was given. Numbers stay."""
    old = {c.number: c for c in old_classes}
    heirs = {number: old[ancestor] for number, ancestor in ancestors.items() if ancestor in old}
    classes = []
    for each in model.classes:
        if giver := heirs.get(each.number):
            is_taken = any(c.name == giver.name for c in model.classes)  # as "sil" can be
            name = each.name if is_unnamed(giver) or is_taken else giver.name
            classes.append(msgspec.structs.replace(each, name=name, color=giver.color))
    for each in model.classes:
        if each.number not in heirs:
            taken = any(c.color == each.color for c in classes)
            color = new_class(classes, ()).color if taken else each.color
            classes.append(msgspec.structs.replace(each, color=color))
    return with_classes(model, classes)
