import base64
import io
import struct
import zlib
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from copylift.files import limits
from copylift.files.image_sources import ImageReader, as_sources, locate
from copylift.files.images import FORMATS, ImageError, decode_image, encode_image, re_encode
from tests.artwork.pictures import photograph, saved

RED, WHITE = (210, 30, 30), (255, 255, 255)


def assert_alike(image, expected, within=4):
    assert (image.mode, image.size) == ("RGB", expected.size)
    assert np.abs(np.asarray(image, int) - np.asarray(expected)).mean() < within


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*((kind, "RGB") for kind in FORMATS), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "RGBA"), ("PNG", "P")],
)
def test_every_format_and_mode_gives_the_same_picture(kind, mode):
    image = photograph().quantize() if mode == "P" else photograph().convert(mode)
    assert_alike(
        decode_image(saved(image, kind, quality=95) if kind != "TIFF" else saved(image, kind)), photograph()
    )


def test_sixteen_bits_are_scaled_and_not_clipped():
    grey = Image.fromarray(np.full((4, 4), 128 * 257, np.uint16))
    assert decode_image(saved(grey)).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_a_rotated_photograph_is_read_and_stored_upright(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = photograph()
    upright.paste("black", (0, 0, 20, 20))
    content = saved(upright.rotate(90, expand=True), kind, exif=exif)
    assert_alike(decode_image(content), upright, 6)
    assert_alike(Image.open(io.BytesIO(re_encode(content).content)), upright, 6)


def with_segment(marker, body):
    content = saved(photograph(), "JPEG")
    return content[:2] + marker + struct.pack(">H", len(body) + 2) + body + content[2:]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_odd_exif_tag_does_not_stop_the_turn(orientation):
    def jpeg(odd):
        tags = struct.pack("<HHHII", 1 + odd, 0x112, 3, 1, orientation) + odd * struct.pack(
            "<HHII", 0x131, 5, 1, 38
        )
        return with_segment(b"\xff\xe1", b"Exif\0\0II*\0\x08\0\0\0" + tags + struct.pack("<III", 0, 5, 1))

    assert_alike(
        decode_image(jpeg(odd=True)), ImageOps.exif_transpose(Image.open(io.BytesIO(jpeg(odd=False)))), 0.1
    )


def test_a_mark_outside_xmp_counts():
    assert re_encode(with_segment(b"\xff\xeb", b"jumbc2pa compositeWithTrainedAlgorithmicMedia")).generated


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_transparency_is_white_to_a_model_and_stays_in_an_upload(kind):
    image = Image.new("RGBA", (16, 16), (0, 0, 0, 0))
    image.paste((*RED, 255), (4, 4, 12, 12))
    content = saved(image, kind, lossless=True)
    assert [decode_image(content).getpixel(at) for at in ((0, 0), (8, 8))] == [WHITE, RED]
    assert Image.open(io.BytesIO(re_encode(content).content)).getpixel((0, 0))[3] == 0


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_an_animation_gives_its_first_frame(kind):
    content = saved(photograph(), kind, save_all=True, append_images=[photograph("blue")], lossless=True)
    assert_alike(decode_image(content), photograph())


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    assert_alike(decode_image(saved(photograph("blue"), icc_profile=swapped)), photograph("red"))
    assert_alike(decode_image(saved(photograph(), icc_profile=b"junk")), photograph())


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "RGBA"), ("WEBP", "RGB")])
def test_an_upload_loses_its_location_and_all_else_but_pixels(kind, mode):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Secret"
    chunks.add_text("Place", "Secret")
    image = photograph().convert(mode)
    if mode == "RGBA":
        image.putalpha(200)
    content = saved(image, kind, exif=exif, xmp=b"<x>Secret</x>", comment="Secret", pnginfo=chunks)
    assert b"Secret" in content
    stored = re_encode(content + b"Secret")
    assert b"Secret" not in stored.content
    assert not Image.open(io.BytesIO(stored.content)).getexif()
    assert not stored.generated


def test_a_large_upload_is_shrunk():
    stored = re_encode(saved(Image.new("RGB", (9000, 300), RED), "JPEG"))
    assert (stored.width, stored.height, stored.media_type) == (2048, 68, "image/jpeg")


@pytest.mark.parametrize("lossless", [True, False])
def test_the_generated_mark_is_iptc_and_outlives_an_upload(lossless):
    drawn = encode_image(photograph(), generated=True, lossless=lossless)
    for stored in (drawn, re_encode(drawn.content)):
        xmp = ElementTree.fromstring(Image.open(io.BytesIO(stored.content)).info["xmp"])
        source = xmp.findtext(".//{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType")
        assert source == "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
        assert stored.generated


def claiming(side):
    content = saved(photograph())
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is an empty file"),
        (b"<svg></svg>", "is not a JPEG"),
        (saved(photograph(), "EPS"), "is not a JPEG"),
        (saved(photograph(), "JPEG")[:-200], "cut short"),
        (saved(Image.new("F", (4, 4)), "TIFF"), "32-bit"),
        *((claiming(side), "more than 80 megapixels") for side in (9000, 12_000, 100_000)),
    ],
    ids=range(8),
)
@pytest.mark.filterwarnings("ignore:::PIL")
def test_what_cannot_be_read_says_why(content, reason):
    with pytest.raises(ImageError, match=reason):
        decode_image(content)


EXIF = Image.Exif()
EXIF[ExifTags.Base.Orientation] = 6
WHOLE = [saved(photograph(), kind, exif=EXIF) for kind in FORMATS]


@pytest.mark.filterwarnings("ignore:::PIL")
@given(st.sampled_from(WHOLE), st.dictionaries(st.integers(0, 150), st.integers(0, 255)), st.integers(0, 300))
def test_damage_gives_a_picture_or_a_reason(whole, changes, cut):
    content = bytes(changes.get(at, byte) for at, byte in enumerate(whole[: len(whole) - cut]))
    try:
        outcome = decode_image(content, 32).mode
    except ImageError as error:
        outcome = error.reason
    assert outcome == "RGB" or outcome.startswith(("is ", "has "))


def test_many_sources_keep_their_order_and_each_failure_its_reason(tmp_path, monkeypatch):
    content = saved(photograph())
    monkeypatch.setattr(limits, "IMAGE_BYTES", len(content))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a b.png").write_bytes(content)
    (tmp_path / "big.png").write_bytes(content + b" ")
    link = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    good = [content, " in/a b.png ", "in\\a b.png", tmp_path / "in" / "a b.png", link] * 5
    bad = {
        "gone.png": "is not in",
        "in": "a folder",
        "big.png": "larger than",
        None: "missing",
        "\0": "opened",
    }
    read = list(ImageReader(tmp_path).read_all([*good, *bad]))
    assert all(image == photograph() for image in read[: len(good)])
    assert all(why in error.reason for why, error in zip(bad.values(), read[len(good) :], strict=True))


def test_where_a_written_source_leads(tmp_path):
    base = "https://shop.example/media/"
    assert locate("/m/b/bag.jpg", tmp_path, base) == "https://shop.example/media/m/b/bag.jpg"
    assert locate("//cdn.example/a.jpg", tmp_path, base) == "https://cdn.example/a.jpg"
    pairs = pl.Series([{"bytes": b"x", "path": "a.png"}, {"bytes": None, "path": "b.png"}, None])
    assert as_sources(pairs, tmp_path) == [b"x", str(tmp_path / "b.png"), None]
