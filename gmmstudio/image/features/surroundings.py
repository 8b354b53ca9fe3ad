"""The features of painted classes: a pixel's own color, and what lies around it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple
from zlib import crc32

import numpy as np

from gmmstudio.image.features import gabor, lighting, patch_embeddings
from gmmstudio.image.features import working_grid as working
from gmmstudio.image.features.colors import Channels
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.lighting import Lighting
from gmmstudio.image.features.octaves import Octave
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.reader import FeatureGroup, GridValues, PixelValues
from gmmstudio.image.recipe import (
    SHAPES,
    Octaves,
    Recipe,
    SurroundingsRecipe,
    check_array,
)
from gmmstudio.image.spatial.drawing import flattened, numbers_in
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.model import MAX_SAVED
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

CHROMA_WEIGHT = 1.5
_COARSE: Octaves = (("edge", "valley", "crest", "roughness", "valley size", "crest size", "grain"),)
MEASURES: Octaves = (("valley", "crest", "pit", "peak"), *_COARSE * 4)
"""What each octave measures. The finest costs most, and its edges and grain are mostly noise."""
UNIT_SAMPLE = 400
LEEWAY = 1.3
"""By this factor a picture's detail may be rescaled beyond what its lighting explains."""
WAVELENGTHS = gabor.WAVELENGTHS[2::2]
"""All five would take seven times as long, and tell no more."""
RIDGE_GROWTH = 2**0.75
"""For each octave: a stroke holds fewer independent samples of a large feature."""
COLOR_RIDGE_FACTOR = 0.1
"""Each pixel of a stroke is a sample of its own color, which also gives the sharpest borders."""
LEARNED_RIDGE = 0.2
"""For each of DINOv2's components, of which the first ten have a mean variance of 1."""
REFERENCE_SHARE = 0.25
"""A picture with less than this share of the most painted one's marks only holds corrections."""
COLOR_FLOOR, FLOOR = 4.0, 0.02
"""In color units, and for all else. Strokes show less variety than a class has."""


