"""JPEG, PNG, HEIC and the other formats that Pillow opens."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np
from cachetools import LRUCache
from PIL import Image, UnidentifiedImageError

from gmmstudio.image.io.raster import Header, Raster, row_bands, to_raster, upright_shape
from gmmstudio.image.options import MAX_PIXELS
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "TIFF")
LARGE_PNG_PIXELS = 1_000_000
"""From here on, libpng saves more time over Pillow than it takes to load."""
KEPT_FRAMES = 16
"""Of an animation, since threads ask for neighboring frames out of order."""
_ORIENTATION_TAG = 0x0112
_GRAY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_changing_limit = Lock()


def read_header(path: Path) -> Header:
    with opened(path) as image:
        height, width = upright_shape(image.height, image.width, _orientation(image))
        is_gray = image.mode in _GRAY_MODES or _stored_mode(image).startswith("LA")
        depth = "float32" if image.mode == "F" else "uint16" if _is_deep(image) else "uint8"
        frames = _frames(image, path)
    return Header(
        height=height,
        width=width,
        channels=1 if is_gray else 3,
        pages=len(frames),
        page_axes=(("T" if image.format in _ANIMATED else "Q", len(frames)),) if frames[1:] else (),
        dtype=np.dtype(depth),
        is_rgb=not is_gray,
        decode=_Animation(path, frames).decode
        if image.format in _ANIMATED and frames[1:]
        else lambda page: decode(path, frames[page]),
    )


def _frames(image: Image.Image, path: Path) -> list[int]:
    """All of an animation's; or else the main picture, and then the others of its size."""
    main, count = image.tell(), getattr(image, "n_frames", 1)
    if image.format in _ANIMATED:
        # An APNG may start with a still for viewers that cannot play it.
        return list(range(bool(image.info.get("default_image")) and count > 1, count))
    frames, form, area = [main], (image.size, image.mode), image.width * image.height
    for index in sorted(set(range(count)) - {main}):
        try:
            image.seek(index)
        except (OSError, SyntaxError, ValueError):  # editors drop a JPEG's pictures, not their list
            break
        if (image.size, image.mode) == form:
            frames.append(index)
        elif image.mode == form[1] and 2 * image.width * image.height > area:
            # Any other is a preview, or a map of depth or of HDR gain.
            tell(f"Picture {index + 1} in {path.name} has another size, and is left out.")
    return frames


class _Animation:
    """A frame is drawn over the one before it, so the decoder is kept where it stopped."""

    def __init__(self, path: Path, frames: list[int]) -> None:
        self._path, self._frames = path, frames
        self._image: Image.Image | None = None
        self._recent: LRUCache[int, Raster] = LRUCache(KEPT_FRAMES)
        self._next = 0

    def decode(self, page: int) -> Raster:
        if page not in self._recent:
            if self._image is None or page < self._next:
                self._image, self._next = _open(io.BytesIO(self._path.read_bytes())), 0
            for each in range(max(self._next, page + 1 - KEPT_FRAMES), page + 1):
                self._image.seek(self._frames[each])
                self._recent[each] = _raster(self._image, self._path)
            self._next = page + 1
        return self._recent[page]


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file, _open(file) as image:
        yield image


def _open(file: IO[bytes]) -> Image.Image:
    formats: tuple[str, ...] = _FORMATS
    if (start := file.read(12))[4:8] == b"ftyp" and start[8:11] != b"avi":
        import pi_heif

        pi_heif.register_heif_opener()
        formats = ("AVIF", "HEIF")
    # Pillow's limit is below a 200-megapixel photo. It is the whole process's, so ours takes its
    # place only while the header is read.
    with _changing_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            image = Image.open(file, formats=formats)
        except UnidentifiedImageError as error:
            message = "is not an image in a known format. Save it as PNG, JPEG or TIFF."
            raise InputError(message) from error
        except Image.DecompressionBombError as error:
            message = f"has more than the limit of {MAX_PIXELS:,} pixels in a page. Scale it down."
            raise InputError(message) from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    if image.format == "PNG":
        _complete_png_info(image, file)
    return image


