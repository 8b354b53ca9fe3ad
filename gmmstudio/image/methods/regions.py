"""Coherent regions: a mixture cuts the picture into pieces, and a tree merges them."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import WORKING_PIXELS
from gmmstudio.image.methods import region_tree as tree
from gmmstudio.image.methods.method import TOLERANCE, ImageFit, Method, PictureFeatures
from gmmstudio.image.methods.region_pieces import coherent_components, connected_pieces, region_grid
from gmmstudio.image.posterior import CoarsePosterior, Posterior
from gmmstudio.image.recipe import (
    ColorsRecipe,
    ImageSettings,
    Independent,
    LearnedRecipe,
    Recipe,
    RegionSearch,
    RegionTree,
    RoughnessRecipe,
    check_array,
)
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.model.classes import class_indices, default_classes, regrouped, with_classes
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.model import AnyModel, Class, Model
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.support.words import counted

COMPONENTS = 24
MAX_COMPONENTS = 128
"""The first mixture has two components for each region that is asked for, within these bounds."""


class Regions(Method[PictureFeatures]):
    default_recipe, base_recipe = RoughnessRecipe, ColorsRecipe
    learned_recipe = LearnedRecipe
    labelers = (RegionTree, RegionSearch, Independent)

    def learns_from(self, pictures: Sequence[Picture]) -> Sequence[Picture]:
        """The first that has any pixel with a value."""
        usable = (p for p in pictures if p.valid_on(p.grid_for(WORKING_PIXELS)).any())
        return [next(usable, pictures[0])]

    def extract(self, pictures: Sequence[Picture], recipe: Any, task: Task) -> PictureFeatures:
        grid = region_grid(pictures[0], recipe, task)
        points = grid.points[grid.sample]
        return PictureFeatures(
            recipe=recipe,
            points=points,
            names=self.feature_names(recipe),
            variance_floor=grid.floor,
            effective_size=max(2, len(points) / 10),
            sweep_note="This counts the mixture's components, not objects. To choose the number "
            f"of regions, set {option('-k', 'Regions')}.",
            pictures=pictures,
        )

    def fit(self, features: PictureFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        count = settings.k if isinstance(settings.k, int) else None
        search = RegionSearch(
            count=count, covariance=settings.covariance or "full", fit=settings.fit
        )
        model, fit = _find_regions(features.pictures[0], features.recipe, search, task)
        notes: tuple[str, ...] = ()
        if count and len(model.classes) < count:
            regions = counted(len(model.classes), "region")
            notes = (f"The picture is too small for more than {regions}.",)
        return Fitted(model, fit, notes=notes)

    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        grid = region_grid(picture, model.recipe, task)
        found = model
        if not grid.valid.any():
            labels = np.zeros(grid.valid.shape, np.int64)
        elif isinstance(model.labeler, Independent):
            strength = model.recipe.smoothing
            components = coherent_components(grid, model.mixture, strength, task, refit=False)
            labels = class_indices(model)[components]
        else:
            found = _on_picture(model, picture, task)
            labels = class_indices(found)[found.labeler.pieces]
        upsampler = Upsampler.of_labels(labels, len(model.classes), picture)
        points = grid.points.reshape(*grid.shape, -1)
        return CoarsePosterior.of_points(model, upsampler, found.mixture, points)

    def validate(self, model: AnyModel) -> None:
        super().validate(model)
        labeler, pieces = model.labeler, model.mixture.k
        if isinstance(labeler, RegionTree):
            check_array("pieces", labeler.pieces, (None, None), "iu")
            check_array("merges", labeler.merges, (pieces - 1, 2), "iu")
            arrays = (labeler.pieces, labeler.merges)
            if any(((a < 0) | (a >= pieces)).any() for a in arrays):
                raise InputError("The model's regions name pieces that it does not have.")

    def for_other_files(self, model: AnyModel) -> tuple[AnyModel, str]:
        search = model.labeler.search if isinstance(model.labeler, RegionTree) else model.labeler
        if not isinstance(search, RegionSearch):
            search = RegionSearch(count=len(model.classes))
        count = search.count or tree.MAX_CHOSEN_COUNT
        # Only the settings are used from here on, but each class must stand on a component.
        mixture = model.mixture.select(np.arange(count) % model.mixture.k)
        note = "Regions belong to one picture, so each file gets its own, by the same settings."
        return Model(model.recipe, mixture, search, default_classes(count)), note

    def split(self, model: AnyModel, number: int, features: Features[Any], task: Task) -> AnyModel:
        if not isinstance(model.labeler, RegionTree):
            return super().split(model, number, features, task)
        members = model.class_numbered(number).members
        if len(members) < 2:
            raise InputError("This region is one even piece. Paint strokes to divide it.")
        parted = tree.last_joined(model.labeler.merges, members)
        halves = [tuple(m for m in members if m not in parted), parted]
        halves.sort(key=lambda half: -model.mixture.weights[list(half)].sum())
        return regrouped(model, number, *halves)

    def feature_names(self, recipe: Recipe) -> tuple[str, ...]:
        return (*super().feature_names(recipe), "x", "y")

    def feature_images(self, recipe: Any, picture: Picture) -> dict[str, Array]:
        edges = region_grid(picture, recipe, UNWATCHED).contrast
        return super().feature_images(recipe, picture) | {"edges": edges}


def with_count(model: AnyModel, count: int) -> AnyModel:
    """The same tree, cut into another number of regions."""
    labeler = model.labeler
    if not isinstance(labeler, RegionTree):
        return model
    classes = _classes(labeler.merges, model.mixture.weights, count)
    labeler = replace(labeler, search=replace(labeler.search, count=len(classes)))
    return with_classes(replace(model, labeler=labeler), classes)


def _classes(merges: Array, areas: Floats, count: int) -> tuple[Class, ...]:
    groups = tree.cut(merges, areas, count)
    fresh = default_classes(len(groups))
    return tuple(replace(c, members=group) for c, group in zip(fresh, groups, strict=True))


def _find_regions(
    picture: Picture, recipe: ColorsRecipe, search: RegionSearch, task: Task
) -> tuple[AnyModel, Fit]:
    grid, wanted = region_grid(picture, recipe, task.quiet()), search.count or 1
    points, (fitting, merging) = grid.points[grid.sample], task.divided(0.3)
    how = search.fit.with_defaults(tolerance=TOLERANCE, restarts=1)
    k = min(max(COMPONENTS, 2 * wanted), MAX_COMPONENTS, len(points))
    fit = fit_mixture(points, k, search.covariance, how, variance_floor=grid.floor, task=fitting)
    return regions_from(fit.mixture, picture, recipe, search, merging), fit


def regions_from(
    mixture: Mixture, picture: Picture, recipe: ColorsRecipe, search: RegionSearch, task: Task
) -> AnyModel:
    """Cut the picture into the mixture's connected pieces, and merge those."""
    grid, (rounds, merging) = region_grid(picture, recipe, task.quiet()), task.divided(0.9)
    components = coherent_components(grid, mixture, recipe.smoothing, rounds, refit=True)
    pieces = connected_pieces(grid, components, search.count or 1)
    merging.report(0, "Merging regions")
    moments = tree.piece_moments(grid, pieces)
    merges, costs = tree.merge_order(grid, pieces, moments)
    labeler = RegionTree(
        search=search, checksum=_checksum(picture), pieces=pieces.astype(np.uint16), merges=merges
    )
    classes = _classes(merges, moments.counts, search.count or tree.chosen_count(costs))
    return Model(recipe, moments.to_mixture(grid.floor), labeler, classes)


def _on_picture(model: AnyModel, picture: Picture, task: Task) -> AnyModel:
    """The model itself on its own picture, and else one of no more classes, by its settings."""
    search = model.labeler
    if isinstance(search, RegionTree):
        same_grid = search.pieces.shape == picture.grid_for(WORKING_PIXELS)
        if same_grid and search.checksum == _checksum(picture):
            return model
        search = search.search
    found = _find_regions(picture, model.recipe, search, task.quiet())[0]
    return with_count(found, min(len(found.classes), len(model.classes)))


def _checksum(picture: Picture) -> int:
    return zlib.crc32(picture.reduced(WORKING_PIXELS).stored.values.tobytes())
