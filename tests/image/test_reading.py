"""Files are written by other libraries, and must read as the arrays that went in."""

import struct
import subprocess
import sys
import weakref
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from gmmstudio.image.features.scale import to_features
from gmmstudio.image.io import photos
from gmmstudio.image.io.raster import PixelSize
from gmmstudio.image.io.source import open_image
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import Scale
from gmmstudio.support.errors import InputError


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


def opened(path, **options):
    return open_image(path, ImageOptions(**options))


def all_pages(path):
    source = opened(path)
    return np.stack([source.page(page).values for page in range(source.pages)])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_bit_is_read(tmp_path, suffix, dtype, channels):
    values = noise((7, 9, channels), dtype)
    path = tmp_path / f"a{'.pgm' if (suffix, channels) == ('.ppm', 1) else suffix}"
    cv2.imwrite(str(path), values[..., ::-1])
    assert opened(path).header.dtype == dtype
    np.testing.assert_array_equal(all_pages(path)[0], values)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_pictures_come_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noise((16, 24, 3))).save(path := tmp_path / f"a{suffix}", exif=exif)
    with path.open("rb") as file, Image.open(file) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    assert opened(path).shape == ((24, 16) if orientation > 4 else (16, 24))
    np.testing.assert_array_equal(all_pages(path)[0], upright)


def test_an_icc_profile_is_converted_to_srgb(tmp_path):
    colors = noise((8, 8, 3)) // 2 + 64
    srgb, wide = imagecodecs.cms_profile("srgb"), imagecodecs.cms_profile("adobergb")
    stored = imagecodecs.cms_transform(colors, srgb, wide, colorspace="rgb", outcolorspace="rgb")
    assert np.abs(stored.astype(int) - colors).max() > 15
    Image.fromarray(stored).save(tmp_path / "a.png", icc_profile=wide)
    assert np.abs(all_pages(tmp_path / "a.png")[0].astype(int) - colors).max() <= 3


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_inks_become_rgb(tmp_path, suffix):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(path := tmp_path / f"a{suffix}")
    np.testing.assert_allclose(all_pages(path)[0, 0, 0], (255, 0, 0), atol=3)


@pytest.mark.parametrize("suffix", [".png", ".gif", ".tif", ".bmp"])
def test_a_palette_gives_its_colors(tmp_path, suffix):
    image = Image.fromarray(noise((8, 8, 3))).quantize(9)
    image.save(path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(all_pages(path)[0], image.convert("RGB"))


@pytest.mark.parametrize(("bands", "dtype"), [(2, "u1"), (4, "u1"), (2, "u2"), (4, "u2")])
def test_transparency_is_not_a_channel(tmp_path, bands, dtype):
    values = noise((6, 6, bands), dtype)
    values[:2, :, -1] = 0
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    page = opened(path).page(0)
    np.testing.assert_array_equal(page.values, values[..., :-1])
    np.testing.assert_array_equal(page.alpha > 0, values[..., -1] > 0)


def test_nan_and_infinity_are_missing(tmp_path):
    values = np.array([[-0.5, np.nan], [3.5, np.inf]], np.float32)
    tifffile.imwrite(tmp_path / "a.tif", values, byteorder=">")
    page = opened(tmp_path / "a.tif").page(0)
    assert page.values[:, 0, 0].tolist() == [-0.5, 3.5]
    assert (page.alpha > 0).tolist() == [[True, False], [True, False]]


@pytest.mark.parametrize(("value", "tag"), [(-3.4e38, None), (-9999.5, "-9999.5")])
def test_no_data_values_are_missing_and_zero_is_not(tmp_path, value, tag):
    tags = [(42113, "s", 0, tag, True)] if tag else []
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, value, 7]], np.float32), extratags=tags)
    assert opened(tmp_path / "a.tif").page(0).alpha.tolist() == [[255, 0, 255]]


def test_white_is_zero_is_turned_around(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise((4, 5)), photometric="miniswhite")
    np.testing.assert_array_equal(all_pages(tmp_path / "a.tif")[0, ..., 0], 255 - noise((4, 5)))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("flavor", ["imagej", "ome"])
