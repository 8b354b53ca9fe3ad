"""`gmmstudio units`: find phoneme-like units in recordings."""

from typing import Any

import click

from gmmstudio.cli.options import fit_parameters
from gmmstudio.cli.runner import run_fit


def _channel(_: click.Context, __: click.Parameter, text: str | None) -> str | int | None:
    if text in (None, "mix", "each"):
        return text
    if text.isdecimal() and int(text) >= 1:
        return int(text)
    raise click.BadParameter("give mix, each, or a channel's number from 1")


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


READING = [
    click.Option(
        ["--speaker"],
        type=click.Choice(["file", "folder"]),
        help="What holds one speaker's speech. Default: file.",
    )
]
FEATURES = [
    click.Option(
        ["--channel"],
        metavar="mix|each|N",
        callback=_channel,
        help="Mix a recording's channels (the default), take each as a speaker, or take one.",
    ),
    click.Option(
        ["--sequence/--frames"],
        default=None,
        help="Find stretches of phone length (the default), or cluster frame by frame.",
    ),
    click.Option(
        ["--normalize/--no-normalize"],
        default=None,
        help="Adapt to each speaker's voice and microphone. Default: on.",
    ),
    click.Option(
        ["--window", "window_ms"],
        type=click.FloatRange(5, 100),
        metavar="MS",
        help="The length of a frame of speech. Default: 25.",
    ),
    click.Option(
        ["--hop", "hop_ms"],
        type=click.FloatRange(2, 50),
        metavar="MS",
        help="The step between frames. Default: 10.",
    ),
    click.Option(["--mel-bands"], type=click.IntRange(8, 128), metavar="N", help="Default: 40."),
    click.Option(["--cepstra"], type=click.IntRange(2, 40), metavar="N", help="Default: 13."),
    click.Option(
        ["--deltas"],
        type=click.IntRange(0, 2),
        metavar="N",
        help="0: cepstra alone; 1: with deltas; 2: with delta-deltas too (the default).",
    ),
]


@click.command(params=[*fit_parameters("AUDIO|DIR..."), *READING, *FEATURES])
@click.option(
    "--stretch",
    metavar="START-END",
    callback=_stretch,
    help="Fit on these seconds of each recording only. All of it is labelled.",
)
def command(stretch: tuple[float, float] | None, **values: Any) -> None:
    """Find phoneme-like units in recordings, with one model for all.

    Writes OUT/STEM.units.TextGrid: the units, then the tiers of any label file that lies beside
    the recording.
    """
    from gmmstudio.speech.records import Stretch

    marks = Stretch(*stretch) if stretch else None
    run_fit("speech", values, joint=True, marks=lambda found, source: marks)
