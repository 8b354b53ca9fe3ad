"""`gmmstudio cluster`: find the groups among a table's rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from gmmstudio.cli.options import fit_parameters
from gmmstudio.cli.runner import BOOTSTRAP, run_fit
from gmmstudio.cli.terminal import aligned

if TYPE_CHECKING:
    from gmmstudio.model.kind import Labelled


@click.command(params=[*fit_parameters("TABLE...", "table"), BOOTSTRAP])
@click.option("--joint", is_flag=True, help="Fit one model to the rows of all the tables.")
def command(joint: bool, bootstrap: int | None, **values: Any) -> None:
    """Cluster the rows of a CSV, TSV, xlsx, SPSS or Stata table.

    Writes OUT/STEM.clusters.csv: the table, with each row's cluster. BIC chooses the model and,
    without -k, the number of clusters. --export report describes them in one HTML page; the other
    exports are probabilities, profiles, imputed, outcomes and covariates.
    """
    compare = values["compare"]
    if bootstrap and values["teach"] is not None:
        raise click.UsageError("--teach gives a cross-validated error, and takes no --bootstrap.")

    def remarks(labelled: "Labelled[Any, Any]") -> Iterator[str]:
        if labelled.history and labelled.history.bootstrap:
            yield from labelled.history.bootstrap.sentences()
        if compare:
            yield from comparison(labelled)

    def comparison(labelled: "Labelled[Any, Any]") -> Iterator[str]:
        from gmmstudio.table.groups import compare_groups

        table, labels = labelled.source.table(), labelled.assignment.labels
        found = compare_groups(table, str(compare), labels, labelled.model.classes)
        yield found.sentence()
        confusion = found.confusion_table()
        yield from aligned(confusion.header, confusion.rows)

    asked = [name for name in ("outcomes", "covariates") if values[name]]
    run_fit("table", values, joint=joint, remarks=remarks, replicates=bootstrap, more_exports=asked)