def test_a_hyperstack_has_pages_of_channels(tmp_path, flavor, compression):
    values = noise((2, 3, 2, 5, 6), np.uint16)
    options = {flavor: True, "metadata": {"axes": "TZCYX"}, "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    expected = values.reshape(6, 2, 5, 6).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(all_pages(tmp_path / "a.tif"), expected)


def test_pages_that_were_appended_one_by_one_are_a_stack(tmp_path):
    values = noise((3, 5, 6))
    for page in values:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(all_pages(tmp_path / "a.tif")[..., 0], values)
    tifffile.imwrite(tmp_path / "a.tif", values[0, :2], append=True)
    with pytest.raises(InputError, match="different sizes"):
        opened(tmp_path / "a.tif")


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_any_number_of_channels(tmp_path, planar):
    values = noise((5, 6, 7), np.uint16)
    stored = values if planar == "contig" else values.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", planarconfig=planar)
    np.testing.assert_array_equal(all_pages(tmp_path / "a.tif")[0], values)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}}, (0.5, 0.25)),
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "micron"}}, (0.5, 0.25)),
        ({"resolution": (20000, 40000), "resolutionunit": "CENTIMETER"}, (0.5, 0.25)),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({}, None),
    ],
)
def test_pixel_size_is_read_but_a_print_setting_is_not(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 6)), **options)
    assert opened(tmp_path / "a.tif").pixel_size == (size and PixelSize(*size, "µm"))
    assert opened(tmp_path / "a.tif", pixel_size=2, unit="mm").pixel_size == PixelSize(2, 2, "mm")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.bmp", "stack.tif"])
def test_a_cut_file_is_refused_by_name(tmp_path, name):
    images = [Image.fromarray(page) for page in noise((4, 64, 64, 3))]
    more = {"save_all": True, "append_images": images[1:]} if name == "stack.tif" else {}
    images[0].save(path := tmp_path / name, **more)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        all_pages(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="limit of 500,000,000 pixels in a page"):
        opened(path)


@pytest.mark.filterwarnings("ignore")
@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.sampled_from(["png", "tif", "jpg"]),
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255))),
)
def test_a_damaged_file_reads_as_its_header_says_or_is_refused(tmp_path, suffix, changes):
    Image.fromarray(noise((4, 4, 3))).save(path := tmp_path / f"a.{suffix}")
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[int(place * len(data))] = value
    path.write_bytes(data)
    try:
        source = opened(path)
        outcome = source.page(0).values.shape[:2] == source.shape
    except InputError as error:
        outcome = str(error).startswith(f"{path}: ")
    assert outcome


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_lab_matches_the_published_values_of_the_primaries(dtype, white):
    colors = (np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]) * white).astype(dtype)
    lab = [[53.24, 80.09, 67.2], [87.73, -86.18, 83.18], [32.3, 79.19, -107.86], [100, 0, 0]]
    scale = Scale(True, "8-bit", (0,) * 3, (white,) * 3, 0.4)
    np.testing.assert_allclose(to_features(colors, scale), lab, atol=0.02)


def test_float_samples_that_are_shown_inverted_keep_their_values(tmp_path):
    values = np.linspace(-1, 4, 30, dtype=np.float32).reshape(5, 6)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="miniswhite")
    np.testing.assert_array_equal(opened(tmp_path / "a.tif").page(0).values[..., 0], values)


