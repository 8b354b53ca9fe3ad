"""What an image model saves besides its mixture: its intensity scale, recipe and labeler."""

import math
from collections.abc import Hashable
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np

from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.options import MAX_SIDE, ImageOptions, Index, Positive
from gmmstudio.mixture.fit_settings import MAX_COMPONENTS, CovarianceType, FitSettings
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import class_numbers
from gmmstudio.model.model import MAX_SAVED, Class, Model
from gmmstudio.model.settings import Settings
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

Depth = Literal["8-bit", "16-bit", "32-bit", "floating-point"]
Measure = Literal[
    "edge", "valley", "crest", "roughness", "pit", "peak", "valley size", "crest size", "grain"
]
SHAPES: tuple[Measure, ...] = ("edge", "valley", "crest", "roughness", "pit", "peak")
"""The measures that grow with the contrast, and so have a unit."""
Octaves = Annotated[tuple[tuple[Measure, ...], ...], msgspec.Meta(max_length=12)]
Extended = TypeVar("Extended", bound="Recipe")


class Scale(msgspec.Struct, frozen=True):
    """How stored values become features. A model keeps it, so equal values mean the same."""

    lab: bool
    """RGB, to be turned into Lab. Otherwise each channel goes linearly from 0 to 100."""
    depth: Depth
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    """The stored values that stand for black and white, for each channel."""
    step: Positive
    """The distance between neighboring stored values, as a feature."""
    chosen: tuple[str, ...] = ()
    """The channels that were asked for, by name or number. Each file is asked for them anew."""
    picked: tuple[Index, ...] = ()
    """Where the features' channels are among the stored ones. Empty: all, as they come."""
    names: tuple[str, ...] = ()
    """The names of the features' channels, where they were chosen or the file names them."""

    @property
    def channels(self) -> int:
        return len(self.lows)


class Recipe(msgspec.Struct, frozen=True, kw_only=True, eq=False, tag="channels"):
    """Features that are the scaled channels. An extractor that learns more has a subclass."""

    scale: Scale
    options: ImageOptions

    @property
    def smoothing(self) -> float:
        """The strength, for the methods that smooth by default."""
        return 1.0 if self.options.smoothing is None else self.options.smoothing

    @property
    def key(self) -> Hashable:
        """Equal for recipes that have learned the same: for keeping what is computed by one."""
        learned = (v for v in msgspec.structs.astuple(self) if v is not self.options)
        return type(self), *(v.tobytes() if isinstance(v, np.ndarray) else v for v in learned)

    def extended(self, recipe_type: type[Extended], **learned: object) -> Extended:
        return recipe_type(scale=self.scale, options=self.options, **learned)

    def validate(self, mixture: Mixture) -> None:
        """Refuse a loaded recipe, or Gaussians over its features, that no fit could have given."""
        scale = self.scale
        spans = [high - low for low, high in zip(scale.lows, scale.highs, strict=False)]
        sound = 0 < len(scale.lows) == len(scale.highs) and all(0 < s < math.inf for s in spans)
        sound &= {len(scale.chosen), len(scale.picked), len(scale.names)} <= {0, scale.channels}
        sound &= len(scale.chosen) == len(scale.picked)
        if not sound or (scale.lab and (scale.channels != 3 or scale.highs[0] <= 0)):
            raise InputError("The model's intensity scale is not valid.")


class ObjectKinds(msgspec.Struct, frozen=True, eq=False):
    """A mixture over the measurements of objects. Each of its classes is a kind."""

    columns: tuple[str, ...]
    mixture: Mixture
    classes: Annotated[tuple[Class, ...], msgspec.Meta(min_length=1)]

    def numbers_of(self, points: Array) -> Array:
        from gmmstudio.mixture.scoring import labels  # `info` must not load the compiler

        groups = class_numbers(self.classes, self.mixture.component_count)
        return labels(self.mixture, points, groups) if len(points) else np.zeros(0, np.int64)

    def validate(self) -> None:
        self.mixture.validate()
        members = sorted(member for each in self.classes for member in each.members)
        if self.mixture.d != len(self.columns) or members != [*range(self.mixture.component_count)]:
            raise InputError("The model's kinds of object do not fit their mixture.")


class ObjectSize(msgspec.Struct, frozen=True):
    """Of a class's usual object, in pixels."""

    number: Index
    width: Annotated[float, msgspec.Meta(ge=1, le=MAX_SIDE)]
    """Of the widest disc that fits in it."""
    area: Annotated[float, msgspec.Meta(ge=1, le=MAX_SIDE**2)]
    """In a Z stack, of all its slices."""


class Exposure(msgspec.Struct, frozen=True):
    """The lightness of a picture's plain ground, and that which sets its objects apart."""

    ground: float
    threshold: float


class Labeler(msgspec.Struct, frozen=True, kw_only=True, eq=False, tag=True):
    """The base of what a method learns besides its mixture."""

    background: Index | None = None
    """A component of the class that holds no objects. None: each picture's surrounding class."""
    kinds: ObjectKinds | None = None
    object_sizes: tuple[ObjectSize, ...] = ()
    """Measured on the fitted pictures, so that all pictures are split alike."""
    exposure: Exposure | None = None
    """Of the picture that set the automatic threshold. Other pictures are brought to it."""