class Surroundings(ImageExtractor[SurroundingsRecipe]):
    """The pixel's color, each octave's features, its cell's color and texture, and DINOv2's."""

    @single_threaded()
    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> SurroundingsRecipe:
        pictures, options = _references(signals), start.options
        axes = working.learn_color_axes(pictures, CHROMA_WEIGHT)
        reduction = gabor.reduction_for(pictures[0], options.texture_scale)
        blocks = [lighting.blocks_of(picture, axes) for picture in pictures]

        measuring, embedding_task = task.divided(0.1)

        def learn() -> tuple[Mixture, Array, Array]:
            units, energies = [], []
            for picture, part in in_turn(pictures, measuring):
                units.append(_usual_sizes(picture, axes, MEASURES))
                textures = gabor.textures(picture, reduction, WAVELENGTHS, part)
                energies.append(gabor.usual_energies(textures))
            return lighting.learn_tones(blocks), np.mean(units, axis=0), np.mean(energies, axis=0)

        key = tuple(crc32(own.tones.tobytes()) for own in blocks)
        tones, units, energies = pictures[0].memo(("lighting statistics", key, reduction), learn)
        embedding = None
        if options.features == "learned":
            embed = partial(patch_embeddings.learn_embedding, pictures, options, embedding_task)
            embedding = pictures[0].memo(
                ("embedding", key, options.reach, options.fixed_scale), embed
            )
        return start.extended(
            SurroundingsRecipe,
            color_axes=axes,
            reduction=reduction,
            octaves=MEASURES,
            tones=tones,
            units=units,
            wavelengths=WAVELENGTHS,
            energies=energies,
            embedding=embedding,
        )

    def points(self, signal: Picture, recipe: SurroundingsRecipe, task: Task) -> Array:
        return self.reader(signal, recipe, task).on(signal.reduced(working.FINE_PIXELS))

    def groups(
        self, picture: Picture, recipe: SurroundingsRecipe, task: Task
    ) -> Iterator[FeatureGroup]:
        axes, light = recipe.color_axes, _lighting(picture, recipe)
        yield _CorrectedColors(picture, axes, light)
        own = _usual_sizes(picture, axes, recipe.octaves)
        units = _clipped_by_lighting(own, recipe.units, picture, recipe)
        light = light.standardized(recipe.tones)
        for halvings, measures in enumerate(recipe.octaves):
            yield Octave(picture, halvings, axes, measures, light, units[halvings], _key(recipe))
        if recipe.wavelengths:
            yield GridValues(_cells(picture, recipe, task), picture.shape)
        if recipe.embedding is not None:
            patches = patch_embeddings.embedded(picture, recipe.embedding, recipe.options, task)
            yield GridValues(patches, picture.shape)

    def names(self, recipe: SurroundingsRecipe) -> tuple[str, ...]:
        return tuple(column.name for column in _columns(recipe))

    def variance_floor(self, recipe: SurroundingsRecipe) -> Floats:
        return np.array([column.floor for column in _columns(recipe)])

    def ridge(self, recipe: SurroundingsRecipe, sample: Array) -> Floats:
        classic = super().ridge(recipe, sample) * [own.ridge_factor for own in _columns(recipe)]
        return np.where(self.is_learned(recipe), LEARNED_RIDGE, classic)

    def is_learned(self, recipe: SurroundingsRecipe) -> Array:
        return np.array([column.is_learned for column in _columns(recipe)])

    def looks_blank(self, picture: Picture, recipe: SurroundingsRecipe) -> bool:
        if recipe.options.fixed_scale:
            return False
        blocks = lighting.blocks_of(picture, recipe.color_axes)
        return lighting.looks_blank(blocks, recipe.tones)

    def images(self, picture: Picture, recipe: SurroundingsRecipe) -> dict[str, Array]:
        around = list(super().images(picture, recipe).items())[recipe.colors :]
        return Channels().images(picture, recipe) | dict(around)

    def validate(self, recipe: SurroundingsRecipe) -> None:
        recipe.tones.validate()
        check_array("tones", recipe.tones.means, (None, recipe.colors + 1))
        for measures in recipe.octaves:
            # "valley size" is computed from "valley", which must come before it.
            needs = (m.removesuffix(" size") in measures[: i + 1] for i, m in enumerate(measures))
            if not all(needs) or len(set(measures)) < len(measures):
                raise InputError("The model's octaves do not fit the rest of it.")
        check_array("units", recipe.units, (len(recipe.octaves), len(SHAPES)))
        if [w for w in gabor.WAVELENGTHS if w in recipe.wavelengths] != [*recipe.wavelengths]:
            raise InputError("The model's wavelengths are not those of its filters.")
        check_array("energies", recipe.energies, (len(recipe.wavelengths),))
        if recipe.embedding is not None:
            patch_embeddings.validate(recipe.embedding)
        sizes = recipe.tones.variances(), recipe.tones.weights, recipe.units, recipe.energies
        if not all(((each > 1 / MAX_SAVED) & (each < MAX_SAVED)).all() for each in sizes):
            raise InputError("The model's usual sizes are not valid.")


@dataclass(frozen=True, eq=False)
class _CorrectedColors(PixelValues):
    """The colors as they would be under the painted pictures' light."""

    color_axes: Array
    light: Lighting

    @property
    def count(self) -> int:
        return int(self.color_axes.shape[1])

    def planes(self, values: Array, rows: Array, columns: Array) -> Array:
        y, x = map(lighting.centered, (rows, columns), self.picture.shape)
        return self.light.corrected(working.color_planes(values, self.color_axes), y, x)


class _Column(NamedTuple):
    name: str
    floor: float = FLOOR
    ridge_factor: float = 1.0
    is_learned: bool = False


