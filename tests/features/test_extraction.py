import nibabel
import numpy as np
import pandas as pd
import pytest
from builders import dicom, picture

import secondread
from secondread.cohort.phantoms import chest
from secondread.imaging.files import ImageFile

FILM = chest(0, "Normal")


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """Counts decodings, with an empty cache."""
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache"))
    calls, decode = [], ImageFile.decode
    monkeypatch.setattr(ImageFile, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    return calls


def values(path, **options):
    return secondread.extract(path, **options).iloc[0, 1:].to_numpy(float)


def test_the_cache_goes_by_content_and_settings(tmp_path, decoded):
    first = values(picture(tmp_path / "a.png", FILM))
    assert np.array_equal(values(picture(tmp_path / "renamed.png", FILM)), first)
    assert len(decoded) == 1
    assert not np.array_equal(values(tmp_path / "a.png", recipe="acos"), first)
    assert values(picture(tmp_path / "a.png", FILM // 2))[0] == pytest.approx((FILM // 2).mean())


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, decoded, monkeypatch):
    first = values(path := picture(tmp_path / "a.png", FILM))
    for entry in (tmp_path / "cache").glob("*/*/*"):
        entry.write_bytes(entry.read_bytes()[:-3] + b"bad")
    assert np.array_equal(values(path), first)
    monkeypatch.setenv("SECONDREAD_CACHE", str(path))
    assert np.array_equal(values(path), first)
    assert len(decoded) == 3


def test_extract_filters_nothing_unless_asked(tmp_path):
    secondread.extract([picture(tmp_path / "a.png", FILM), dicom(tmp_path / "b", FILM)], out=tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert (written.columns[0], written.shape) == ("case", (2, 8197))
    assert written["firstorder_variance"].tolist() == pytest.approx([FILM.var()] * 2)


def test_a_stray_volume_does_not_take_the_place_of_the_pictures(study, tmp_path):
    picture(tmp_path / "a.png", FILM)
    nibabel.save(nibabel.Nifti1Image(np.ones((4, 4, 4), np.int16), np.eye(4)), tmp_path / "stray.nii.gz")
    assert secondread.extract(tmp_path, "acos").case.tolist() == ["a.png"]
    assert secondread.extract(tmp_path).case.tolist() == ["a.png"]
    assert study.model.predict(tmp_path).case.tolist() == ["a.png"]
    (tmp_path / "stray_mask.nii.gz").write_bytes((tmp_path / "stray.nii.gz").read_bytes())
    with pytest.raises(secondread.InputError, match="is a volume"):
        study.model.predict(tmp_path)
    picture(tmp_path / "b.png", FILM)
    assert secondread.extract(tmp_path).case.tolist() == ["stray.nii.gz"]


def test_a_stray_volume_in_a_small_test_folder_is_passed_over(phantoms, tmp_path):
    picture(tmp_path / "Normal/a.png", chest(999, "Normal"))
    (tmp_path / "Normal/stray.nii.gz").touch()
    assert "Passed over 1 item" in str(secondread.check(phantoms, "acos", test=tmp_path, quiet=True))


def test_an_input_is_never_overwritten(tmp_path):
    picture(tmp_path / "a.png", FILM)
    (sheet := tmp_path / "index.csv").write_text("image\na.png\n")
    with pytest.raises(secondread.InputError, match="also an input"):
        secondread.extract(sheet, out=sheet)
    with pytest.raises(secondread.InputError, match="holds a table"):
        secondread.extract(tmp_path, out=sheet)
    for _ in range(2):
        secondread.extract(tmp_path, out=tmp_path / "features.csv")
    assert sheet.read_text() == "image\na.png\n"