class Independent(Labeler, frozen=True, tag="independent"):
    """Nothing: the mixture and the options say it all."""


ImageModel = Model[Recipe, Labeler]
ImageSettings = Settings[ImageOptions]
Count = Annotated[int, msgspec.Meta(ge=1, le=MAX_COMPONENTS)]
Reduction = Annotated[float, msgspec.Meta(ge=0.25, le=MAX_SIDE)]


class ColorsRecipe(Recipe, frozen=True, kw_only=True, eq=False):
    """The base of features that build on a few weighted sums of the channels, called colors."""

    color_axes: Array
    """(channels, colors)."""

    @property
    def colors(self) -> int:
        return int(self.color_axes.shape[1])

    def validate(self, mixture: Mixture) -> None:
        super().validate(mixture)
        check_array("color axes", self.color_axes, (self.scale.channels, None))
        check_array("means", mixture.means, (None, None))
        for variances in (mixture.variances(), 1 / mixture.variances()):
            check_array("variances", variances, (None, None))


class RoughnessRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="colors"):
    pass


class TextureRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="texture"):
    reduction: Reduction
    """The side, in the picture's pixels, of one pixel that the filters see."""
    center: Array
    axes: Array
    """The features are (measures - center) @ axes."""


class PatchEmbedding(msgspec.Struct, frozen=True, eq=False):
    """How DINOv2's patches become features: (the mean over the views - center) @ axes."""

    weights: str
    """Which weights: their repository, revision and checksum."""
    views: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1, max_length=4)]
    """For each magnification, about how many of a picture's pixels the network sees at once."""
    center: Array
    axes: Array


class SurroundingsRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="strokes"):
    reduction: Reduction
    octaves: Octaves
    """What each octave measures, from the finest on."""
    tones: Mixture
    """The painted pictures' colors and noise, to which another picture's lighting is matched."""
    units: Array
    """(octaves, shapes): what counts as 1 for each of the `SHAPES`."""
    wavelengths: tuple[float, ...]
    """Of the Gabor filters, in filtered pixels."""
    energies: Array
    """The median response at each of them."""
    embedding: PatchEmbedding | None = None


class LearnedRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="learned"):
    weights: str
    """As in `PatchEmbedding`."""
    center: Array
    axes: Array
    """The features are (patch - center) @ axes."""


class RegionSearch(Labeler, frozen=True, kw_only=True, eq=False, tag="region-search"):
    """How to find the regions of any picture."""

    count: Count | None = None
    """None: as many as suit the picture."""
    covariance: CovarianceType = "full"
    fit: FitSettings = FitSettings()


class RegionTree(Labeler, frozen=True, kw_only=True, eq=False, tag="region-tree"):
    """The regions of one picture. Component i of the model's mixture describes piece i."""

    search: RegionSearch
    checksum: Index
    """Identifies the picture that the tree belongs to."""
    pieces: Array
    """(h, w): the piece of each cell of a grid over the picture."""
    merges: Array
    """(pieces - 1, 2), in order: the region that holds the first piece takes in the second's."""


class Borders(msgspec.Struct, frozen=True):
    """How the mixture that is fitted around each pixel places the borders of painted classes."""

    sigma: Annotated[float, msgspec.Meta(ge=1, le=64)] = 8.0
    """A neighborhood's reach, in pixels."""
    pull: Annotated[float, msgspec.Meta(ge=0, le=10)] = 1.0
    """The weight of the log of a class's local share."""
    trust: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.05
    """The weight of the scores that it starts from."""
    by_colors: bool = True
    by_odds: bool = True
    """Whether the colors, and the scores themselves, are among its features."""


class Everywhere(Labeler, frozen=True, kw_only=True, eq=False, tag="everywhere"):
    borders: Borders = Borders()


class ClickSelection(Labeler, frozen=True, kw_only=True, eq=False, tag="click-selection"):
    """On a marked picture, the objects are selected from its marks and its pixels alone.

    The model's own mixture describes their colors. The first three fields label other pictures.
    """

    mixture: Mixture
    labeler: Everywhere
    counterparts: tuple[Index, ...]
    """For each component of this mixture, a component of the model's in the same class."""
    mixture_weight: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0
    """How much the saved mixtures count in the cut. A fit leaves it at 0."""


AnyRecipe = Recipe | RoughnessRecipe | SurroundingsRecipe | TextureRecipe | LearnedRecipe
AnyLabeler = Independent | RegionSearch | RegionTree | Everywhere | ClickSelection


def background_of(model: ImageModel) -> int | None:
    """The number of the class that holds no objects, if the model says. A name says so too."""
    if model.recipe.options.by == "strokes":
        return BACKGROUND
    named = [each for each in model.classes if each.name.casefold() == "background"]
    holding = [each for each in model.classes if model.labeler.background in each.members]
    return next((each.number for each in named + holding), None)


def check_array(name: str, array: Array, shape: tuple[int | None, ...], kinds: str = "f") -> None:
    """Refuse a loaded array of another shape or kind. None stands for any size but 0."""
    fits = array.ndim == len(shape) and all(
        size == wanted or (wanted is None and size > 0)
        for size, wanted in zip(array.shape, shape, strict=True)
    )
    if not (fits and array.dtype.kind in kinds and (abs(array) < MAX_SAVED).all()):
        raise InputError(f"The model's {name} do not fit the rest of it.")
