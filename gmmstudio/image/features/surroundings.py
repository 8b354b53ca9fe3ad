"""The features of painted classes: a pixel's own color, and what lies around it."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from gmmstudio.image.features import gabor, lighting
from gmmstudio.image.features import working_grid as working
from gmmstudio.image.features.colors import Channels
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.lighting import Lighting
from gmmstudio.image.features.octaves import Octave
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.reader import FeatureGroup, GridValues, PixelValues
from gmmstudio.image.recipe import SHAPES, Octaves, Recipe, SurroundingsRecipe, check_array
from gmmstudio.image.spatial.drawing import numbers_in
from gmmstudio.mixture.parameters import Mixture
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
STRANGENESS = 4.0
"""Nats, for detail whose strength differs between the sizes by a factor of e."""
TELLING_CELLS = 250
"""An octave of few cells says more about where things lie than about what they are."""
COLOR_FLOOR, FLOOR = 4.0, 0.02
"""In color units, and for all else. Strokes show less variety than a class has."""


class Surroundings(ImageExtractor[SurroundingsRecipe]):
    """The pixel's color, then each octave's features, then its cell's color and Gabor texture."""

    @single_threaded()
    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> SurroundingsRecipe:
        axes = working.learn_color_axes(signals, CHROMA_WEIGHT)
        reduction = gabor.reduction_for(signals[0], start.options.texture_scale)
        blocks = [lighting.blocks_of(picture, axes) for picture in signals]
        # A picture that brings a new class may differ by that class, and not by its light.
        marked, is_fixed = [numbers_in(p.marks) for p in signals], start.options.fixed_scale
        fullest, classes = max(marked, key=len), max(lighting.MIN_TONES, len(set().union(*marked)))
        given = [is_fixed or own is fullest or bool(own - fullest) for own in marked]

        def learn() -> tuple[Mixture, Array, Array]:
            tones, units, energies = lighting.learn_tones(blocks, given, classes), [], []
            for picture, part in in_turn(signals, task):
                gain = 1 if is_fixed else lighting.lighting_of(picture, axes, tones).gain
                units.append(gain * _usual_sizes(picture, axes, MEASURES))
                textures = gabor.textures(picture, reduction, part)
                energies.append(gain * gabor.usual_energies(textures))
            return tones, np.mean(units, axis=0), np.mean(energies, axis=0)

        key = *(crc32(b.tones.tobytes()) for b in blocks), *given, classes, is_fixed, reduction
        tones, units, energies = signals[0].memo(("lighting statistics", key), learn)
        return start.extended(
            SurroundingsRecipe,
            color_axes=axes,
            reduction=reduction,
            octaves=MEASURES,
            tones=tones,
            units=units,
            energies=energies,
        )

    def points(self, signal: Picture, recipe: SurroundingsRecipe, task: Task) -> Array:
        reader = self.reader(signal, recipe, len(self.names(recipe)), task)
        return reader.on(signal.reduced(4 * working.WORKING_PIXELS))

    def groups(
        self, picture: Picture, recipe: SurroundingsRecipe, task: Task
    ) -> Iterator[FeatureGroup]:
        axes, light = recipe.color_axes, _lighting(picture, recipe)
        yield _CorrectedColors(picture, axes, light)
        own = _usual_sizes(picture, axes, recipe.octaves)
        units, light = (
            _held_near(own, recipe.units, picture, recipe),
            light.standardized(recipe.tones),
        )
        for halvings, measures in enumerate(recipe.octaves):
            yield Octave(picture, halvings, axes, measures, light, units[halvings], _key(recipe))
        yield GridValues(_cells(picture, recipe, task), picture.shape)

    def levels(self, recipe: SurroundingsRecipe) -> tuple[int, ...]:
        colors, before = recipe.colors, _before_cells(recipe)
        return colors, before, before + colors + gabor.TEXTURES

    def names(self, recipe: SurroundingsRecipe) -> tuple[str, ...]:
        colors = working.color_names(recipe)
        waves = [f"{wavelength * recipe.reduction:.3g} px" for wavelength in gabor.WAVELENGTHS]
        names = [*colors]
        for halvings, measures in enumerate(recipe.octaves):
            names += [f"{name} over {2**halvings} px" for name in (*colors, *measures)]
        names += [f"{name} nearby" for name in colors]
        return (*names, *(f"{name} at {wave}" for name in ("roughness", "grain") for wave in waves))

    def variance_floor(self, recipe: SurroundingsRecipe) -> Floats:
        counts = recipe.colors, _before_cells(recipe) - recipe.colors, recipe.colors, gabor.TEXTURES
        return np.repeat([COLOR_FLOOR, FLOOR] * 2, counts)

    def ridge_factors(self, recipe: SurroundingsRecipe) -> Array:
        """A stroke holds fewer independent samples of a large feature than of a small one."""
        factors = [1.0] * recipe.colors
        for halvings, measures in enumerate(recipe.octaves):
            factors += [2 ** (halvings / 2)] * (recipe.colors + len(measures))
        return np.append(factors, np.ones(recipe.colors + gabor.TEXTURES))

    def strangeness(self, picture: Picture, recipe: SurroundingsRecipe) -> float:
        """How differently its detail is spread over the sizes, which the units even out."""
        own = _usual_sizes(picture, recipe.color_axes, recipe.octaves)
        count = max(1, round(math.log(math.prod(picture.shape) / TELLING_CELLS, 4)))
        ratios = own / recipe.units
        is_measured = np.array([np.isin(SHAPES, m) for m in recipe.octaves])
        return float(STRANGENESS * np.log(ratios[:count][is_measured[:count]]).std())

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
        check_array("energies", recipe.energies, (len(gabor.WAVELENGTHS),))
        sizes = recipe.tones.variances(), recipe.tones.weights, recipe.units, recipe.energies
        if not all(((each > 1e-9) & (each < 1e9)).all() for each in sizes):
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


def _before_cells(recipe: SurroundingsRecipe) -> int:
    return recipe.colors + sum(recipe.colors + len(own) for own in recipe.octaves)


def _lighting(picture: Picture, recipe: SurroundingsRecipe) -> Lighting:
    if recipe.options.fixed_scale:
        return lighting.unchanged(recipe.colors)
    return lighting.lighting_of(picture, recipe.color_axes, recipe.tones)


def _held_near(own: Array, usual: Array, picture: Picture, recipe: SurroundingsRecipe) -> Array:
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
        textures = gabor.textures(picture, recipe.reduction, task)
        colors = gabor.filter_cells(picture, recipe.color_axes, recipe.reduction).colors
        y, x = map(lighting.centered, np.indices(colors.shape[:2], sparse=True), colors.shape)
        planes = _lighting(picture, recipe).corrected(np.moveaxis(colors, 2, 0), y, x)
        cells = np.concatenate([np.moveaxis(planes, 0, 2), textures], axis=2, dtype=textures.dtype)
        usual = _held_near(gabor.usual_energies(textures), recipe.energies, picture, recipe)
        cells[..., recipe.colors : -len(usual)] += np.log(recipe.energies / usual)
        return cells

    return picture.memo(("cells", _key(recipe)), make)
