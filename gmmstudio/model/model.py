"""The values that describe a piece of work, whatever the kind of data.

Each kind fills the type parameters with its own tagged records. They hold JSON values, arrays
and other records, which is all that the .gmm format needs to know of them.
"""

from typing import Annotated, Any, Generic, TypeVar

import msgspec

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.errors import InputError

RecipeT = TypeVar("RecipeT")
LabelerT = TypeVar("LabelerT")
MarksT = TypeVar("MarksT")

NO_CLASS = 0
LARGEST_NUMBER = 65535  # of a class or a member: labels are saved in 16 bits
MAX_SAVED = 1e9  # no recipe learns a larger value, so a file that holds one is damaged


class Class(msgspec.Struct, frozen=True):
    """A named, colored group of a labeler's members: components, or regions."""

    number: Annotated[int, msgspec.Meta(ge=1, le=LARGEST_NUMBER)]
    name: str
    color: Annotated[str, msgspec.Meta(pattern="^#[0-9a-f]{6}$")]
    members: tuple[Annotated[int, msgspec.Meta(ge=0, le=LARGEST_NUMBER)], ...]


class Model(msgspec.Struct, Generic[RecipeT, LabelerT], frozen=True, eq=False):
    """All that is needed to label a file."""

    recipe: RecipeT
    mixture: Mixture
    labeler: LabelerT
    classes: tuple[Class, ...]

    def class_numbered(self, number: int) -> Class:
        if found := next((each for each in self.classes if each.number == number), None):
            return found
        raise InputError(f"The model has no class {number}.")


AnyModel = Model[Any, Any]
