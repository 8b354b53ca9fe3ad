"""The values that describe a piece of work, whatever the kind of data.

Each kind fills the type parameters with its own tagged records. They hold JSON values, arrays
and other records, which is all that the .gmm format needs to know of them.
"""

from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec

from gmmstudio.mixture.parameters import MAX_COMPONENTS, CovarianceType, Mixture
from gmmstudio.mixture.records import FitSettings

OptionsT = TypeVar("OptionsT")
RecipeT = TypeVar("RecipeT")
LabelerT = TypeVar("LabelerT")
MarksT = TypeVar("MarksT")

NO_CLASS = 0


class Settings(msgspec.Struct, Generic[OptionsT], frozen=True, kw_only=True):
    """All that the user chose. None stands for the kind's default."""

    options: OptionsT
    k: Annotated[int, msgspec.Meta(ge=1, le=MAX_COMPONENTS)] | Literal["auto"] | None = None
    covariance: CovarianceType | None = None
    fit: FitSettings = FitSettings()


class Class(msgspec.Struct, frozen=True):
    """A named, colored group of a labeler's members: components, or regions."""

    number: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    name: str
    color: Annotated[str, msgspec.Meta(pattern="^#[0-9a-f]{6}$")]
    members: tuple[Annotated[int, msgspec.Meta(ge=0, le=65535)], ...]


class Model(msgspec.Struct, Generic[RecipeT, LabelerT], frozen=True, eq=False):
    """All that is needed to label a file."""

    recipe: RecipeT
    mixture: Mixture
    labeler: LabelerT
    classes: tuple[Class, ...]


AnySettings = Settings[Any]
AnyModel = Model[Any, Any]
