"""The settings and the limits of image work."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gmmstudio.support.declarations import Shown

MAX_PIXELS = 500_000_000
"""In one page."""
MAX_SIDE = 1_000_000
MAX_PAGES = 100_000
MAX_CHANNELS = 512
MAX_KINDS = 20
MAX_PAGE_BYTES = 4 * 2**30

By = Literal["regions", "color", "texture", "strokes"]
Reach = Literal["near", "everywhere"]
LengthUnit = Literal["nm", "µm", "mm", "cm", "m"]
Index = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0, le=1e300)]

METERS: dict[LengthUnit, float] = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
METHOD_TITLES = {
    "regions": "Regions",
    "color": "Colors",
    "texture": "Textures",
    "strokes": "What I mark",
}


class ImageOptions(Struct, frozen=True, kw_only=True):
    """What to look for, and how to tidy and measure it."""

    by: Annotated[
        By | None,
        Shown(
            "Find",
            "Regions: coherent areas of one picture. Color or texture: classes by appearance, "
            "which carry over to other images. Strokes: the classes that you click or paint. "
            "Default: regions, or color for many small objects, a stack, or several images in one "
            "model.",
            titles=METHOD_TITLES,
        ),
    ] = None
    reach: Annotated[
        Reach | None,
        Shown(
            "Where",
            "Near: only the objects that you marked. Everywhere: all that looks like them, in "
            "other images too, which is the default for a stack or several images in one model.",
            titles={"near": "Near my marks", "everywhere": "Everywhere"},
            stage="marking",
        ),
    ] = None
    features: Annotated[
        Literal["classic", "learned"],
        Shown(
            "Features",
            "Classic: color, edges and texture. Learned: also what a pretrained network sees in "
            "the picture, which takes a download of 88 MB, once.",
            titles={"classic": "Classic", "learned": "Learned"},
        ),
    ] = "classic"
    channels: Annotated[
        tuple[str | int, ...],
        Shown(
            "Channels",
            "The channels to segment by: their names in the file, or their numbers from 1. "
            "Default: all. Measurements keep every channel.",
        ),
    ] = ()
    fixed_scale: Annotated[
        bool,
        Shown(
            "Fixed intensity scale",
            "Judge painted classes and automatic objects by their values as they are. By default, "
            "each image's exposure is corrected first, and for painted classes its stain and "
            "uneven light.",
            stage="marking",
        ),
    ] = False
    from_threshold: Annotated[
        bool,
        Shown(
            "Start from threshold",
            "Painted classes start as the automatic Background and Objects, which the strokes "
            "correct. For objects on a plain ground.",
            stage="marking",
        ),
    ] = False
    texture_scale: Annotated[
        float,
        Meta(ge=0.25, le=16),
        Shown("Scale", "Above 1 for coarser textures, below 1 for finer ones.", step=0.25),
    ] = 1.0
    smoothing: Annotated[
        Annotated[float, Meta(ge=0, le=4)] | None,
        Shown(
            "Smoothing",
            "How much a pixel's neighbors count. Default: none (0) for color, else normal (1).",
            titles={0.0: "None", 0.5: "Light", 1.0: "Normal", 2.0: "Strong"},
            unset="Default",
        ),
    ] = None
    min_area: Annotated[
        Index,
        Shown(
            "Smallest object",
            "Remove specks: objects of fewer pixels, or in a Z stack of fewer voxels, join the "
            "class around them.",
            unit="px",
            step=10,
            stage="reading",
        ),
    ] = 0
    split_touching: Annotated[
        bool,
        Shown("Split touching", "Part objects that touch, to count each.", stage="reading"),
    ] = False
    split_by: Annotated[
        Literal["brightness", "shape", "learned"] | None,
        Shown(
            "Split by",
            "Brightness, the default: necks, and the dips and edges between objects. Learned: the "
            "outlines that a pretrained network sees, which takes a download of 156 MB, once. "
            "Neither counts specks. Shape: necks alone.",
            titles={"brightness": "Brightness", "learned": "Learned", "shape": "Shape alone"},
            turns_on="split_touching",
            stage="reading",
        ),
    ] = None
    object_size: Annotated[
        Annotated[float, Meta(ge=1, le=MAX_SIDE)] | None,
        Shown(
            "Object size",
            "A usual object's width, for splitting. Default: measured when the model is fitted.",
            unset="Estimated",
            unit="px",
            stage="reading",
        ),
    ] = None
    exclude_border: Annotated[
        bool,
        Shown(
            "Leave out at border",
            "Do not count or measure the objects that touch the image's border.",
            stage="reading",
        ),
    ] = False
    kinds: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_KINDS)] | Literal["auto"] | None,
        Shown(
            "Kinds",
            "Sort the objects into this many kinds by their measurements; auto goes by BIC.",
            unset="Off",
            stage="marking",
        ),
    ] = None
    kinds_by: Annotated[
        tuple[str, ...],
        Shown(
            "Sort by",
            "The columns of the objects' table that kinds go by, such as pixels or 'mean GFP'. "
            "Default: the means of the channels that are not segmented by, or else of all.",
            stage="marking",
        ),
    ] = ()
    axes: Annotated[
        Annotated[str, Meta(max_length=24)] | None,
        Shown(
            "Pages are",
            "What a file's pages are, in place of what it says: ZYX for slices, TYX for time, CYX "
            "for channels, PYX for separate pictures, or several, as in TZYX.",
            unset="As the file says",
            stage="reading",
        ),
    ] = None
    pixel_size: Annotated[
        Positive | None,
        Shown(
            "Pixel size",
            "A pixel's side, in place of what the file says.",
            unset="Unknown",
            stage="reading",
        ),
    ] = None
    unit: Annotated[
        LengthUnit,
        Shown("Unit", "The unit of the pixel size.", spellings={"um": "µm"}, stage="reading"),
    ] = "µm"