def test_pillows_size_guard_stays_on_for_the_host_program(tmp_path):
    Image.fromarray(noise((8, 8, 3))).save(path := tmp_path / "a.png")
    script = (
        "import sys; from PIL import Image; Image.MAX_IMAGE_PIXELS = 12345; import gmmstudio; "
        "gmmstudio.fit(sys.argv[1], 2, by='color'); print(Image.MAX_IMAGE_PIXELS)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"12345"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
def test_a_photo_past_pillows_guard_is_read_under_our_own_limit(tmp_path, monkeypatch, suffix):
    Image.new("L", (1000, 1000), 90).save(path := tmp_path / f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 400_000)
    assert (all_pages(path) == 90).all()
    with pytest.raises(Image.DecompressionBombError):
        Image.open(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_past_pillows_guard_reads_as_one_below_it(tmp_path, monkeypatch, progressive):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = Image.fromarray(noise((300, 500, 3)))
    photo.save(path := tmp_path / "a.jpg", exif=exif, progressive=progressive)
    expected = all_pages(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 149_999)
    monkeypatch.setattr(photos, "row_bands", lambda *_: [slice(0, 150), slice(150, 300)])
    np.testing.assert_array_equal(all_pages(path), expected)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_an_animation_is_a_time_series(tmp_path, suffix, mode):
    frames = np.full((40, 12, 50, 3), 30, np.uint8)
    for time, frame in enumerate(frames):
        frame[3:6, time : time + 4] = (200, 200, 200) if mode == "L" else (200, 90, 0)
    first, *rest = (Image.fromarray(frame).convert(mode) for frame in frames)
    first.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    source = opened(path)
    assert source.header.page_axes == (("T", 40),)
    for page in (0, 1, 39, 30, 2, 3):
        assert (source.page(page).values == frames[page]).all()


def test_an_animation_keeps_16_bits(tmp_path):
    frames = noise((3, 6, 7, 3), np.uint16)
    (path := tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(frames))
    np.testing.assert_array_equal(all_pages(path), frames)


def test_a_jpeg_of_several_pictures_is_a_stack_without_its_preview(tmp_path, caplog):
    sizes = {50: (64, 48), 0: (16, 12), 150: (64, 48), 250: (60, 48)}
    first, *rest = (Image.new("RGB", size, (gray,) * 3) for gray, size in sizes.items())
    first.save(path := tmp_path / "a.jpg", "MPO", save_all=True, append_images=rest)
    assert all_pages(path).mean(axis=(1, 2, 3)) == pytest.approx([50, 150], abs=1)
    assert caplog.messages == ["Picture 4 in a.jpg has another size, and is left out."]


def test_where_pillow_insists_on_its_guard_the_message_gives_a_remedy(tmp_path, monkeypatch):
    page = Image.new("LAB", (100, 100))
    page.save(path := tmp_path / "a.tif", save_all=True, append_images=[page])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="Save it as PNG") as raised:
        all_pages(path)
    assert raised.value.path == path


def test_a_file_of_an_ome_set_is_read_alone(tmp_path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(2)
    )
    for z in range(2):
        text = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image ID="Image:0"><Pixels '
            'DimensionOrder="XYZCT" Type="uint8" SizeX="5" SizeY="4" SizeZ="2" SizeC="1" SizeT="1" '
            f'PhysicalSizeX="0.5">{planes}</Pixels></Image></OME>'
        )
        values = noise((4, 5)) // (z + 1)
        tifffile.imwrite(path := tmp_path / f"{z}.ome.tif", values, description=text, metadata=None)
    assert tifffile.imread(path).shape == (2, 4, 5)
    np.testing.assert_array_equal(all_pages(path)[..., 0], [values])
    assert opened(path).pixel_size == PixelSize(0.5, 0.5, "µm")


def test_pages_are_freed_with_their_source(tmp_path):
    Image.fromarray(noise((8, 8))).save(path := tmp_path / "a.png")
    source = opened(path)
    page = weakref.ref(source.page(0))
    assert source.page(0) is page()
    del source
    assert page() is None


@pytest.mark.parametrize("shape", [(1001, 1000), (1001, 1000, 3)])
def test_a_large_png_is_read_exactly_or_refused_if_cut_short(shape, tmp_path):
    values, path = np.resize(np.arange(251, dtype=np.uint8), shape), tmp_path / "a.png"
    Image.fromarray(values).save(path, compress_level=1)
    found = open_image(path, ImageOptions()).page(0).values
    np.testing.assert_array_equal(found, np.atleast_3d(values))
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="damaged or incomplete"):
        open_image(path, ImageOptions()).page(0)
