"""Read strokes that were saved as an image: 0 is unpainted, and any other number is a class."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from gmmstudio.image.io.photos import gray_step, opened
from gmmstudio.image.io.source import ImageSource, read_errors
from gmmstudio.image.marks import Marks
from gmmstudio.image.spatial.drawing import painting_of
from gmmstudio.model.model import LARGEST_NUMBER
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

_ENDS = ("png", "tif")


def strokes_beside(folder: Path, relative: Path) -> Path | None:
    """The strokes in a folder for an input at this place under the input's own folder."""
    names = (f"{name}.strokes.{end}" for name in (relative.name, relative.stem) for end in _ENDS)
    places = (place / name for name in names for place in (folder / relative.parent, folder))
    return next((path for path in places if path.is_file()), None)


def read_strokes(path: Path, source: ImageSource, page: int = 0) -> Marks:
    """A file of one page goes onto `page`."""
    height, width = source.shape
    with read_errors(path), opened(path) as file:
        if file.size != (width, height):
            raise InputError(
                f"is {file.width} x {file.height}, and {source.path.name} is {width} x {height}. "
                "Strokes must have the size of their image."
            )
        count = getattr(file, "n_frames", 1)
        if count not in (1, source.pages):
            raise InputError(f"has {count} pages, and {source.path.name} has {source.pages}.")
        frames = enumerate(ImageSequence.Iterator(file), page if count == 1 else 0)
        paintings = [painting_of(_numbers(frame), index) for index, frame in frames]
        if not any(len(painting.runs) for painting in paintings):
            raise InputError("has no strokes. Paint the background as 1 and the object as 2.")
    return Marks(tuple(painting for painting in paintings if len(painting.runs)))


def _numbers(image: Image.Image) -> Array:
    step = gray_step(image)
    values = np.asarray(image) // step if step > 1 else np.asarray(image)
    if image.mode in ("P", "L") and image.has_transparency_data:
        opaque = np.asarray(image.convert("RGBA"))[..., 3] > 127
        if values[~opaque].any() and not values[opaque].all():
            raise InputError(
                "has both transparent pixels and painted ones of value 0, which is no class. "
                "Save it with 0 unpainted, 1 the background and 2 the first object."
            )
        values = values * opaque
    if image.mode in ("LA", "RGB", "RGBA"):  # as an editor saves a gray layer
        if image.has_transparency_data:
            values = values[..., :-1] * (values[..., -1:] > 127)
        if (values == values[..., :1]).all():
            values = values[..., 0]
    if (
        values.ndim != 2
        or values.dtype.kind not in "biu"
        or not 0 <= values.max() <= LARGEST_NUMBER
    ):
        raise InputError(
            "holds colors, not class numbers. Save it as a palette or gray image, "
            "with 0 unpainted, 1 the background and 2 the first object."
        )
    return values.clip(0).astype(np.uint16)
