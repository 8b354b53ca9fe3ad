"""Apply a person's edits to the objects that a model found.

An edit holds pixels, and not an object's number, so it means the same after any refit.
"""

from dataclasses import dataclass, replace

import numpy as np

from gmmstudio.image.marks import Edit
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.recipe import ImageModel
from gmmstudio.image.spatial.smoothing import depths_in
from gmmstudio.support.arrays import Array


@dataclass(frozen=True, eq=False)
class EditedObjects:
    """An object that an edit changes is emptied, and what takes its place is added at the end.

    So whatever was worked out for the objects that were `found` still holds for them.
    """

    found: Objects
    objects: Objects
    repainted: tuple[Runs, ...] = ()
    """In order, the pixels that changed their class. Their owners are class numbers."""
    edits: tuple[Edit, ...] = ()


def without_small(found: Objects, min_voxels: int) -> EditedObjects:
    """Objects of fewer voxels become background."""
    runs = found.runs
    is_small = runs.sizes(len(found)) < min_voxels
    is_small &= found.classes != found.background
    if not is_small.any():
        return EditedObjects(found, found)
    objects, ground = _with_ground(found)
    dropped = is_small[runs.owner]
    runs = replace(runs, owner=np.where(dropped, np.int32(ground), runs.owner))
    objects = replace(_emptied(objects, np.flatnonzero(is_small)), runs=runs.merged())
    return EditedObjects(found, objects, (_as_classes(runs[dropped], objects),))


def with_edit(
    before: EditedObjects, edit: Edit, model: ImageModel, shape: tuple[int, int]
) -> EditedObjects:
    area = area_of(edit, before.objects.pages)
    objects, ground = _with_ground(before.objects)
    runs = objects.runs
    pieces, parts = runs[runs.in_rows_of(area)].divided_by(area)
    covered = pieces[parts >= 0]
    beneath = covered[objects.classes[covered.owner] != objects.background]
    touched = np.unique(beneath.owner)
    is_near = runs.in_rows_of(Runs.joined([area, runs[np.isin(runs.owner, touched)]]))
    pieces, parts = runs[is_near].divided_by(area)

    owners, classes, counted = pieces.owner.copy(), list[int](), list[bool]()

    def add(where: Array, number: int, is_counted: bool) -> None:
        owners[where] = len(objects) + len(classes)
        classes.append(number)
        counted.append(is_counted)

    for owner in touched.tolist():
        own = pieces.owner == owner
        rest = own & (parts < 0)
        owners[own] = ground
        if rest.any() and not _is_a_rind(pieces[rest], pieces[own]):
            add(rest, int(objects.classes[owner]), bool(objects.is_counted[owner]))
    number, options = _class_for(edit, beneath, objects, model), model.recipe.options
    for part in np.unique(parts[parts > 0]):
        at_border = pieces[parts == part].at_border(len(objects.pages), shape).any()
        add(parts == part, number, not (options.exclude_border and at_border))

    old_classes, changed = objects.classes[pieces.owner], replace(pieces, owner=owners)
    objects = _extended(_emptied(objects, touched), classes, counted)
    objects = replace(objects, runs=Runs.joined([runs[~is_near], changed.merged()]).in_order())
    repainted = _as_classes(changed[objects.classes[owners] != old_classes], objects)
    return EditedObjects(
        before.found, objects, (*before.repainted, repainted), (*before.edits, edit)
    )


def area_of(edit: Edit, pages: list[int]) -> Runs:
    """The edit's runs on these pages. Their owners are its parts."""
    table = edit.runs[np.isin(edit.runs[:, 0], pages)].astype(np.int32)
    table[:, 0] = np.searchsorted(pages, table[:, 0])
    return Runs(*table.T).in_order()


def _is_a_rind(rest: Runs, whole: Runs) -> bool:
    """Whether an edit covered the object in substance: after a refit, its outline has moved.

    A rind has lost a good part of its pixels and half its thickness. A neighbor has not.
    """
    if 4 * rest.lengths.sum() > 3 * whole.lengths.sum():
        return False
    return 2 * innermost(rest)[0] <= innermost(whole)[0]


def innermost(runs: Runs) -> tuple[float, Array]:
    """The greatest distance to the outside within a slice, and that pixel's z, y and x."""
    mask, corner = runs.boxed()
    depths = np.stack([depths_in(m) for m in mask])
    return float(depths.max()), corner + np.unravel_index(depths.argmax(), depths.shape)


def _class_for(edit: Edit, beneath: Runs, objects: Objects, model: ImageModel) -> int:
    """Only paint fixes class numbers. Without it, an object takes the class of what it replaces."""
    numbers = [each.number for each in model.classes if each.number != objects.background]
    if edit.number in numbers and (model.recipe.options.by == "strokes" or not len(beneath)):
        return edit.number
    peers = objects.classes[beneath.owner] if len(beneath) else objects.classes[objects.ids > 0]
    return int(np.bincount(peers).argmax()) if len(peers) else (*numbers, objects.background)[0]


def _with_ground(objects: Objects) -> tuple[Objects, int]:
    """The piece of background that takes in what is deleted."""
    if len(pieces := np.flatnonzero(objects.classes == objects.background)):
        return objects, int(pieces[0])
    return _extended(objects, [objects.background], [False]), len(objects)


def _extended(objects: Objects, classes: list[int], counted: list[bool]) -> Objects:
    return replace(
        objects,
        classes=np.append(objects.classes, np.array(classes, objects.classes.dtype)),
        is_counted=np.append(objects.is_counted, np.array(counted, bool)),
        is_noise=np.append(objects.is_noise, np.zeros(len(classes), bool)),
    )


def _emptied(objects: Objects, owners: Array) -> Objects:
    is_kept = np.ones(len(objects), bool)
    is_kept[owners] = False
    is_counted, is_noise = objects.is_counted & is_kept, objects.is_noise & is_kept
    return replace(objects, is_counted=is_counted, is_noise=is_noise)


def _as_classes(runs: Runs, objects: Objects) -> Runs:
    return runs.owned_by(objects.classes[runs.owner])
