import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from pestline.demo.insects import draw_insect
from pipeline.photos.decode import UnreadablePhotoError, decode
from testbed.site import BEETLE

PICTURE = draw_insect(BEETLE, 1, (320, 240))


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def difference(a, b):
    assert a.size == b.size
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF"])
def test_every_format_is_read_by_content(format):
    assert difference(decode(saved(PICTURE, format), 1000).image, PICTURE) < 6


def test_an_mpo_gives_its_first_frame():
    data = saved(PICTURE, "MPO", save_all=True, append_images=[ImageOps.invert(PICTURE)])
    assert difference(decode(data, 1000).image, PICTURE) < 6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(format, orientation):
    exif = Image.Exif()
    # Turning by the inverse gives what the sensor recorded.
    exif[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    small = PICTURE.reduce(2)
    sensor = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(small, "PNG", exif=exif))))
    sensor = Image.fromarray(np.asarray(sensor))
    exif[ExifTags.Base.Orientation] = orientation

    photo = decode(saved(sensor, format, exif=exif.tobytes()), 80)

    assert (photo.width, photo.height) == (160, 120)
    assert difference(photo.image, small.reduce(2)) < 8


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("L", "JPEG"), ("P", "PNG"), ("1", "TIFF")]
)
def test_other_colour_modes_look_as_in_a_viewer(mode, format):
    image = PICTURE.convert(mode)
    assert difference(decode(saved(image, format), 1000).image, image.convert("RGB")) < 6


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_16_bit_grey_is_not_turned_white(format):
    grey = PICTURE.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(decode(saved(deep, format), 1000).image, grey.convert("RGB")) < 1


def test_a_colour_profile_is_applied():
    # A profile whose red and green primaries are swapped, so that its red shows as green.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"#XYZ").replace(b"gXYZ", b"rXYZ").replace(b"#XYZ", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    data = saved(Image.new("RGB", (40, 40), "red"), "PNG", icc_profile=swapped)
    assert difference(decode(data, 1000).image, Image.new("RGB", (40, 40), "lime")) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_hides_under_transparency_does_not_show(mode):
    image = Image.new("RGBA", (40, 40), (200, 0, 0, 0)).convert(mode)
    assert decode(saved(image, "PNG"), 1000).image.getpixel((20, 20)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF"])
def test_a_photo_cut_short_is_never_padded(format):
    data = saved(PICTURE, format)
    with pytest.raises(UnreadablePhotoError, match="cut"):
        decode(data[: len(data) * 2 // 3], 1000)


def test_a_photo_past_the_limit_is_refused_from_its_header():
    data = bytearray(saved(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadablePhotoError, match="limit of 250 megapixels"):
        decode(bytes(data), 1000)


def test_real_files_of_every_format_are_read(real_data):
    files = [path for path in (real_data / "formats").glob("*/*") if "LICENSE" not in path.name]
    header_only = real_data / "formats/pillow/ultrahdr.jpg"  # It ends where its pixels would begin.
    files.remove(header_only)
    with pytest.raises(UnreadablePhotoError, match="cut short"):
        decode(header_only.read_bytes(), 300)
    photos = {path.name: decode(path.read_bytes(), 300).image for path in files}
    assert {image.mode for image in photos.values()} == {"RGB"}
    for turned in range(2, 9):
        assert difference(photos[f"Portrait_{turned}.jpg"], photos["Portrait_1.jpg"]) < 4
    assert 120 < np.asarray(photos["L_16__128x128.png"]).mean() < 135  # A ramp, black to white.


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_is_unreadable_with_a_piece_missing_but_not_without_its_end_marker(progressive):
    picture = draw_insect(BEETLE, 1, (1200, 900))
    data = saved(picture, "JPEG", quality=92, progressive=progressive)
    half = len(data) // 2
    for damaged in (data[:half] + data[half + 4096 :], data[:half] + data[-2:]):
        with pytest.raises(UnreadablePhotoError, match="damaged"):
            decode(damaged, 500)
    assert decode(data[:-2], 500).image == decode(data, 500).image


@pytest.mark.parametrize(
    "tags", [{ExifTags.Base.NewSubfileType: 1}, {ExifTags.Base.DNGVersion: b"\1\4\0\0"}]
)
def test_a_raw_files_thumbnail_is_never_taken_for_the_photo(tags):
    with pytest.raises(UnreadablePhotoError, match="RAW"):
        decode(saved(PICTURE.reduce(2), "TIFF", tiffinfo=tags), 1000)


def test_a_tiff_of_12_bits_is_as_bright_as_in_a_viewer():
    grey = PICTURE.convert("L")
    levels = np.asarray(grey, ">u2") << 8
    packed = np.packbits(np.unpackbits(levels.astype(">u2").view("u1")).reshape(-1, 16)[:, :12])
    tags = {256: 320, 257: 240, 258: 12, 259: 1, 262: 1, 273: 8, 278: 240, 279: packed.size}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = struct.pack("<2sHI", b"II", 42, 8 + packed.size)
    data = start + packed.tobytes() + struct.pack("<H", len(tags)) + directory + bytes(4)
    assert difference(decode(data, 1000).image, grey.convert("RGB")) < 1


def test_a_heic_that_names_p3_without_a_profile_is_converted():
    in_p3 = Image.new("RGB", (64, 64), (187, 105, 62))  # (200, 100, 50) in sRGB.
    data = saved(in_p3, "HEIF", quality=95, color_primaries=12)
    assert decode(data, 64).image.getpixel((9, 9)) == pytest.approx((200, 100, 50), abs=4)


def test_a_png_with_megabytes_of_xmp_is_read():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "history " * 300_000, zip=True)
    assert decode(saved(PICTURE, "PNG", pnginfo=info), 1000).image.tobytes() == PICTURE.tobytes()
