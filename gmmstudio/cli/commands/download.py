"""`gmmstudio download`."""

import click

from gmmstudio.cli.terminal import watching
from gmmstudio.encoders.download import download
from gmmstudio.encoders.weights import for_kind


@click.command()
@click.argument("kind", type=click.Choice(["image", "speech"]))
def command(kind: str) -> None:
    """Fetch the pretrained weights of --features learned and --split-by learned.

    They come from the Hugging Face Hub. Prints where each file is kept. A damaged copy is
    replaced, and a sound one is left as it is.
    """
    for weights in for_kind(kind):
        with watching() as terminal:
            download(weights, terminal.task)
        click.echo(weights.cached())
