import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import dicom, light_recipe, picture, table
from hypothesis import given
from hypothesis import strategies as st

import secondread
from secondread.bundle.archive import FORMAT
from secondread.cohort.phantoms import chest
from secondread.imaging.files import read_image
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.scaling import SCALERS
from secondread.recipes.loading import BUILT_IN

STORED = Path(__file__).parent


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return secondread.run(table(), tmp_path_factory.mktemp("small"), "acos", budget="quick", quiet=True)


def members(study):
    with zipfile.ZipFile(study.out / "model.secondread") as file:
        return {name: file.read(name) for name in file.namelist()}


def rewritten(path, contents, sign):
    if sign:
        contents["sha256"] = hashlib.sha256(
            b"".join(n.encode() + c for n, c in sorted(contents.items()) if n != "sha256")
        ).hexdigest()
    with zipfile.ZipFile(path, "w") as file:
        for name, content in contents.items():
            file.writestr(name, content)
    return path


def test_a_saved_model_predicts_as_the_fitted_one(study, phantoms):
    loaded = secondread.load_model(study.out / "model.secondread")
    pd.testing.assert_frame_equal(loaded.predict(phantoms, quiet=True), study.model.predict(phantoms, quiet=True))


MODELS = {path.relative_to(STORED).with_suffix("").as_posix()[7:] for path in STORED.glob("*/*.secondread")}


def test_each_recipe_has_a_stored_model_of_the_latest_format():
    assert {f"{FORMAT}/{name}" for name in BUILT_IN} <= MODELS


