"""The paragraph that tells how a table's classes were found, and the works that it cites."""

from collections.abc import Iterator

from gmmstudio import __version__
from gmmstudio.mixture.fit_settings import FACTOR_MODELS
from gmmstudio.mixture.results import Criterion
from gmmstudio.model.kind import History
from gmmstudio.model.settings import REPLICATES
from gmmstudio.model.sweep_curves import cell_of
from gmmstudio.model.verdict import CRITERION_TITLES
from gmmstudio.support.words import counted, listed
from gmmstudio.table.insight.profiles import LabelledTable, Profiles
from gmmstudio.table.recipe import TableModel

REFERENCES = {
    "Biernacki et al. 2000": (
        "Biernacki, C., Celeux, G. and Govaert, G. (2000). Assessing a mixture model for "
        "clustering with the integrated completed likelihood. IEEE Transactions on Pattern "
        "Analysis and Machine Intelligence 22(7), 719-725."
    ),
    "Bolck et al. 2004": (
        "Bolck, A., Croon, M. and Hagenaars, J. (2004). Estimating latent structure models with "
        "categorical variables: one-step versus three-step estimators. Political Analysis 12(1), "
        "3-27."
    ),
    "McLachlan 1987": (
        "McLachlan, G. J. (1987). On bootstrapping the likelihood ratio test statistic for the "
        "number of components in a normal mixture. Applied Statistics 36, 318-324."
    ),
    "McLachlan and Peel 2000": (
        "McLachlan, G. J. and Peel, D. (2000). Finite Mixture Models. Wiley."
    ),
    "Schwarz 1978": (
        "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of Statistics 6(2), "
        "461-464."
    ),
    "Sclove 1987": (
        "Sclove, S. L. (1987). Application of model-selection criteria to some problems in "
        "multivariate analysis. Psychometrika 52(3), 333-343."
    ),
    "Scrucca et al. 2016": (
        "Scrucca, L., Fop, M., Murphy, T. B. and Raftery, A. E. (2016). mclust 5: clustering, "
        "classification and density estimation using Gaussian finite mixture models. The R "
        "Journal 8(1), 289-317."
    ),
    "Vermunt 2010": (
        "Vermunt, J. K. (2010). Latent class modeling with covariates: two improved three-step "
        "approaches. Political Analysis 18(4), 450-469."
    ),
}
"""By the words that cite them."""
_CRITERION_SOURCES = {"bic": " (Schwarz 1978)", "icl": " (Biernacki et al. 2000)"}
LISTED_COLUMNS = 30


def method_sentences(labelled: LabelledTable, profiles: Profiles) -> Iterator[str]:
    model, history, taught = labelled.model, labelled.history, labelled.model.labeler.taught
    rows = int(profiles.counts.sum())
    yield (
        f"GMM Studio {__version__} labelled {counted(rows, 'row')} with a finite mixture of "
        f"{counted(model.mixture.k, 'component')} (McLachlan and Peel 2000)."
    )
    yield from _model(model)
    if taught:
        yield f"It was taught by {counted(taught.known, 'row')} with a known {taught.column}."
        yield taught.sentence()
    if history is None:
        yield "The model was fitted beforehand, and applied to this table."
    elif not taught:
        yield from _fit(model, history)
    if len(model.classes) < model.mixture.component_count:
        yield f"The components are grouped into {counted(len(model.classes), 'class')}."
    yield "Each row without a known class" if taught and taught.keeps_known else "Each row"
    yield "has its most probable class, given the values that it has."
    if blank := labelled.source.table().rows - rows:
        yield f"{counted(blank, 'row')} had no value to go by."
    if profiles.errors is not None:
        yield (
            f"Standard errors are from {REPLICATES} replicates of the weighted likelihood "
            "bootstrap (Scrucca et al. 2016), and take K and the model as given."
        )
    if history is not None and history.settings.options.outcomes:
        yield "Outcomes were compared by the BCH three-step method (Bolck et al. 2004)."
    if history is not None and history.settings.options.covariates:
        yield "Covariates entered by the maximum-likelihood three-step method (Vermunt 2010)."


def _model(model: TableModel) -> Iterator[str]:
    mixture, columns = model.mixture, model.recipe
    if columns.names:
        source = "" if mixture.covariance_type in FACTOR_MODELS else " (see Scrucca et al. 2016)"
        yield (
            f"The model for {counted(mixture.d, 'measurement')} "
            f"({listed(columns.names, LISTED_COLUMNS)}) is {mixture.describe()}{source}."
        )
    if names := columns.all_names[mixture.d :]:
        others = "of each other and of the measurements" if mixture.d else "of each other"
        yield (
            f"Within a component, the answers in {counted(len(names), 'categorical column')} "
            f"({listed(names, LISTED_COLUMNS)}) are independent {others}, as in latent class "
            "analysis."
        )
    if mixture.freedom is not None:
        yield f"The components share {mixture.freedom:.1f} degrees of freedom."
    if mixture.transform is not None:
        powers = zip(columns.names, mixture.transform.powers, mixture.transform.bends, strict=True)
        bent = [f"{name} {power:.2f}" for name, power, bends in powers if bends]
        yield f"Box-Cox powers were fitted too: {listed(bent, LISTED_COLUMNS) or 'none'}."
    if mixture.has_noise:
        yield "The uniform component takes the outliers."


def _rule(criterion: Criterion) -> str:
    return CRITERION_TITLES[criterion] + _CRITERION_SOURCES.get(criterion, "")


def _fit(model: TableModel, history: History) -> Iterator[str]:
    settings, sweep = history.settings.fit, history.sweep
    by_em = settings.optimizer == "em"
    how = "maximum likelihood with EM" if by_em else settings.optimizer
    pooled = ", together with other tables" if history.is_joint else ""
    yield f"The mixture was fitted by {how} (seed {settings.seed}){pooled}."
    yield "Any incomplete rows were kept, and their gaps taken to be missing at random."
    if model.recipe.weights:
        yield f"Rows were weighted by {model.recipe.weights}, scaled to a mean of 1."
    if sweep is None and model.mixture.d and by_em and not history.settings.covariance:
        rule = _rule(history.settings.options.criterion or "bic")
        yield f"K was set by the user, and the model with the lowest {rule} was chosen."
        return
    if sweep is None or (best := sweep.best()) is None or cell_of(sweep, model.mixture) is not best:
        yield "K was set by the user."
        return
    ks, models = [cell.k for cell in sweep.cells], {cell.title for cell in sweep.cells}
    rule = _rule(sweep.criterion)
    among = f" in {len(models)} models" if len(models) > 1 else ""
    yield f"Among K = {min(ks)} to {max(ks)}{among}, the fit with the lowest {rule} was chosen."
    if not all(cell.eligible for cell in sweep.cells):
        yield "Degenerate fits, with too few rows for their parameters or no spread, were barred."
