"""The table by which a paper justifies its number of classes: one model, and a row for each K."""

from collections.abc import Sequence

from gmmstudio.mixture.results import SweepCell
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.support.spreadsheet import Spreadsheet

HEADER = (
    *("K", "Log-likelihood", "Parameters", "BIC", "Adj. BIC", "Entropy", "Smallest class"),
    *("Bootstrap p", ""),
)


def k_table(cells: Sequence[SweepCell], chosen: SweepCell, found: Bootstrap | None) -> Spreadsheet:
    """As text, with steady decimals. A row's p is that of the test against one class fewer."""
    p_values = {test.k + 1: f"{test.p_value:.3f}" for test in (found.tests if found else ())}
    rows = [
        (
            cell.k,
            f"{cell.fit.log_likelihood:.2f}",
            cell.parameters,
            f"{cell.bic:.2f}",
            f"{cell.adjusted_bic:.2f}",
            "" if cell.relative_entropy is None else f"{cell.relative_entropy:.3f}",
            f"{cell.smallest / cell.fit.size:.1%}",
            p_values.get(cell.k, ""),
            "chosen" if cell is chosen else cell.barred_for and f"barred: {cell.barred_for}",
        )
        for cell in cells
    ]
    return Spreadsheet(HEADER, rows)
