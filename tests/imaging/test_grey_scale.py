"""How integers are stored never changes what a model sees."""

import numpy as np
import pydicom
import pytest
from builders import dicom, item, picture
from hypothesis import given
from hypothesis import strategies as st
from pydicom.pixels import apply_voi_lut

from secondread.imaging.files import read_image

RAMP = np.arange(1024, dtype=np.uint16).reshape(32, 32)


def grey(path, **options):
    return read_image(path).to_8bit(**options).astype(int)


@given(st.integers(0, 9999), st.integers(300, 4095), st.booleans())
def test_signed_12_bit_and_16_bit_storage_give_one_picture(tmp_path, seed, top, windowed):
    values = np.random.default_rng(seed).integers(0, top, (16, 16))
    window = {"WindowCenter": top // 2, "WindowWidth": top} if windowed else {}
    first, *others = (
        grey(dicom(tmp_path / "a.dcm", values.astype(kind), bits, **window))
        for kind, bits in ((np.int16, 16), (np.uint16, 12), (np.uint16, 16))
    )
    others += [] if windowed else [grey(picture(tmp_path / "a.png", values.astype(np.uint16)))]
    assert np.ptp(first) > 230 and all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID", "table"])
def test_windows_and_tables_agree_with_pydicom(tmp_path, function):
    table = item(LUTDescriptor=[256, 100, 16], LUTData=(np.arange(256, dtype="<u2") ** 2).tobytes())
    table["LUTData"].VR, table["LUTDescriptor"].VR = "OW", "US"
    window = {"WindowCenter": 400, "WindowWidth": 300, "VOILUTFunction": function}
    path = dicom(tmp_path / "a.dcm", RAMP, **({"VOILUTSequence": [table]} if function == "table" else window))
    assert np.abs(grey(path) - apply_voi_lut(RAMP, pydicom.dcmread(path)) / 257).max() <= 1.5


def test_padding_is_black_and_no_part_of_the_range(tmp_path):
    padded = np.where(RAMP < 32, 60_000, RAMP).astype(np.uint16)
    data = pydicom.dcmread(dicom(tmp_path / "a.dcm", padded))
    data.add_new("PixelPaddingValue", "US", 60_000)
    data.save_as(tmp_path / "a.dcm")
    found = grey(tmp_path / "a.dcm")
    assert not found[0].any() and np.abs(found[1:] - (RAMP[1:] - 32) / 991 * 255).max() <= 0.51


def test_ct_keeps_lung_and_soft_tissue_in_dicom_and_in_png(tmp_path):
    hounsfield = np.array([[-1000, -900, -700], [20, 40, 1000]], np.int16)
    stored = (hounsfield + 1024).astype(np.uint16)
    path = dicom(tmp_path / "a.dcm", stored, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024)
    found = grey(path)
    assert found[0, 2] - found[0, 1] > 20 and found[1, 1] - found[1, 0] > 10
    assert np.array_equal(found, grey(picture(tmp_path / "a.png", (hounsfield.astype(int) + 32768).astype(np.uint16))))
