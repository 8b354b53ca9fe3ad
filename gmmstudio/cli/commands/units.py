"""`gmmstudio units`: find phoneme-like units in recordings."""

from threading import Lock
from typing import Any

import click

from gmmstudio.cli import printable
from gmmstudio.cli.options import fit_parameters
from gmmstudio.cli.runner import run_fit

LISTED_WORDS = 5


def _stretch(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        start, end = map(float, text.split("-"))
    except ValueError:
        start = end = 0
    if not 0 <= start < end <= 1e6:
        raise click.BadParameter("give a start and a later end in seconds, as in 2.5-60")
    return start, end


@click.command(params=fit_parameters("AUDIO|DIR...", "speech"))
@click.option(
    "--stretch",
    metavar="START-END",
    callback=_stretch,
    help="Fit on these seconds of each recording only. All of it is labelled.",
)
def command(stretch: tuple[float, float] | None, **values: Any) -> None:
    """Find phoneme-like units in recordings, with one model for all; or align transcripts.

    Writes OUT/STEM.units.TextGrid: the units, then the tiers of any label file that lies beside
    the recording. A corrected STEM.units.TextGrid beside a recording holds, and teaches the model.
    """
    from gmmstudio.speech.alignment.review import AlignedWord, least_likely_first, words_of
    from gmmstudio.speech.labels.phones import why_no_phones
    from gmmstudio.speech.labels.scores import Agreement
    from gmmstudio.speech.marks import Marks, Stretch

    marks = Marks(Stretch(*stretch)) if stretch else None
    agreement, doubts, lock = Agreement(), list[AlignedWord](), Lock()

    def count(labelled: Any) -> tuple[()]:
        with lock:
            doubts[:] = least_likely_first([*doubts, *words_of(labelled)])[:LISTED_WORDS]
            if not values["align"]:
                agreement.add_labelled(labelled)
        return ()

    # A taught model would be scored on what it was taught.
    remarks = None if values["teach"] or values["quiet"] else count
    run_fit("speech", values, joint=True, marks=lambda found, source: marks, remarks=remarks)
    if doubts:
        lines = (f"  {w.place.recording.path}, {w.place.start:.2f} s: {w.text}" for w in doubts)
        click.echo("The least likely words, which --export words lists in full:", err=True)
        click.echo("\n".join(map(printable, lines)), err=True)
    elif agreement.pairs:
        click.echo(printable(agreement.sentence()), err=True)
    elif agreement.unscored and values["tier"]:
        click.echo(printable(why_no_phones(agreement.unscored, values["tier"])), err=True)
