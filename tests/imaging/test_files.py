import contextlib
import csv
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
from builders import dicom, picture
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pydicom import uid

from secondread.errors import InputError
from secondread.imaging.files import read_image

GREY = np.add.outer(np.arange(48) * 2, np.arange(64) * 161 // 63).astype(np.uint8)  # 0 to 255, and not symmetric
WIDE = GREY.astype(np.uint16) * 257
TWELVE = np.rint(GREY * (4095 / 255)).astype(np.uint16)
RGB = np.dstack([GREY] * 3)


def read(path):
    return read_image(path).to_8bit()


def turned(path, format):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    picture(path, np.rot90(GREY), exif=exif, format=format)


def compressed(syntax, encode, pixels=TWELVE, bits=12, **elements):
    return lambda path: dicom(path, pixels, bits, syntax, encode(pixels), **elements)


def without_preamble(path):
    data = pydicom.dcmread(dicom(path, GREY))
    data.preamble, data.file_meta = None, pydicom.dataset.FileMetaDataset()
    data.save_as(path, implicit_vr=True)


def run_length(path):
    data = pydicom.dcmread(dicom(path, WIDE))
    data.compress(uid.RLELossless)
    data.save_as(path)


FORMS = {
    "png": lambda path: picture(path, GREY, format="PNG"),
    "png 16": lambda path: picture(path, WIDE, format="PNG"),
    "png rgb": lambda path: picture(path, RGB, format="PNG"),
    "png rgba": lambda path: picture(path, np.dstack([RGB, GREY * 0 + 255]), format="PNG"),
    "png grey alpha": lambda path: picture(path, np.dstack([GREY, GREY * 0 + 255]), format="PNG"),
    "png rgb 16": lambda path: path.write_bytes(cv2.imencode(".png", np.dstack([WIDE] * 3))[1]),
    "png palette": lambda path: PIL.Image.fromarray(RGB).quantize(256, dither=0).save(path, "PNG"),
    "png turned": lambda path: turned(path, "PNG"),
    "bmp": lambda path: picture(path, GREY, format="BMP"),
    "tiff turned": lambda path: turned(path, "TIFF"),
    "tiff lzw": lambda path: picture(path, WIDE, format="TIFF", compression="tiff_lzw"),
    "tiff big-endian": lambda path: tifffile.imwrite(path, WIDE, byteorder=">"),
    "tiff white is zero": lambda path: tifffile.imwrite(path, 255 - GREY, photometric="miniswhite"),
    "tiff 16 white is zero": lambda path: tifffile.imwrite(path, 65535 - WIDE, photometric="miniswhite"),
    "tiff rgb 16": lambda path: tifffile.imwrite(path, np.dstack([WIDE] * 3), photometric="rgb"),
    "tiff float": lambda path: tifffile.imwrite(path, GREY / np.float32(255)),
    "tiff signed": lambda path: tifffile.imwrite(path, GREY.astype(np.int16) * 4 - 500),
    "tiff cmyk": lambda path: PIL.Image.fromarray(RGB).convert("CMYK").save(path, "TIFF"),
    "dicom": lambda path: dicom(path, GREY),
    "dicom 12": lambda path: dicom(path, TWELVE, 12),
    "dicom 12, stray high bits": lambda path: dicom(path, TWELVE | 0x8000, 12),
    "dicom 12, windowed": lambda path: dicom(path, TWELVE, 12, WindowCenter=2048, WindowWidth=4096),
    "dicom identity rescale": lambda path: dicom(path, TWELVE, 12, RescaleSlope=1, RescaleIntercept=0),
    "dicom inverted": lambda path: dicom(path, 4095 - TWELVE, 12, PhotometricInterpretation="MONOCHROME1"),
    "dicom rescaled": lambda path: dicom(path, GREY * np.uint16(4) + 200, RescaleSlope=0.25, RescaleIntercept=-50),
    "dicom signed": lambda path: dicom(path, GREY.astype(np.int16) * 8 - 1000),
    "dicom rgb": lambda path: dicom(path, RGB),
    "dicom implicit": lambda path: dicom(path, WIDE, syntax=uid.ImplicitVRLittleEndian),
    "dicom deflated": lambda path: dicom(path, WIDE, syntax=uid.DeflatedExplicitVRLittleEndian),
    "dicom big-endian": lambda path: dicom(path, TWELVE.astype(">u2"), 12, uid.ExplicitVRBigEndian),
    "dicom without preamble": without_preamble,
    "dicom rle": run_length,
    "dicom jpeg-ls": compressed(uid.JPEGLSLossless, imagecodecs.jpegls_encode, WIDE, 16),
    "dicom jpeg 2000": compressed(
        uid.JPEG2000Lossless, lambda p: imagecodecs.jpeg2k_encode(p, codecformat="j2k", bitspersample=12)
    ),
    "dicom lossless jpeg": compressed(uid.JPEGLosslessSV1, lambda p: imagecodecs.ljpeg_encode(p, bitspersample=12)),
    "dicom lossless jpeg inverted": compressed(
        uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode, 65535 - WIDE, 16, PhotometricInterpretation="MONOCHROME1"
    ),
}
LOSSY = {
    "jpeg": lambda path: picture(path, GREY, format="JPEG", quality=98),
    "jpeg progressive rgb": lambda path: picture(path, RGB, format="JPEG", quality=98, progressive=True),
    "jpeg cmyk": lambda path: PIL.Image.fromarray(RGB).convert("CMYK").save(path, "JPEG", quality=98),
    "jpeg turned": lambda path: turned(path, "JPEG"),
    "dicom jpeg": compressed(uid.JPEGBaseline8Bit, lambda p: imagecodecs.jpeg8_encode(p, 98), GREY, 8),
    "dicom jpeg colour": compressed(
        uid.JPEGBaseline8Bit,
        lambda p: imagecodecs.jpeg8_encode(p, 98),
        RGB,
        8,
        PhotometricInterpretation="YBR_FULL_422",
    ),
    "dicom jpeg 12": compressed(uid.JPEGExtended12Bit, lambda p: imagecodecs.jpeg8_encode(p, 98, bitspersample=12)),
}


@pytest.mark.parametrize("form", FORMS | LOSSY)
def test_every_form_gives_the_same_grey_levels(form, tmp_path):
    (FORMS | LOSSY)[form](path := tmp_path / "снимок 1.wrong")
    assert np.abs(read(path).astype(int) - GREY).max() <= (3 if form in LOSSY else 0)


@pytest.mark.parametrize("form", FORMS | LOSSY)
@pytest.mark.filterwarnings("ignore")
def test_a_file_cut_short_is_refused(form, tmp_path):
    (FORMS | LOSSY)[form](path := tmp_path / "image")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match=r"truncated|damaged"):
        read(path)