def test_a_stored_recipe_still_gives_its_study(tmp_path):
    study = secondread.run(STORED / "format-3/table-cohort.csv", tmp_path, STORED / "format-3/table.toml", quiet=True)
    stored = pd.read_csv(STORED / "format-3/table-study.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(study.predictions[stored.columns], stored, atol=1e-3, check_dtype=False)


@pytest.mark.parametrize("model", sorted(MODELS))
def test_stored_models_still_open_and_answer_the_same(model):
    opened = secondread.load_model(STORED / f"format-{model}.secondread")
    scans = "format-1/anosmia" if opened.modalities else "format-1/acos"
    ours = opened.predict(STORED / (scans if opened.features else "format-3/table-cohort.csv"), quiet=True)
    stored = pd.read_csv(STORED / f"format-{model}.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(ours[stored.columns], stored, atol=5e-3, check_dtype=False)
    assert "refer" in stored or ours.refer.all()  # it has nothing to vouch for a case by


def test_a_stored_model_keeps_the_grey_scale_that_it_was_trained_with(tmp_path):
    """Format 3 ignored the window of an unsigned DICOM, and mapped it by its bit depth."""
    film = read_image(STORED / "format-1/acos/0.png").pixels
    path = dicom(
        tmp_path / "a.dcm", np.rint(film / 255 * 4095).astype(np.uint16), 12, WindowCenter=900, WindowWidth=900
    )
    for version, same in ((3, True), (4, False)):
        found = secondread.load_model(STORED / f"format-{version}/acos.secondread").predict(path, quiet=True)
        stored = pd.read_csv(STORED / f"format-{version}/acos.csv")
        assert (found["p_Normal"][0] == pytest.approx(stored["p_Normal"][0], abs=5e-3)) == same


def test_every_classifier_and_scaler_survives_saving(tmp_path):
    frame = table(45, columns=70, classes=("0", "1", "2")).assign(split=["train"] * 33 + ["test"] * 12)
    voters = [name for name in CLASSIFIERS if name != "head"]  # which is in the stored model of `slices`
    decision = {"voters": voters, "trials": 1, "scalers": list(SCALERS), "cascade": False, "pairs_kept": 99}
    study = secondread.run(
        frame, tmp_path, secondread.load_recipe("anosmia", "quick", decision=decision), jobs=1, quiet=True
    )
    loaded, values = secondread.load_model(tmp_path / "model.secondread"), frame.iloc[:, :70].to_numpy()
    assert sorted(loaded.rule.voting[0]) == sorted(voters)
    for ours, theirs in zip(loaded.panels[0], study.model.panels[0], strict=True):
        (first,), (second,) = (panel.ballots(values, np.arange(45)).values() for panel in (ours, theirs))
        assert np.array_equal(first.probabilities, second.probabilities)
    assert loaded.predict(frame[33:]).iloc[:, -3:].to_numpy() == pytest.approx(
        study.predictions.iloc[:, -3:].to_numpy()
    )


def test_one_film_gives_one_answer_in_any_format_or_batch(study, tmp_path):
    film = chest(900, "Diffuse")
    alone = study.model.predict(picture(tmp_path / "a.png", film), quiet=True)
    dicom(tmp_path / "b", 65535 - film * np.uint16(257), PhotometricInterpretation="MONOCHROME1", PatientID="P9")
    both = study.model.predict(tmp_path, quiet=True)
    assert list(alone.columns) == [
        "case",
        "predicted",
        "prediction_set",
        "refer",
        "reason",
        "threshold",
        "p_Normal",
        "p_Focal",
        "p_Diffuse",
    ]
    assert both.patient.tolist() == ["", "P9"]
    assert both.iloc[:, -3:].to_numpy() == pytest.approx(np.tile(alone.iloc[:, -3:], (2, 1)), abs=1e-9)


def test_a_table_is_matched_by_its_column_names(small, study):
    new = table(seed=1).drop(columns=["label", "patient"])
    pd.testing.assert_frame_equal(small.model.predict(new.iloc[:, ::-1].assign(extra=1)), small.model.predict(new))
    with pytest.raises(secondread.InputError, match="'f3'"):
        small.model.predict(new.drop(columns="f3"))
    with pytest.raises(secondread.InputError, match="Images are needed"):
        study.model.predict(new)


def test_the_file_is_json_and_plain_arrays_and_names_nobody(study):
    contents = members(study)
    assert json.loads(contents.pop("model.json"))["format"] == 4
    assert all(
        np.load(io.BytesIO(c), allow_pickle=False).dtype.kind in "fi" for n, c in contents.items() if n != "sha256"
    )
    whole = (study.out / "model.secondread").read_bytes()
    assert b"phantom0" not in whole
    assert str(study.out.parent).encode() not in whole


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_or_harmless(small, tmp_path, share, cut):
    content = bytearray((small.out / "model.secondread").read_bytes())
    place = int(share * len(content))
    content[place] ^= 0x10
    (path := tmp_path / "model").write_bytes(content[:place] if cut else content)
    try:
        model = secondread.load_model(path)
    except secondread.InputError as error:
        assert "damaged" in str(error)
    else:  # the byte was one of the zip's dates or the like
        assert not cut
        pd.testing.assert_frame_equal(model.predict(table()), small.model.predict(table()))


def test_edits_later_formats_and_pickles_are_refused(small, tmp_path):
    manifest = members(small)["model.json"]
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    np.save(shifted := io.BytesIO(), np.load(io.BytesIO(members(small)["0/0/scaler/centre.npy"])) + 1)
    for change, sign, cause in [
        ({"model.json": manifest.replace(b'["normal","ill"]', b'["ill","normal"]')}, False, "checksum"),
        ({"model.json": manifest.replace(b'"format":4', b'"format":99')}, True, "Upgrade"),
        ({"0/0/basis.npy": pickled.getvalue()}, True, "damaged"),
        ({"0/0/scaler/centre.npy": shifted.getvalue()}, True, "check rows"),
    ]:
        with pytest.raises(secondread.InputError, match=cause):
            secondread.load_model(rewritten(tmp_path / "model", members(small) | change, sign))


def test_a_model_that_does_not_reproduce_is_not_saved(tmp_path, monkeypatch):
    save = np.save
    monkeypatch.setattr(np, "save", lambda file, array, **_: save(file, array.round(1) if array.ndim == 2 else array))
    with pytest.raises(ValueError, match="check rows"):
        secondread.run(table(), tmp_path, light_recipe(), quiet=True)
    assert {path.name for path in tmp_path.iterdir()} == {"unfinished", ".secondread"}
