"""The settings of work on a table."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gmmstudio.mixture.fit_settings import Distribution, Transform
from gmmstudio.support.declarations import Shown

DecimalMark = Literal["point", "comma"]


class Reading(Struct, frozen=True, kw_only=True):
    """How to read a file. None leaves it to what the file shows."""

    encoding: Annotated[
        str | None,
        Shown(
            "Encoding",
            "A table's encoding, such as cp1252. Excel's plain CSV has that of Windows.",
            unset="Unicode",
            stage="reading",
        ),
    ] = None
    decimal: Annotated[
        DecimalMark | None,
        Shown(
            "Decimals",
            "The decimal mark, where a table does not show what 1,234 means.",
            titles={"point": "Point: 1.5", "comma": "Comma: 1,5"},
            stage="reading",
        ),
    ] = None
    header_row: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Shown("Header row", "The row with the column names, from 1; 0 for none.", stage="reading"),
    ] = None
    sheet: Annotated[str | None, Shown("Sheet", "The sheet of a workbook.", stage="reading")] = None
    missing: Annotated[
        tuple[str, ...],
        Shown(
            "Missing",
            "Cells that stand for no value, such as -999, besides empty ones and NA.",
            repeated=True,
            stage="reading",
        ),
    ] = ()


class TableOptions(Struct, frozen=True, kw_only=True, tag="table"):
    columns: Annotated[
        tuple[str, ...] | None,
        Shown("Columns", "The columns to cluster by. Default: those that hold measurements."),
    ] = None
    categories: Annotated[
        tuple[str, ...] | None,
        Shown(
            "Categories",
            "Columns to cluster by whose values are answers, not amounts; or none. Default: text, "
            "yes/no items, and ratings that pile up at an end of their scale.",
        ),
    ] = None
    weights: Annotated[
        str | None,
        Shown("Weights", "A column of sampling weights. They are scaled to a mean of 1."),
    ] = None
    outcomes: Annotated[
        tuple[str, ...],
        Shown(
            "Outcomes",
            "Columns whose means are compared between the classes, allowing for wrong labels.",
            stage="marking",
        ),
    ] = ()
    covariates: Annotated[
        tuple[str, ...],
        Shown(
            "Covariates",
            "Columns that may predict the class, for odds ratios that allow for wrong labels.",
            stage="marking",
        ),
    ] = ()
    order_by: Annotated[
        str | None,
        Shown("Order by", "Number the classes by their rising mean of this column.", unset="Size"),
    ] = None
    compare: Annotated[
        str | None,
        Shown(
            "Compare with",
            "A column of known groups, to compare the clusters with and not to cluster by.",
            stage="marking",
        ),
    ] = None
    teach: Annotated[
        str | None,
        Shown(
            "Teach by",
            "A column whose filled cells are known classes. The other rows are labelled.",
            stage="marking",
        ),
    ] = None
    family: Annotated[
        Distribution | None,
        Shown(
            "Family",
            "The classes' distribution: Student's t has heavier tails. Default: the one that fits "
            "better, but Gaussian in a sweep or with a named covariance.",
            titles={"gaussian": "Gaussian", "t": "Student-t"},
        ),
    ] = None
    transform: Annotated[
        Transform | None,
        Shown(
            "Transform",
            "Fit a power for each column, to undo skew. Default: where it fits better, but not in "
            "a sweep or with a named covariance.",
            titles={"none": "None", "power": "Power"},
        ),
    ] = None
    criterion: Annotated[
        Literal["bic", "icl", "aic"] | None,
        Shown(
            "Criterion",
            "The fit with the lowest of this score wins. Default: BIC.",
            titles={"bic": "BIC", "icl": "ICL", "aic": "AIC"},
        ),
    ] = None
    merge: Annotated[
        Literal["peaks"] | None,
        Shown(
            "Merge",
            "Components between which the density has no deep valley become one class.",
            titles={"peaks": "Peaks"},
            unset="None",
            stage="marking",
        ),
    ] = None
    reading: Reading = Reading()
