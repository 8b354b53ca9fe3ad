"""Classes by color alone: every full-size pixel is judged on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import ALL, Picture, Pixels, in_turn
from gmmstudio.image.features.scale import sample_positions
from gmmstudio.image.features.working_grid import FINE_PIXELS
from gmmstudio.image.io.raster import Raster, row_bands
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT
from gmmstudio.image.methods.color_merging import neighbors_of, same_color_groups
from gmmstudio.image.methods.method import TOLERANCE, ImageFit, Method, PictureFeatures, model_for
from gmmstudio.image.objects.finding import pieces_of, surrounding_class
from gmmstudio.image.posterior import PixelPosterior, Posterior, SmoothedPosterior
from gmmstudio.image.recipe import Exposure, ImageSettings, Recipe, Scale, background_of
from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.choose_k import choose_k
from gmmstudio.model.classes import class_indices, class_numbers, default_classes, with_classes
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import AnyModel
from gmmstudio.model.supervised import fit_classes
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.support.words import counted

DEFAULT_K_COLOR, DEFAULT_K_GRAY = 5, 3
OBJECT_COMPONENTS = 3
OBJECT_NAMES = {BACKGROUND: "Background", FIRST_OBJECT: "Objects"}
SAMPLE_SIZE = 30_000
RESTARTS = 4
EFFECTIVE_SIZE = 1000
"""The n of a sweep's criteria. It is fixed, so that K does not grow with the resolution."""
AUTO_KS = tuple(range(1, 17))
FEW_COLORS = 64
"""A sample with no more colors than this is of a drawing, whose rarest color counts too."""
OUTER_DEVIATIONS = 2.0
"""Past the darkest and the brightest component, by its own spread: there it still wins."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ColorFeatures(PictureFeatures):
    neighbors: Floats
    """For each point, a pixel near it in its picture."""
    exposure: Exposure | None = None
    """Of the threshold that gave the `known` classes."""

    @property
    def picture(self) -> Picture:
        """The middle one of those that were sampled."""
        return self.pictures[len(self.pictures) // 2]


class Color(Method[ColorFeatures]):
    default_recipe = Recipe

    def extract(self, pictures: Sequence[Picture], recipe: Recipe, task: Task) -> ColorFeatures:
        extractor, own, near = extractor_of(recipe), [], []
        for picture, part in in_turn(pictures, task):
            positions = _positions(picture, SAMPLE_SIZE // len(pictures))
            own.append(extractor.at(picture, recipe, positions, part))
            near.append(extractor.at(picture, recipe, neighbors_of(positions, picture.shape), part))
        points = np.concatenate(own, dtype=np.float64)
        return ColorFeatures(
            recipe=recipe,
            points=points,
            neighbors=np.concatenate(near, dtype=np.float64),
            pictures=pictures,
            names=extractor.names(recipe),
            point_noun="gray level" if recipe.scale.channels == 1 else "color",
            variance_floor=extractor.variance_floor(recipe),
            effective_size=max(2, min(EFFECTIVE_SIZE, len(points))),
            sweep_note="This counts components, and a clipped or blurred color takes several. "
            "Automatic K joins those, so it can give another number.",
        )

    def fit(self, features: ColorFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        how = settings.fit.with_defaults(tolerance=TOLERANCE, restarts=RESTARTS)
        settings = replace(settings, fit=how)
        if settings.sweeps():
            return self._fit_auto(features, settings, task)
        if settings.k is None and features.known is not None and np.ptp(features.known):
            return self._fit_split(features, settings, task)
        default_k = DEFAULT_K_GRAY if features.recipe.scale.channels == 1 else DEFAULT_K_COLOR
        return fit_features(features, settings, task, model_for, default_k=default_k)

    def _fit_split(self, features: ColorFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        """Free components would spend themselves on the halo around each object."""
        covariance = settings.covariance or "full"
        found, fit = fit_classes(features, OBJECT_COMPONENTS, covariance, settings.fit, task)
        classes = found.classes(list(OBJECT_NAMES), OBJECT_NAMES)
        note = f"Divided by brightness. For regions, set {option('--by', 'Find')} to regions."
        model = with_classes(model_for(features.recipe, found.mixture), classes)
        if features.recipe.scale.channels == 1 and not features.recipe.options.fixed_scale:
            model = replace(model, labeler=replace(model.labeler, exposure=features.exposure))
            if len({each.source for each in features.pictures}) > 1:
                fixed = option("--fixed-scale", "Fixed intensity scale")
                note = f"Divided by brightness, at each picture's exposure. {fixed} turns that off."
        return Fitted(model, fit, None, (note,))

    def _fit_auto(self, features: ColorFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        # BIC would lump a small color in with another, and joining undoes AIC's excess.
        sweep, cell, reasons = choose_k(features, settings, task, ks=AUTO_KS, criterion="aic")
        mixture = cell.fit.mixture
        groups = same_color_groups(mixture, features.points, features.neighbors)
        fresh = default_classes(len(groups), mixture.family)
        members = [*groups, (mixture.k,)]
        classes = [replace(c, members=group) for c, group in zip(fresh, members, strict=False)]
        joined = (
            f"Components of one color are joined, which leaves {counted(len(groups), 'class')}."
        )
        notes = [reasons[0], joined]
        if len(groups) == AUTO_KS[-1]:
            notes.append("That is at the edge of the range tried; a larger K may do better.")
        model = with_classes(model_for(features.recipe, mixture), classes)
        return Fitted(model, cell.fit, sweep, tuple(notes))

    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        posterior = ColorPosterior(model, picture, task)
        if not (strength := model.recipe.options.smoothing):
            return posterior
        return SmoothedPosterior(posterior, model, picture, strength, preview=preview)

    def validate(self, model: AnyModel) -> None:
        super().validate(model)
        if not all(each.members for each in model.classes):
            raise InputError("The model has a class with no component.")


def background_component(model: AnyModel, features: ColorFeatures) -> int:
    """Decided once, so that it is the same in an empty picture and in a crowded one."""
    if (number := background_of(model)) is None:
        pixels, mixture = features.picture.reduced(FINE_PIXELS), model.mixture
        groups = class_numbers(model.classes, mixture.component_count)
        reader = extractor_of(model.recipe).reader(features.picture, model.recipe, UNWATCHED)
        labels = scoring.labels(mixture, reader.on(pixels).reshape(-1, mixture.d), groups)
        labels = labels.reshape(pixels.shape) * (True if pixels.valid is None else pixels.valid)
        number = surrounding_class(*pieces_of(labels, UNWATCHED)) or model.classes[0].number
    return model.class_numbered(number).members[0]


class ColorPosterior(PixelPosterior):
    """A gray picture with more pixels than its type has values is labelled by a table."""

    def __init__(self, model: AnyModel, picture: Picture, task: Task) -> None:
        recipe, mixture = model.recipe, model.mixture
        reader = extractor_of(recipe).reader(picture, recipe, task)
        super().__init__(model, reader, mixture, class_indices(model))
        self.bounds = _intensity_bounds(mixture, picture.scale)
        self._by_value: Array | None = None
        whole = picture.patch(ALL)
        stored, is_gray = whole.stored.values, type(recipe) is Recipe and picture.channels == 1
        if (
            is_gray
            and stored.dtype.kind == "u"
            and (levels := np.iinfo(stored.dtype).max + 1) <= stored.size
        ):
            ramp = Raster(np.arange(levels, dtype=stored.dtype).reshape(1, -1, 1))
            scale = replace(whole.scale, picked=())
            self._by_value = super().labels(Pixels(ramp, scale, (1, levels)))[0]

    def labels(self, pixels: Pixels) -> Array:
        if self._by_value is None:
            return super().labels(pixels)
        stored = pixels.stored.values
        return self._by_value.take(stored[..., (*pixels.scale.picked, stored.shape[2] // 2)[0]])


def _intensity_bounds(mixture: Mixture, scale: Scale) -> list[tuple[float, float]]:
    """For L, or else each channel, the range that pixels are brought into before they are judged.

    Far out on either side the widest Gaussian wins, so that a frame darker than the background
    would be all object. There are no bounds where outliers have a class of their own.
    """
    means, reaches = mixture.means.T, OUTER_DEVIATIONS * np.sqrt(mixture.variances()).T
    ends = [(mean.argmin(), mean.argmax()) for mean in means[: 1 if scale.lab else None]]
    nested = scoring.labels(mixture, mixture.means) != np.arange(mixture.k)
    nested[np.ravel(ends)] = False
    if mixture.family.noise or nested.any():
        return []
    return [
        (float(mean[dark] - reach[dark]), float(mean[bright] + reach[bright]))
        for mean, reach, (dark, bright) in zip(means, reaches, ends, strict=False)
    ]


def _positions(picture: Picture, count: int) -> Array:
    """An even sample. In a drawing, also one pixel of each color that the sample missed."""
    raster = picture.source.page(picture.page)
    positions = sample_positions(raster, count)
    if raster.values.dtype != np.uint8 or raster.values.shape[2] > 3:
        return positions
    sampled = np.unique(_packed(raster.at(positions)))
    if len(sampled) > FEW_COLORS:
        return positions
    seen = np.zeros(1 << 24, bool)
    seen[sampled] = True
    extra: list[int] = []
    for band in map(picture.patch, row_bands(*picture.shape)):
        codes = _packed(band.stored.values).ravel()
        unseen = ~seen.take(codes)
        missed = np.flatnonzero(unseen if band.valid is None else unseen & band.valid.ravel())
        colors, first = np.unique(codes[missed], return_index=True)
        seen[colors] = True
        extra += (missed[first] + band.top * picture.shape[1]).tolist()
        if len(extra) > FEW_COLORS:
            return positions
    return np.concatenate([positions, np.array(extra, np.int64)])


def _packed(values: Array) -> Array:
    """One integer for each pixel's bytes."""
    codes = values[..., 0].astype(np.int32)
    for channel in range(1, values.shape[-1]):
        codes = codes << 8 | values[..., channel]
    return codes