def _complete_png_info(image: Image.Image, file: IO[bytes]) -> None:
    """Pillow would decode all to find a late EXIF block, and does not scale a clear gray."""
    if (step := gray_step(image)) > 1 and image.info.get("transparency", 255) * step <= 255:
        image.info["transparency"] *= step
    file.seek(8)
    while len(start := file.read(8)) == 8 and start[4:] != b"IEND":
        length = int.from_bytes(start[:4])
        if start[4:] == b"eXIf":
            image.info.setdefault("exif", file.read(length))
            return
        file.seek(length + 4, io.SEEK_CUR)


def gray_step(image: Image.Image) -> int:
    """By how much Pillow multiplies gray values of 2 or 4 bits."""
    stored = str(image.tile[0].args) if image.mode == "L" and image.tile else ""  # type: ignore[attr-defined]
    return 85 if "L;2" in stored else 17 if "L;4" in stored else 1


def decode(path: Path, frame: int) -> Raster:
    with opened(path) as image:
        image.seek(frame)
        return _raster(image, path)


def _raster(image: Image.Image, path: Path) -> Raster:
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    is_plain_png = _stored_mode(image) in ("L", "RGB") and not image.has_transparency_data
    is_large = image.width * image.height > LARGE_PNG_PIXELS
    if _is_deep(image) or (is_plain_png and is_large and not getattr(image, "is_animated", False)):
        samples = np.array(image) if image.format == "HEIF" else _decode_direct(path, image)
    else:
        if image.mode == "CMYK":
            image, profile = from_inks(image, profile), None
        samples = _to_array(image)
    has_alpha = samples.ndim == 3 and samples.shape[2] in (2, 4)
    parts = (samples[..., :-1], samples[..., -1]) if has_alpha else (samples, None)
    return to_raster(*parts, orientation=orientation, profile=profile)


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for EXIF.
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return 1
    orientation = image.getexif().get(_ORIENTATION_TAG)
    return orientation if isinstance(orientation, int) else 1


def _stored_mode(image: Image.Image) -> str:
    return str(image.tile[0].args) if image.format == "PNG" else ""  # type: ignore[attr-defined]


def _is_deep(image: Image.Image) -> bool:
    """Whether samples have 16 bits, which Pillow would cut to 8 in a color image."""
    if image.format == "PPM" and image.mode == "RGB":
        arguments = image.tile[0].args  # type: ignore[attr-defined]
        return isinstance(arguments, tuple) and arguments[-1] > 255
    return image.mode.startswith("I") or ";16" in _stored_mode(image)


def _decode_direct(path: Path, image: Image.Image) -> Array:
    if image.format == "PNG":
        import imagecodecs

        if getattr(image, "is_animated", False):
            return np.asarray(imagecodecs.apng_decode(path.read_bytes(), index=image.tell()))
        return np.asarray(imagecodecs.png_decode(path.read_bytes()))
    import cv2

    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("the file is cut short")
    return samples[..., ::-1] if samples.ndim == 3 else samples


def from_inks(image: Image.Image, profile: bytes | None) -> Image.Image:
    from PIL import ImageCms

    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            rgb = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
            return rgb or image
    return image


def _to_array(image: Image.Image) -> Array:
    """Band by band, since converting the whole would hold three copies at once."""
    if image.mode == "F":
        return np.array(image)
    mode = ("L" if image.mode in _GRAY_MODES else "RGB") + (
        "A" if image.has_transparency_data else ""
    )
    samples = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in row_bands(image.height, image.width):
        band = image.crop((0, rows.start, image.width, rows.stop))
        band = band if band.mode == mode else band.convert(mode)
        samples[rows] = np.asarray(band).reshape(samples[rows].shape)
    return samples
