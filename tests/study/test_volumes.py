import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from builders import FILES, nifti, table
from sklearn.metrics import roc_auc_score

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms

FEW = secondread.load_recipe("anosmia", "quick", decision={"voters": ["logistic", "tree", "xgboost"]})


@pytest.fixture(scope="module")
def bulbs(tmp_path_factory):
    return write_bulb_phantoms(tmp_path_factory.mktemp("bulbs"), {"Normal": 10, "Mild": 10, "Severe": 10})


@pytest.fixture(scope="module")
def graded(bulbs, tmp_path_factory):
    return secondread.run(
        bulbs,
        tmp_path_factory.mktemp("graded"),
        "anosmia",
        budget="quick",
        classes="Normal,Mild,Severe",
        folds=3,
        quiet=True,
    )


def test_the_anosmia_recipe_and_its_report(graded):
    results, page = graded.results, graded.report.read_text("utf-8")
    assert (results["classes"], results["cohort"]["features"]) == (["Normal", "Mild", "Severe"], 406)
    assert results["metrics"]["auc"]["value"] > 0.7
    assert results["metrics"]["weighted_recall"]["value"] == pytest.approx(results["metrics"]["accuracy"]["value"])
    assert [(len(phase["voters"]), len(phase["model"]["voting"])) for phase in results["phases"]] == [(12, 4)] * 2
    assert page.index("Accuracy") < page.index("Weighted accuracy")
    assert all(part in page for part in ("most often selected", "pairs most often", "never that a"))
    assert "degree by degree" in (graded.out / "private.html").read_text("utf-8")


def test_the_resolved_recipe_repeats_the_run_in_one_process(graded, bulbs, tmp_path):
    again = secondread.run(bulbs, tmp_path, graded.out / "recipe.toml", jobs=1, quiet=True)
    for name in FILES:
        assert (again.out / name).read_bytes() == (graded.out / name).read_bytes(), name


def test_prediction_needs_the_same_modalities_in_any_order(graded, bulbs):
    model, sheet = secondread.load_model(graded.out / "model.secondread"), pd.read_csv(bulbs)[::7]
    sheet.iloc[:, ::-1].to_csv(bulbs.with_name("turned.csv"), index=False)
    expected = graded.model.predict(bulbs, quiet=True)[::7].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.predict(bulbs.with_name("turned.csv"), quiet=True), expected)
    with pytest.raises(secondread.InputError, match="image_dti"):
        model.predict(bulbs.parent / sheet.image_flair[0], mask=bulbs.parent / sheet.mask_flair[0])


def test_one_modality_is_chosen_and_predicted_from_a_file_and_its_mask(bulbs, tmp_path):
    model = secondread.run(bulbs, tmp_path, FEW, image="image_flair", folds=2, jobs=1, quiet=True).model
    one = model.predict(bulbs.parent / "subject00/flair.nii.gz", mask=bulbs.parent / "subject00/flair_mask.nii.gz")
    assert len(model.feature_names) == 201
    assert one.iloc[0, -3:].tolist() == pytest.approx(
        model.predict(bulbs, image="image_flair", quiet=True).iloc[0, -3:].tolist()
    )


def test_check_draws_each_mask_and_finds_a_rescaled_copy(bulbs, tmp_path):
    for row in pd.read_csv(bulbs).itertuples():
        shutil.copytree(bulbs.parent / row.patient, tmp_path / "cohort" / row.label / row.patient)
    copy = shutil.copytree(bulbs.parent / "subject00", tmp_path / "cohort/Normal/someone")
    flair = nibabel.load(copy / "flair.nii.gz").slicer[::-1]
    nifti(copy / "flair.nii.gz", flair.get_fdata() * 1.5 + 20, flair.affine)
    summary = secondread.check(tmp_path / "cohort", out=tmp_path, quiet=True)
    assert summary["cohort"]["modalities"] == ["dti", "flair"]
    assert summary["duplicates"] == [["Normal/someone", "Normal/subject00"]]
    assert summary["masks"].read_text("utf-8").count("data:image/jpeg") == 62


@pytest.mark.parametrize("search", ["grid", "bayesian"])
def test_selection_by_the_members_own_classifier(tmp_path, search):
    decision = {"voters": {"logistic": {"C": {"lognormal": [0, 1]}}}, "search": search, "scalers": ["robust", "l2"]}
    recipe = secondread.load_recipe("anosmia", "quick", selection={"scored_by": "member"}, decision=decision)
    results = secondread.run(table(signal=4), tmp_path, recipe, folds=3, jobs=1, quiet=True).results
    assert results["selected"]["most_often"]["f0"] == 1
    assert results["metrics"]["accuracy"]["value"] > 0.8


def test_real_sarcomas_name_their_missing_grades_and_score_at_chance_when_shuffled(data, tmp_path):
    folder = data / "sts-sarcoma-mri"
    sheet = pd.read_csv(folder / "clinical.csv")
    for role in ("image", "mask"):
        sheet[role] = [folder / "nifti" / name / f"MR_T1_{role}.nii.gz" for name in sheet["Patient ID"]]
    with pytest.raises(secondread.InputError, match="3 cases cannot be used") as refusal:
        secondread.run(sheet, tmp_path, label="Grade", quiet=True)
    assert all(name in str(refusal.value) for name in sheet["Patient ID"][sheet.Grade.isna()])

    rng = np.random.default_rng(0)
    study = secondread.run(sheet.assign(label=rng.permutation(sheet.LungMets)), tmp_path, budget="quick", quiet=True)
    labels, chances = study.predictions.label.to_numpy() == "1", study.predictions.p_1
    spread = np.sqrt(2) * np.std([roc_auc_score(rng.permutation(labels), chances) for _ in range(500)])
    assert abs(roc_auc_score(labels, chances) - 0.5) < 2.58 * spread
    assert not study.results["duplicates"]
