"""The one decoder of images, and the encoder that leaves nothing of a file but its pixels."""

import hashlib
import io
import struct
import threading
import warnings
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from copylift.errors import InputError
from copylift.files import limits

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")
STORED_SIDE = 2048
JPEG_QUALITY = 90

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
    f"<Iptc4xmpExt:DigitalSourceType>{SOURCE_TYPE}</Iptc4xmpExt:DigitalSourceType>"
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    TypeError,
    AttributeError,
    LookupError,
    struct.error,
)
_MARK = b"trainedalgorithmicmedia"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
LARGE_PIXELS = 16_000_000
_ONE_LARGE_AT_A_TIME = threading.Lock()  # each takes hundreds of megabytes

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower


class ImageError(InputError):
    """An image cannot be used. `reason` completes "The image ..."."""

    def __init__(self, reason: str, name: str | None = None) -> None:
        super().__init__(f"The image {name} {reason}." if name else f"The image {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class ImageFile:
    """An image as it is stored and served."""

    content: bytes
    media_type: str
    width: int
    height: int
    generated: bool

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def decode_image(content: bytes, longest_side: int | None = None) -> Image.Image:
    """RGB, upright and on white, shrunk to fit `longest_side`. An animation gives its first frame."""
    return on_white(_decode(content, longest_side)[0])


def re_encode(content: bytes, *, generated: bool = False, longest_side: int = STORED_SIDE) -> ImageFile:
    """An upload, without its metadata. Transparency stays, and so does a mark that says it is generated."""
    image, marked = _decode(content, longest_side)
    return encode_image(image, generated=generated or marked, lossless=image.mode == "RGBA")


def re_encode_both(content: bytes) -> tuple[ImageFile, ImageFile]:
    """As `re_encode` gives it, and marked as generated."""
    image, marked = _decode(content, STORED_SIDE)
    encode = partial(encode_image, image, lossless=image.mode == "RGBA")
    return encode(generated=marked), encode(generated=True)


def encode_image(image: Image.Image, *, generated: bool, lossless: bool = True) -> ImageFile:
    """PNG or JPEG. A generated image carries IPTC's digital source type."""
    bare, content = image.copy(), io.BytesIO()
    bare.info = {}
    if lossless:
        chunks = PngImagePlugin.PngInfo()
        if generated:
            chunks.add_itxt("XML:com.adobe.xmp", XMP)
        bare.save(content, "PNG", pnginfo=chunks)
    else:
        bare.save(
            content, "JPEG", quality=JPEG_QUALITY, subsampling=0, xmp=XMP.encode() if generated else b""
        )
    return ImageFile(content.getvalue(), "image/png" if lossless else "image/jpeg", *image.size, generated)


def on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def too_large() -> ImageError:
    return ImageError(f"is larger than {limits.megabytes(limits.IMAGE_BYTES)}; save it smaller")


def _decode(content: bytes, longest_side: int | None) -> tuple[Image.Image, bool]:
    """sRGB, with alpha only if some is transparent; and whether the file says that it is generated."""
    if len(content) > limits.IMAGE_BYTES:
        raise too_large()
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        large = image.width * image.height > LARGE_PIXELS  # a progressive JPEG is held whole, even in draft
        if longest_side and (scale := 2 * longest_side / max(image.size)) < 1:
            # A JPEG can be decoded at a fraction of its size, in a fraction of the time.
            image.draft(None, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
        with _ONE_LARGE_AT_A_TIME if large else nullcontext():
            image.load()
            # In XMP, which may be compressed, or anywhere else, such as a C2PA manifest.
            marked = any(_MARK in part.lower() for part in (content, str(image.info.get("xmp")).encode()))
            turn, plain = _turn(image), _in_srgb(image, longest_side)
            return plain if turn is None else plain.transpose(turn), marked
    except Image.DecompressionBombError:
        raise ImageError(
            f"has more than {limits.IMAGE_PIXELS // 10**6} megapixels; save it smaller"
        ) from None
    except UnidentifiedImageError:
        kinds = "is not a JPEG, PNG, WebP, AVIF, GIF, TIFF or BMP file; save it as one"
        raise ImageError(kinds if content else "is an empty file") from None
    except _DAMAGE:
        raise ImageError("is damaged or cut short; save or download it again") from None


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Pillow's own `exif_transpose` writes the EXIF out again, and fails on an odd tag anywhere in it."""
    with suppress(*_DAMAGE):
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _in_srgb(image: Image.Image, longest_side: int | None) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode in ("I", "F"):
        raise ImageError("has 32-bit values, with no set white; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # converting would clip it, where it should be scaled
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    if longest_side:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    if image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255:
        image = image.convert("RGB")
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    if profile:
        with suppress(ImageCms.PyCMSError):  # browsers too ignore a profile that does not fit
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
    return image.convert(mode)
