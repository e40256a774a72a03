"""PNG, JPEG, TIFF and BMP."""

from io import BytesIO

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile

from secondread.errors import InputError
from secondread.imaging.image import MAX_PIXELS, Image, require_size

_NEW_SUBFILE_TYPE = 254


def decode_picture(content: bytes, as_mask: bool = False) -> Image:
    """In a mask, a palette's indices are the labels, and what is transparent is outside."""
    try:
        picture = PIL.Image.open(BytesIO(content), formats=["PNG", "JPEG", "TIFF", "BMP"])
    except PIL.Image.DecompressionBombError:
        raise InputError(
            f"The header claims more than the limit of {MAX_PIXELS:,} pixels. "
            "Export it again, smaller if that size is real."
        ) from None
    except PIL.UnidentifiedImageError:
        if content.startswith((b"II*", b"MM\0*")):
            raise InputError(
                "This TIFF is damaged, or has unusual samples such as 64-bit ones. Save it with 8, 16 or 32 bits."
            ) from None
        raise InputError(
            "This is not a PNG, JPEG, TIFF, BMP or DICOM image, or its header is damaged. "
            "Export it again in one of those formats."
        ) from None
    require_size(picture.height, picture.width)
    bits, white_is_zero = 16, False
    if isinstance(picture, TiffImageFile):
        _require_one_page(picture)
        bits = picture.tag_v2.get(BITSPERSAMPLE, (1,))[0]
        white_is_zero = picture.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == 0
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    # Pillow's conversion to grey would clip these modes, and it inverts only the 8-bit ones.
    if picture.mode.startswith("I;16"):
        return Image(np.asarray(picture).astype(np.uint16), (0, 2**bits - 1), white_is_zero)
    if picture.mode in ("I", "F"):
        return Image(np.asarray(picture), None, white_is_zero)
    if as_mask and picture.mode == "P":
        return Image(np.asarray(picture))
    if as_mask and picture.mode in ("LA", "RGBA") and (alpha := np.asarray(picture.getchannel("A"))).min() < 255:
        return Image(np.maximum(np.asarray(picture.convert("L")), 1) * (alpha > alpha.max() / 2))
    if picture.mode == "LAB":
        return Image(np.asarray(picture.getchannel("L")), (0, 255))
    picture.info.pop("transparency", None)
    return Image(np.asarray(picture if picture.mode == "L" else picture.convert("L")), (0, 255))


def _require_one_page(picture: TiffImageFile) -> None:
    for page in range(1, picture.n_frames):
        picture.seek(page)
        if not picture.tag_v2.get(_NEW_SUBFILE_TYPE, 0) & 1:  # bit 0 marks a thumbnail
            raise InputError(
                f"This TIFF has {picture.n_frames} pages. Save each image as its own file, or use features of volumes."
            )
    picture.seek(0)
