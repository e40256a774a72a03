import json

import numpy as np
import pandas as pd
import pytest
from builders import FILES, light_recipe, table
from sklearn import metrics

import secondread
from secondread.cohort.phantoms import CLASSES


def test_the_files_agree_with_one_another(study):
    results, written = json.loads((study.out / "results.json").read_text()), pd.read_csv(study.out / "predictions.csv")
    chances = written[[f"p_{name}" for name in CLASSES]].to_numpy()
    assert list(written.columns[:6]) == ["case", "patient", "repeat", "fold", "label", "predicted"]
    assert written.case.is_unique and len(written) == results["cohort"]["cases"]
    assert (written.groupby("patient").fold.nunique() == 1).all()
    assert written.refer.dtype == bool and written.refer.equals(written.reason.notna())
    assert results["certainty"]["referred"] == written.refer.mean()
    held = [label in members.split("|") for label, members in zip(written.label, written.prediction_set, strict=True)]
    assert results["certainty"]["coverage"] == np.mean(held)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert results["confusion"] == metrics.confusion_matrix(written.label, written.predicted, labels=CLASSES).tolist()
    auc = metrics.roc_auc_score(written.label.map(CLASSES.index), chances, multi_class="ovr")
    assert results["metrics"]["auc"]["value"] == pytest.approx(auc)
    assert results["metrics"]["auc"]["low"] > 0.5
    assert np.sum(results["per_patient"]["confusion"]) == 45


def test_each_phase_and_voter_has_the_papers_metrics(study):
    wanted = {"accuracy", "specificity", "precision", "recall", "f1", "balanced_accuracy", "mcc", "auc"}
    phases = study.results["phases"]
    assert [phase["outcomes"] for phase in phases] == [["Normal", "Focal or Diffuse"], ["Focal", "Diffuse"]]
    assert np.sum(phases[1]["vote"]["confusion"]) == (study.predictions.label != "Normal").sum()
    for phase in phases:
        assert [set(one["metrics"]) for one in [phase["vote"], *phase["voters"].values()]] == [wanted] * 8


def test_the_resolved_recipe_repeats_the_run_on_any_number_of_workers(study, phantoms, tmp_path, monkeypatch):
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache"))
    again = secondread.run(phantoms, tmp_path / "out", study.out / "recipe.toml", jobs=1, quiet=True)
    for name in FILES:
        assert (again.out / name).read_bytes() == (study.out / name).read_bytes(), name


def test_a_different_study_overwrites_only_when_asked(tmp_path):
    def run(frame, **options):
        return secondread.run(frame, tmp_path, light_recipe(), quiet=True, **options)

    first = run(table()).results
    assert run(table()).results == first
    for frame, options in [(table(seed=1), {}), (table(), {"seed": 1})]:
        with pytest.raises(secondread.InputError, match="--overwrite"):
            run(frame, **options)
    assert json.loads((tmp_path / "results.json").read_text())["study"] == first["study"]
    assert run(table(), seed=1, overwrite=True).results["study"] != first["study"]


def test_a_test_cohort_is_scored_by_the_saved_model(phantoms, tmp_path):
    sheet = pd.read_csv(phantoms).assign(image=lambda frame: [phantoms.parent / path for path in frame.image])
    later = sheet.patient >= "phantom033"
    given = secondread.run(sheet[~later], tmp_path / "a", "acos", budget="quick", test=sheet[later], quiet=True)
    split = sheet.assign(split=np.where(later, "Test", np.where(sheet.patient < "phantom010", "val", "train")))
    pd.testing.assert_frame_equal(
        secondread.run(split, tmp_path / "b", "acos", budget="quick", quiet=True).predictions, given.predictions
    )
    predicted = secondread.load_model(given.out / "model.secondread").predict(sheet[later], quiet=True)
    pd.testing.assert_frame_equal(predicted, given.predictions.drop(columns=["repeat", "fold"]))


def test_a_test_set_may_lack_a_class(tmp_path):
    frame = table(60, classes=("normal", "mild", "severe"))
    frame["split"] = np.where((frame.index > 40) & (frame.label == "normal"), "test", "train")
    results = secondread.run(frame, tmp_path, light_recipe(), quiet=True).results
    assert (results["metrics"]["auc"], results["per_class"]["mild"]["recall"]) == (None, None)
    assert any("'mild', 'severe'" in note for note in results["notes"])


