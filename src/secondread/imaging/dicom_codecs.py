"""DICOM's compressions. pydicom's own plugins for lossless and 12-bit JPEG need a GPL library."""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from secondread.errors import InputError

_CODECS = {
    **dict.fromkeys([uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1], "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
_END_OF_IMAGE = b"\xff\xd9"


def decode_pixels(data: Dataset, frame: int) -> np.ndarray:
    """The stored values of one frame, with colour as RGB."""
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in _CODECS:
        decoder = Decoder(syntax)
        decoder.add_plugin("secondread", (__name__, "_decode_frame"))
    else:
        decoder = get_decoder(syntax)
    if decoder.is_native and "PixelData" in data and data.get("SamplesPerPixel", 1) == 1:
        expected = (frame + 1) * data.Rows * data.Columns * data.BitsAllocated // 8
        if (found := len(data.PixelData or b"")) < expected:
            raise InputError(
                f"The pixel data is truncated: {found:,} of {expected:,} bytes. Copy or export the file again."
            )
    return decoder.as_array(data, index=frame, **as_pixel_options(data))[0]


def is_available(syntax: str) -> bool:
    """Part of pydicom's plugin interface."""
    return syntax in _CODECS


def _decode_frame(stream: bytes, runner: DecodeRunner) -> bytearray:
    # libjpeg would fill the missing part of a short stream with grey.
    if _END_OF_IMAGE not in stream[-256:]:
        raise ValueError("the compressed pixel data is truncated")
    codec = _CODECS[runner.transfer_syntax]
    options = {}
    if runner.samples_per_pixel == 3:
        runner.set_option("planar_configuration", 0)
        if codec == "jpeg_decode":  # no conversion here: pydicom makes it, by the header
            options = {"colorspace": "RGB", "outcolorspace": "RGB"}
        elif runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    # A buffer of the header's size stops a stream that claims to be larger.
    room = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * 4)
    pixels = getattr(imagecodecs, codec)(stream, out=room, **options)
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = pixels.transpose(1, 2, 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return bytearray(pixels.tobytes())