@given(
    form=st.sampled_from(list(FORMS)), damage=st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=4)
)
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_an_image_or_an_input_error(form, damage, tmp_path):
    FORMS[form](path := tmp_path / "image")
    content = bytearray(path.read_bytes())
    for place, value in damage:
        content[place % len(content)] = value
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        grey = read(path)
        assert (grey.dtype, grey.ndim) == (np.uint8, 2)


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, min_side=2)), st.integers(9, 16))
def test_for_earlier_models_stored_values_map_by_their_bit_depth(tmp_path, pixels, bits):
    pixels >>= 16 - bits
    exact = pixels * (255 / (2**bits - 1))
    assert np.abs(read_image(dicom(tmp_path / "a", pixels, bits)).to_8bit(as_stored=True) - exact).max() <= 0.5001


def test_colour_is_weighted_as_luma(tmp_path):
    primaries = np.tile(255 * np.eye(3, dtype=np.uint8), (2, 1, 1))
    for path in (picture(tmp_path / "a.png", primaries), dicom(tmp_path / "a.dcm", primaries)):
        assert read(path)[0].tolist() == [76, 150, 29]


def test_rescaled_dicom_maps_by_its_window_and_ct_by_the_recipes(tmp_path):
    stored = np.array([[0, 1024], [1124, 1300]], np.uint16)
    header = {"RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": [128, 5], "WindowWidth": [256, 9]}
    assert read(dicom(tmp_path / "a", stored, **header)).tolist() == [[0, 0], [100, 255]]
    ct = read_image(dicom(tmp_path / "b", stored, Modality="CT", **header))
    assert ct.to_8bit((155, 510)).tolist() == [[0, 50], [100, 188]]


def test_what_is_no_single_image_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("not an image")
    tifffile.imwrite(tmp_path / "stack", np.stack([GREY] * 5))
    tifffile.imwrite(tmp_path / "nan", np.full((4, 4), np.nan, np.float32))
    dicom(tmp_path / "frames", GREY, NumberOfFrames=2, Rows=24)
    dicom(tmp_path / "huge dicom", GREY, Rows=60000, Columns=60000)
    content = bytearray(picture(tmp_path / "huge png", GREY, format="PNG").read_bytes())
    content[16:24] = struct.pack(">II", 200_000, 200_000)
    content[29:33] = zlib.crc32(content[12:29]).to_bytes(4)
    (tmp_path / "huge png").write_bytes(content)
    causes = {"empty": "empty", "text": "not a PNG", "stack": "5 pages", "nan": "NaN", "frames": "2 frames"}
    for name, cause in (causes | {"huge dicom": "limit", "huge png": "limit", "absent": "no such file"}).items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_the_shared_cases(data):
    folder = data.parent / "cases"
    if not folder.is_dir():
        pytest.skip("the shared cases are absent")
    cases = list(csv.DictReader((folder / "cases.csv").read_text("utf-8").splitlines()))
    reference = read(folder / "2d/reference.png")
    assert (reference.shape, reference.mean()) == ((96, 128), pytest.approx(112.865560))
    for case in cases:
        if case["case"].startswith("2d/"):
            assert np.array_equal(read(folder / case["image"]), reference), case["case"]
        elif case["expect"] == "error" and not case["mask"]:
            with pytest.raises(InputError):
                read(folder / case["image"])


def test_untouched_originals_match_their_reduced_copies(data):
    originals = sorted(data.glob("*/originals/*/*"))
    assert originals
    for original in originals:
        copy = next(p for p in original.parents[2].glob(f"[IX]*/{original.parent.name}/*") if p.stem == original.stem)
        small = read(copy)
        reduced = cv2.resize(read(original), small.shape[::-1], interpolation=cv2.INTER_AREA)
        assert np.corrcoef(reduced.ravel(), small.ravel())[0, 1] > 0.99, original.name
        assert np.abs(read(original).astype(int) - cv2.imread(original, cv2.IMREAD_GRAYSCALE)).mean() < 1
