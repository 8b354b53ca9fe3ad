"""What the regions, texture and strokes methods save."""

from typing import Annotated

import msgspec

from gmmstudio.arrays import Array
from gmmstudio.image.records import MAX_SIDE, Index, Labeler, Recipe
from gmmstudio.mixture.parameters import MAX_COMPONENTS, CovarianceType, Mixture
from gmmstudio.mixture.records import FitSettings

Count = Annotated[int, msgspec.Meta(ge=1, le=MAX_COMPONENTS)]
Reduction = Annotated[float, msgspec.Meta(ge=0.25, le=MAX_SIDE)]


class ColorsRecipe(Recipe, frozen=True, kw_only=True, eq=False, tag="colors"):
    """Features that build on a few weighted sums of the channels, called colors."""

    color_axes: Array
    """(channels, colors)."""


class TextureRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="texture"):
    reduction: Reduction
    """The side, in the picture's pixels, of one pixel that the filters see."""
    center: Array
    axes: Array
    """The features are (measures - center) @ axes."""


class StrokesRecipe(ColorsRecipe, frozen=True, kw_only=True, eq=False, tag="strokes"):
    reduction: Reduction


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
    """Of the picture that the tree belongs to."""
    pieces: Array
    """(h, w): the piece of each cell of a grid over the picture."""
    merges: Array
    """(pieces - 1, 2), in order: the region that holds the first piece takes in the second's."""


class Everywhere(Labeler, frozen=True, kw_only=True, eq=False, tag="everywhere"):
    features: Count
    """How many of the leading features it takes to tell the strokes apart."""


class Near(Labeler, frozen=True, kw_only=True, eq=False, tag="near"):
    """The `everywhere` form of a model whose own mixture needs the strokes."""

    mixture: Mixture
    labeler: Everywhere
    twins: tuple[Index, ...]
    """For each component of this mixture, a component of the model's in the same class."""


MethodRecipe = ColorsRecipe | TextureRecipe | StrokesRecipe
MethodLabeler = RegionSearch | RegionTree | Everywhere | Near