def _columns(recipe: SurroundingsRecipe) -> Iterator[_Column]:
    colors = working.color_names(recipe)
    yield from (_Column(name, COLOR_FLOOR, COLOR_RIDGE_FACTOR) for name in colors)
    for halvings, measures in enumerate(recipe.octaves):
        for name in (*colors, *measures):
            yield _Column(f"{name} over {2**halvings} px", FLOOR, RIDGE_GROWTH**halvings)
    if recipe.wavelengths:
        yield from (_Column(f"{name} nearby", COLOR_FLOOR) for name in colors)
    for name, wavelength in product(("roughness", "grain"), recipe.wavelengths):
        yield _Column(f"{name} at {wavelength * recipe.reduction:.3g} px")
    for index in range(0 if recipe.embedding is None else recipe.embedding.axes.shape[1]):
        yield _Column(f"learned {index + 1}", is_learned=True)


def _references(pictures: Sequence[Picture]) -> list[Picture]:
    """Those to which all others are matched, so that a correction changes no picture's features.

    They are the first well-painted picture, and any that brings a new class: that one may differ
    by the class, and not by its light.
    """
    runs = [flattened(picture.marks, picture.shape) for picture in pictures]
    areas = np.array([(own[:, 2] - own[:, 1]).sum() for own in runs])
    numbers = [numbers_in(picture.marks) for picture in pictures]
    painted = np.flatnonzero(areas >= REFERENCE_SHARE * areas.max()).tolist()
    chosen = [max(painted, key=lambda index: len(numbers[index]))]
    for index, own in enumerate(numbers):
        if own.difference(*(numbers[each] for each in chosen)):
            chosen.append(index)
    return [pictures[index] for index in chosen]


def _lighting(picture: Picture, recipe: SurroundingsRecipe) -> Lighting:
    if recipe.options.fixed_scale:
        return lighting.unchanged(recipe.colors)
    return lighting.lighting_of(picture, recipe.color_axes, recipe.tones)


def _clipped_by_lighting(
    own: Array, usual: Array, picture: Picture, recipe: SurroundingsRecipe
) -> Array:
    """A picture's usual strength of each kind of detail, as far as its lighting explains that.

    Rescaling detail evens out focus and noise. Without the bounds, a picture that is all one
    texture would be rescaled to look like the painted pictures' mix of textures.
    """
    if recipe.options.fixed_scale or lighting.blocks_of(picture, recipe.color_axes).is_featureless:
        return usual
    light = _lighting(picture, recipe)
    low, high = sorted((light.gain, light.detail_gain))
    return np.asarray(own.clip(usual / high / LEEWAY, usual / low * LEEWAY))


def _key(recipe: SurroundingsRecipe) -> Hashable:
    return recipe.key, recipe.options.fixed_scale


def _usual_sizes(picture: Picture, color_axes: Array, octaves: Octaves) -> Array:
    """(octaves, shapes): twice the median size of each shape that is measured."""

    def measure() -> Array:
        places = np.divmod(picture.sample_positions(UNIT_SAMPLE), picture.shape[1])
        light = lighting.unchanged(color_axes.shape[1])
        each = (Octave(picture, k, color_axes, own, light) for k, own in enumerate(octaves))
        medians = np.array([octave.median_sizes(*places) for octave in each])
        return np.asarray(2 * medians.reshape(-1, len(SHAPES)) + picture.scale.step / 20)

    return picture.memo(("usual sizes", color_axes.tobytes(), octaves), measure)


def _cells(picture: Picture, recipe: SurroundingsRecipe, task: Task) -> Array:
    """(h, w, m): each cell's mean color, and the texture around it."""

    def make() -> Array:
        textures = gabor.textures(picture, recipe.reduction, recipe.wavelengths, task)
        colors = gabor.filter_cells(picture, recipe.color_axes, recipe.reduction).colors
        y, x = map(lighting.centered, np.indices(colors.shape[:2], sparse=True), colors.shape)
        planes = _lighting(picture, recipe).corrected(np.moveaxis(colors, 2, 0), y, x)
        cells = np.concatenate([np.moveaxis(planes, 0, 2), textures], axis=2, dtype=textures.dtype)
        usual = _clipped_by_lighting(
            gabor.usual_energies(textures), recipe.energies, picture, recipe
        )
        cells[..., recipe.colors : -len(usual)] += np.log(recipe.energies / usual)
        return cells

    return picture.memo(("cells", _key(recipe)), make)
