"""The quick reader of DICOM headers, against pydicom."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from builders import dicom, item
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from secondread.imaging.headers import read_summary

PIXELS = np.zeros((3, 5), np.uint16)
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]
NAMES = {"patient": "PatientID", "series": "SeriesInstanceUID", "description": "SeriesDescription"}
NAMES |= {"study": "StudyInstanceUID", "modality": "Modality", "accession": "AccessionNumber"}


@given(
    st.sampled_from(SYNTAXES),
    st.sampled_from([("ISO_IR 192", "Tête 頭"), ("ISO_IR 100", "Tête"), ("ISO_IR 144", "Голова"), ("", "T2 FS")]),
    st.lists(st.booleans(), min_size=3, max_size=3),
    st.sampled_from([0, 7000, 20_000, 400_000]),
)
def test_only_the_top_level_is_read_whatever_lies_before_it(tmp_path, syntax, described, undefined, padding):
    inner = item(PatientID="other", Rows=99, ReferencedImageSequence=[item(SeriesInstanceUID="9.9")])
    character_set, text = described
    elements = {"SpecificCharacterSet": character_set, "SeriesDescription": text, "PatientID": "P1"}
    data = pydicom.dcmread(dicom(tmp_path / "a", PIXELS, syntax=syntax, SeriesInstanceUID="1.2", **elements))
    data.OtherPatientIDsSequence = [inner, item()]
    data["OtherPatientIDsSequence"].is_undefined_length = undefined[0]
    inner["ReferencedImageSequence"].is_undefined_length, inner.is_undefined_length_sequence_item = undefined[1:]
    data.private_block(0x0009, "maker", create=True).add_new(1, "OB", bytes(padding))
    data.save_as(tmp_path / "a")
    found = read_summary(str(tmp_path / "a"))
    assert (found.patient, found.series, found.description) == ("P1", "1.2", text)
    assert (found.rows, found.columns, found.frames) == (3, 5, 1)


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 400), st.integers(0, 255))
def test_damaged_files_never_raise_or_give_a_size_that_they_lack(tmp_path, place, byte):
    content = bytearray(dicom(tmp_path / "a", PIXELS, PatientID="P1").read_bytes())
    (tmp_path / "a").write_bytes(content[:place])
    found = read_summary(str(tmp_path / "a"))
    assert found is None or found.rows in (0, 3)
    content[place] = byte
    (tmp_path / "a").write_bytes(content)
    found = read_summary(str(tmp_path / "a"))
    assert found is None or isinstance(found.patient, str)


@pytest.mark.filterwarnings("ignore")
def test_the_files_that_pydicom_ships_read_as_in_pydicom():
    compared = 0
    for path in (Path(pydicom.__file__).parent / "data").rglob("*.dcm"):
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        if header.get("Rows") and header.preamble and str(header.get("NumberOfFrames", 1)).isdecimal():
            found, compared = read_summary(str(path)), compared + 1
            assert (found.rows, found.columns) == (header.Rows, header.Columns), path
            assert {name: getattr(found, name) for name in NAMES} == {
                name: str(header.get(keyword) or "").strip() for name, keyword in NAMES.items()
            }
    assert compared > 50
