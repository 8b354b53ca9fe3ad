"""`gmmstudio segment`: divide images into regions or classes."""

from pathlib import Path
from typing import Any

import click

from gmmstudio.cli.options import WITHIN, fit_parameters
from gmmstudio.cli.runner import run_fit
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.inputs import Found
from gmmstudio.workflow.kinds import load_kind


@click.command(params=[*fit_parameters("IMAGE|DIR...", "image"), WITHIN])
@click.option(
    "--strokes",
    type=click.Path(exists=True, path_type=Path),
    metavar="PNG|DIR",
    help="Learn the classes from strokes: one file, or a folder of STEM.strokes.png.",
)
@click.option("--joint", is_flag=True, help="Fit one model to all the images, as --kinds does.")
def command(strokes: Path | None, joint: bool, within: Path | None, **values: Any) -> None:
    """Segment images, automatically or from strokes.

    Writes OUT/STEM.mask.png, a palette image whose values are class numbers, or STEM.mask.tif for
    a stack. --export takes mask, labels, cutout, overlay, classes, probabilities, measurements,
    objects-table, objects, outlines and strokes.
    """
    if values["unit"] and values["pixel_size"] is None:
        raise click.UsageError("--unit is the unit of --pixel-size. Add that, or leave it out.")
    if values["by"] == "color" and values["features"] == "learned":
        raise click.UsageError(
            "--by color uses color alone. Use --by texture with --features learned."
        )
    if values["kinds_by"] and not values["kinds"]:
        raise click.UsageError("--kinds-by chooses the columns for --kinds. Add that.")
    joint = joint or bool(values["kinds"])  # a kind must mean the same in every image
    if strokes is None:
        if values["reach"]:
            raise click.UsageError("--reach applies to strokes. Add --strokes.")
        run_fit("image", values, joint=joint, within=within)
        return
    if values["by"] not in (None, "strokes") or values["k"]:
        raise click.UsageError("Strokes set the classes. Leave out --by and -k, or --strokes.")

    def marks(found: Found, source: Any) -> Any:
        painted = load_kind("image").read_marks(strokes, found.relative, source)
        if painted is None and not joint:
            raise InputError(
                f"{strokes} has no {found.path.stem}.strokes.png. Add it, "
                "or use --joint to learn from the images that have strokes.",
                found.path,
            )
        return painted

    run_fit("image", values | {"by": "strokes"}, joint=joint, marks=marks, within=within)