def test_all_faults_come_at_once_and_can_be_skipped(phantoms, tmp_path):
    sheet = pd.read_csv(phantoms).assign(image=lambda frame: [str(phantoms.parent / path) for path in frame.image])
    (tmp_path / "cut.png").write_bytes((phantoms.parent / "Normal/phantom000_0.png").read_bytes()[:900])
    sheet.loc[[3, 4], "image"] = [str(tmp_path / "cut.png"), str(tmp_path / "absent.png")]
    sheet.loc[[5, 6], "label"] = [None, "Other"]
    with pytest.raises(secondread.InputError, match="4 cases cannot be used") as refusal:
        secondread.run(sheet, tmp_path / "out", classes=CLASSES, quiet=True)
    assert all(cause in str(refusal.value) for cause in ("truncated", "no such file", "label is empty", "'Other'"))
    assert not (tmp_path / "out").exists()
    study = secondread.run(sheet, tmp_path / "out", light_recipe(), classes=CLASSES, skip_bad=True, quiet=True)
    assert len(study.predictions) == len(sheet) - 4
    assert "absent.png" in (study.out / "private.html").read_text("utf-8")


def test_a_class_with_too_few_patients_is_refused(tmp_path):
    frame = table()
    frame.loc[frame.label == "ill", "patient"] = np.tile(list("wxyz"), 5)
    with pytest.raises(secondread.InputError, match="5 folds: each class needs 5, and 'ill' has 4"):
        secondread.run(frame, tmp_path, quiet=True)
    assert secondread.check(frame, quiet=True)["folds"] == 4
    assert secondread.check(frame[:4], quiet=True)["folds"] == 0
    with pytest.raises(secondread.InputError, match="Too few"):
        secondread.check(frame, folds=5, quiet=True)
    assert secondread.run(frame, tmp_path, folds=4, budget="quick", quiet=True).predictions.fold.max() == 4


@pytest.mark.parametrize("cascade", [True, False])
def test_any_parts_combine_and_gaps_and_samples_are_told(tmp_path, cascade):
    frame = table(240, signal=4, classes=("0", "1", "2", "3"))
    frame.loc[::9, "f2"] = np.nan
    decision = {"cascade": cascade, "search": "bayesian", "trials": 2, "max_basis": 100}
    recipe = light_recipe(selection={"optimizer": "aquila", "iterations": 2, "max_rows": 100}, decision=decision)
    results = secondread.run(frame, tmp_path, recipe, folds=2, quiet=True).results
    assert len(results["phases"]) == (3 if cascade else 1)
    assert results["metrics"]["accuracy"]["value"] > 0.7
    assert all(told in " ".join(results["notes"]) for told in ("lacks 27 values", "max_rows", "max_basis"))


def test_a_rare_class_keeps_its_recall_per_patient_and_its_probabilities_apart(tmp_path):
    frame = table(600, signal=0).assign(patient=np.arange(600) // 3, label=1 * (np.arange(600) < 60))
    frame["f0"] += 1.5 * frame.label
    study = secondread.run(frame, tmp_path, light_recipe(), quiet=True)
    assert study.results["per_patient"]["metrics"]["recall"]["value"] >= study.results["metrics"]["recall"]["value"]
    assert np.mean(np.abs(study.predictions.p_1 - 0.5) < 1e-3) < 0.1


def test_na_is_a_class_only_if_named(tmp_path):
    frame = table(classes=("normal", "NA"))
    with pytest.raises(secondread.InputError):
        secondread.run(frame, tmp_path, quiet=True)
    assert secondread.run(frame, tmp_path, light_recipe(), classes="normal,NA", quiet=True).model.classes[1] == "NA"


def test_real_chest_films(data, tmp_path):
    classes = ["No_findings", "Pneumonia", "Covid-19"]
    scores = secondread.run(
        data / "cxr-ozturk/index.csv", tmp_path, "acos", budget="quick", classes=classes, quiet=True
    ).results["metrics"]
    assert scores["accuracy"]["value"] >= 0.77
    assert scores["balanced_accuracy"]["value"] >= 0.78
