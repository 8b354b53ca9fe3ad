"""Count cells as a user of scikit-image would: object_script.py JOB PICTURE OUT [REGIONS]

The first channel finds the objects. JOB is split, table, kinds or within.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from skimage import filters, measure

COLUMNS = (
    *("label", "area", "centroid", "intensity_mean", "perimeter_crofton"),
    *("axis_major_length", "axis_minor_length", "solidity"),
)


def watershed(mask: np.ndarray) -> np.ndarray:
    """The recipe of scikit-image's gallery."""
    from scipy import ndimage
    from skimage import feature, segmentation

    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    peaks = feature.peak_local_max(distance, 8, exclude_border=False)
    seeds = np.zeros(mask.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, seeds, mask=mask)


def region_numbers(path: str, shape: tuple[int, ...]) -> np.ndarray:
    from PIL import ImageDraw

    canvas = Image.new("L", shape[::-1])
    for number, feature in enumerate(json.loads(Path(path).read_text())["features"], 1):
        ImageDraw.Draw(canvas).polygon(feature["geometry"]["coordinates"][0], number)
    return np.asarray(canvas)


def main(job: str, picture: str, out: str, regions: str = "") -> None:
    is_tiff = picture.endswith(".tif")
    channels = tifffile.imread(picture) if is_tiff else np.asarray(Image.open(picture))[None]
    if job == "within":
        numbers = region_numbers(regions, channels.shape[1:])
        mask = (channels[0] > filters.threshold_otsu(channels[0][numbers > 0])) & (numbers > 0)
    else:
        mask = channels[0] > filters.threshold_otsu(channels[0])
    objects = watershed(mask) if job == "split" else measure.label(mask)
    table = measure.regionprops_table(objects, np.moveaxis(channels, 0, -1), COLUMNS)
    if job == "split":
        tifffile.imwrite(f"{out}.tif", objects)
    elif job == "kinds":
        from sklearn.mixture import GaussianMixture

        table["kind"] = GaussianMixture(2).fit_predict(table["intensity_mean-1"][:, None])
    elif job == "within":
        table["region"] = numbers[table["centroid-0"].astype(int), table["centroid-1"].astype(int)]
    rows = np.transpose(list(table.values()))
    np.savetxt(f"{out}.csv", rows, delimiter=",", header=",".join(table), comments="")


if __name__ == "__main__":
    main(*sys.argv[1:])
