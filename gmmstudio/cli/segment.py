"""`gmmstudio segment`: divide images into regions or classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gmmstudio.cli.options import fit_parameters
from gmmstudio.cli.runner import run_fit
from gmmstudio.errors import InputError

if TYPE_CHECKING:
    from gmmstudio.image.records import Marks
    from gmmstudio.image.source import ImageSource
    from gmmstudio.workflow.inputs import Found

READING = [
    click.Option(
        ["--pixel-size"],
        type=click.FloatRange(0, min_open=True),
        metavar="SIZE",
        help="The side of an image's pixel, in place of what the file says.",
    ),
    click.Option(
        ["--unit"],
        type=click.Choice(["nm", "um", "mm", "cm", "m"]),
        callback=lambda _, __, unit: "µm" if unit == "um" else unit,
        help="The unit of --pixel-size. Default: um.",
    ),
    click.Option(
        ["--min-area"],
        type=click.IntRange(0),
        metavar="PIXELS",
        help="Remove specks from a mask: smaller objects join the class around them.",
    ),
]
FEATURES = [
    click.Option(
        ["--by"],
        type=click.Choice(["regions", "color", "texture"]),
        help="What to find in an image. Default: regions, or color for a stack or several images "
        "in one model.",
    ),
    click.Option(
        ["--texture-scale"],
        type=click.FloatRange(0.25, 16),
        metavar="FACTOR",
        help="Above 1 for coarser textures, below 1 for finer ones.",
    ),
    click.Option(
        ["--smoothing"],
        type=click.FloatRange(0, 4),
        metavar="STRENGTH",
        help="How much neighbors count: 0 is none. Default: 0 for color, and else 1.",
    ),
]


@click.command(params=[*fit_parameters("IMAGE|DIR..."), *READING, *FEATURES])
@click.option(
    "--strokes",
    type=click.Path(exists=True, path_type=Path),
    metavar="PNG|DIR",
    help="Learn the classes from strokes: one file, or a folder of STEM.strokes.png.",
)
@click.option(
    "--reach",
    type=click.Choice(["near", "everywhere"]),
    help="With --strokes: the objects that are marked, or all that looks like them. "
    "Default: near, or everywhere for a stack or several images in one model.",
)
@click.option("--joint", is_flag=True, help="Fit one model to all the images.")
def command(strokes: Path | None, joint: bool, **values: Any) -> None:
    """Segment images, automatically or from strokes.

    Writes OUT/STEM.mask.png, a palette image whose values are class numbers, or STEM.mask.tif for
    a stack. --export takes mask, labels, cutout, overlay, classes, probabilities, measurements
    and strokes.
    """
    if values["unit"] and values["pixel_size"] is None:
        raise click.UsageError("--unit is the unit of --pixel-size. Add that, or leave it out.")
    if strokes is None:
        if values["reach"]:
            raise click.UsageError("--reach applies to strokes. Add --strokes.")
        run_fit("image", values, joint=joint)
        return
    if values["by"] or values["k"]:
        raise click.UsageError("Strokes set the classes. Leave out --by and -k, or --strokes.")

    def marks(found: "Found", source: "ImageSource") -> "Marks | None":
        from gmmstudio.image.stroke_files import read_strokes, strokes_beside

        path = strokes_beside(strokes, found.relative) if strokes.is_dir() else strokes
        if path is None and not joint:
            raise InputError(
                f"{found.path}: {strokes} has no {found.path.stem}.strokes.png. Add it, "
                "or use --joint to learn from the images that have strokes."
            )
        return read_strokes(path, source) if path else None

    run_fit("image", values | {"by": "strokes"}, joint=joint, marks=marks)
