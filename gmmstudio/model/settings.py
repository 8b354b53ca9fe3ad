"""All that the user chose, for any kind of data. It loads no numpy, so that `--help` is quick."""

from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec

from gmmstudio.mixture.fit_settings import (
    DEFAULT_SETTINGS,
    MAX_COMPONENTS,
    MCLUST_CODES,
    CovarianceType,
    FitSettings,
)
from gmmstudio.support.declarations import Shown

OptionsT = TypeVar("OptionsT")

REPLICATES, MIN_REPLICATES, MAX_REPLICATES = 199, 19, 9_999
"""Of a bootstrap. With fewer than 19, no p could be as low as 0.05. The default gives a
standard error to within about 5%."""


class Settings(msgspec.Struct, Generic[OptionsT], frozen=True, kw_only=True):
    """None stands for the kind's default."""

    options: OptionsT
    k: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=MAX_COMPONENTS)] | Literal["auto"] | None,
        Shown("K", "The number of classes; auto tries a range.", flag="-k"),
    ] = None
    covariance: Annotated[
        CovarianceType | None,
        Shown(
            "Covariance",
            "The shapes that clusters may take: full, tied, diag, spherical, or one of mclust's 14 "
            "codes, such as VEV.",
            unit="name",
            spellings=MCLUST_CODES,
        ),
    ] = None
    fit: FitSettings = DEFAULT_SETTINGS

    def sweeps(self, default_k: int | Literal["auto"] = 1) -> bool:
        """Whether a sweep chooses K. A variational fit finds its own, from above."""
        return (self.k or default_k) == "auto" and self.fit.optimizer != "variational"


AnySettings = Settings[Any]
