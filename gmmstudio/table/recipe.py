"""What a .gmm file keeps of the work on a table."""

import msgspec

from gmmstudio.model.model import Model


class Category(msgspec.Struct, frozen=True):
    """A categorical column, with the answers that the model knows."""

    name: str
    levels: tuple[str, ...]


class Columns(msgspec.Struct, frozen=True, tag="columns"):
    """The recipe: these columns, found by name, in their own units."""

    names: tuple[str, ...]
    """The measurements."""
    categories: tuple[Category, ...] = ()
    weights: str | None = None
    order_by: str | None = None

    @property
    def all_names(self) -> tuple[str, ...]:
        return (*self.names, *(each.name for each in self.categories))

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(len(each.levels) for each in self.categories)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each measurement and for each answer."""
        answers = (f"{each.name} = {level}" for each in self.categories for level in each.levels)
        return (*self.names, *answers)

    @property
    def widths(self) -> tuple[int, ...]:
        """How many features each of `all_names` has."""
        return (1,) * len(self.names) + self.levels

    def features_of(self, column: int) -> range:
        """Where the column with this place in `all_names` lies among the features."""
        return range(start := sum(self.widths[:column]), start + self.widths[column])


class Taught(msgspec.Struct, frozen=True):
    """The classes came from a column. Of its `known` rows, `tested` were held out in turn."""

    column: str
    groups: tuple[str, ...]
    """For each component, its class as the column names it."""
    known: int
    tested: int
    wrong: int
    keeps_known: bool = True
    """A known row keeps its class. In another table, a column of that name is no answer."""

    def sentence(self) -> str:
        if not self.tested:
            return "With one known row a class, no error can be cross-validated."
        return (
            f"Cross-validated error: {self.wrong / self.tested:.1%} "
            f"({self.wrong:,} of {self.tested:,} known rows)."
        )


class EachRow(msgspec.Struct, frozen=True, tag="each-row"):
    """The labeler: a row goes to its most probable class, whatever its neighbors do."""

    taught: Taught | None = None


TableModel = Model[Columns, EachRow]
