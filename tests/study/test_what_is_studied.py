"""What the user gave is what is studied, or the study is refused."""

import numpy as np
import pandas as pd
import pytest
from builders import light_recipe, nifti, picture, table

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms
from secondread.errors import DownloadError


def test_pyradiomics_label_is_not_the_outcome_and_the_roles_are_told(command, tmp_path):
    frame = table().rename(columns={"label": "Diagnosis"}).assign(Label=[1, 1, 2, 2] * 10, diagnostics_Versions="3")
    frame.to_csv("table.csv", index=False)
    status, _, told = command("run", "table.csv", "--budget", "quick", "--out", "out")
    assert (status, "label is 'Diagnosis'" in told) == (0, True)
    assert "label is “Diagnosis”" in (tmp_path / "out/report.html").read_text("utf-8")
    cohort = secondread.load_recipe("out/recipe.toml").cohort
    assert (cohort.label, cohort.patient, cohort.classes) == ("Diagnosis", "patient", ["normal", "ill"])


def test_a_label_that_may_be_a_masks_is_refused_unless_it_codes_the_diagnosis():
    frame = table().rename(columns={"label": "diagnosis"})
    with pytest.raises(secondread.InputError, match="--label with 'label' or with 'diagnosis'"):
        secondread.check(frame.assign(label=[1, 1, 2, 2] * 10), quiet=True)
    assert secondread.check(frame.assign(label=[1, 2] * 20), quiet=True)["classes"] == ["1", "2"]


def test_a_batch_sheets_label_picks_each_region(tmp_path):
    mask = np.zeros((8, 8, 8), np.uint8)
    mask[1:3, 1:3, 1:3], mask[4:7, 4:7, 4:7] = 1, 2
    files = {
        "Image": nifti(tmp_path / "a.nii", mask * 10.0, np.eye(4)),
        "Mask": nifti(tmp_path / "m.nii", mask, np.eye(4)),
    }
    found = secondread.extract(pd.DataFrame(files | {"Label": [1, 2]}), "ibsi", families="statistics", quiet=True)
    assert found.stat_mean.tolist() == [10, 20]


def test_a_class_column_named_label_never_picks_the_region(tmp_path):
    sheet = pd.read_csv(write_bulb_phantoms(tmp_path, {"1": 4, "2": 4}))
    sheet = sheet.rename(columns={"image_flair": "Image", "mask_flair": "Mask", "label": "Label"})
    sheet[["Image", "Mask", "Label"]].to_csv(tmp_path / "a.csv", index=False)
    sheet[["Image", "Mask"]].to_csv(tmp_path / "b.csv", index=False)
    model = secondread.run(
        tmp_path / "a.csv", tmp_path / "out", label="Label", folds=2, features="ibsi", quiet=True
    ).model
    first, second = (model.predict(tmp_path / name, quiet=True).p_2.tolist() for name in ("a.csv", "b.csv"))
    assert first == second


@pytest.mark.parametrize(
    ("column", "ending", "options"),
    [
        ("image_id", "", {}),
        ("image_id", "", {"clinical": "age"}),
        ("name", ".png", {}),
        ("key", "", {}),
        ("patient", "", {}),
    ],
)
def test_a_sheet_of_labels_is_no_table_of_features(tmp_path, column, ending, options):
    for number in range(40):
        picture(tmp_path / f"images/K_{number}.png", np.zeros((8, 8), np.uint8))
    sheet = table()[["label"]].assign(age=50 + np.arange(40) % 7, psa=np.arange(40) % 5)
    sheet.assign(**{column: [f"K_{number}{ending}" for number in range(40)]}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(secondread.InputError, match=r"alone.*--image"):
        secondread.check(tmp_path / "a.csv", quiet=True, **options)


def test_age_alone_must_be_asked_for_and_a_feature_table_may_name_its_images():
    frame = table()[["label", "patient"]].assign(age=50 + np.arange(40) % 7)
    with pytest.raises(secondread.InputError, match=r"'age' alone.*--clinical"):
        secondread.check(frame, quiet=True)
    assert secondread.check(frame, clinical="age", quiet=True)["cohort"]["features"] == 1
    assert secondread.check(table().assign(image_id=table().patient), quiet=True)["cohort"]["features"] == 8


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return secondread.run(table(), tmp_path_factory.mktemp("study"), light_recipe(), quiet=True).model


def test_every_worksheet_is_predicted_or_refused(model, tmp_path):
    rows = table(seed=1).drop(columns="label")

    def workbook(second):
        with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
            for name, part in {"about": pd.DataFrame({"Read me": ["first"]}), "May": rows[:37], "June": second}.items():
                part.to_excel(book, sheet_name=name, index=False)
        return tmp_path / "new.xlsx"

    both = model.predict(workbook(rows[37:].iloc[:, ::-1]), quiet=True)
    assert both.patient.tolist() == rows.patient.tolist()
    assert both.p_ill.tolist() == pytest.approx(model.predict(rows, quiet=True).p_ill.tolist())
    with pytest.raises(secondread.InputError, match=r"Worksheet 'June'.*'f2'"):
        model.predict(workbook(rows[37:].drop(columns="f2")), quiet=True)


@pytest.mark.parametrize("ending", ["", ",", ",stay", ",notes"])
def test_a_row_that_lost_a_cell_is_a_fault(model, tmp_path, ending):
    lines = [line + ending for line in table().iloc[:, ::-1].to_csv(index=False).splitlines()]
    lines[1:] = [line.removesuffix("notes") for line in lines[1:]]
    lines[5] = ",".join(np.delete(lines[5].split(","), 3))
    (tmp_path / "a.csv").write_text("\n".join(lines))
    for call in (secondread.check, model.predict):
        with pytest.raises(secondread.InputError, match=r"(?s)1 case cannot.*row 6.*wrong columns"):
            call(tmp_path / "a.csv", quiet=True)


def test_rows_may_leave_off_their_remarks(tmp_path):
    lines = table().assign(notes=["", "moved", "moved", "moved"] * 10).to_csv(index=False).splitlines()
    (tmp_path / "a.csv").write_text("\n".join(line.removesuffix(",") for line in lines))
    assert secondread.check(tmp_path / "a.csv", quiet=True)["cohort"]["cases"] == 40


@pytest.mark.parametrize("clinical", [[], ["age"]])
def test_a_columns_name_gives_it_no_weight(tmp_path, clinical):
    frame = table().assign(age=40 + np.arange(40) * 7 % 23)
    plain, renamed = (
        secondread.run(one, tmp_path / name, budget="quick", clinical=clinical, audit=False, quiet=True).predictions
        for name, one in {"a": frame, "b": frame.rename(columns={"f7": "non_clinical_noise"})}.items()
    )
    pd.testing.assert_frame_equal(plain, renamed)


def test_clinical_columns_alone_with_a_stage_of_17_levels(tmp_path):
    stage = np.arange(170) // 2 % 16 + np.arange(170) % 2
    frame = table(170)[["label", "patient"]].assign(stage=[f"T{level}" for level in stage], split="train")
    frame = frame.assign(smoker=np.where(frame.label == "ill", "current", "never"))
    frame.loc[140:, "split"] = "test"
    study = secondread.run(frame, tmp_path, budget="quick", clinical="stage,smoker", quiet=True)
    assert len(study.model.feature_names) == 17 + 2
    new = secondread.load_model(tmp_path / "model.secondread").predict(frame[140:][["smoker", "stage"]], quiet=True)
    assert new.predicted.tolist() == frame.label[140:].tolist()


def test_a_rare_category_that_only_a_test_case_has_is_no_fault(tmp_path):
    frame = table(60).assign(stage=["I", "II", "II"] * 19 + ["III", "I", "IV"], split=["train"] * 58 + ["test"] * 2)
    assert "a category that training lacks" in " ".join(secondread.check(frame, clinical="stage", quiet=True)["notes"])


def test_each_compared_recipe_keeps_its_clinical_columns(tmp_path):
    frame = table(80, signal=0).assign(smoker=["never", "current"] * 40)
    recipes = [secondread.load_recipe("auto", "quick", cohort={"clinical": names}) for names in ([], ["smoker"])]
    done = secondread.compare(frame, tmp_path, recipes, jobs=1, quiet=True)
    assert done.scores.auc[0] < 0.7 < 0.99 < done.scores.auc[1]
    assert done.paired.p_delong[0] < 0.001
    other = secondread.load_recipe("auto", cohort={"label": "smoker"})
    with pytest.raises(secondread.InputError, match=r"differ in cohort.label"):
        secondread.compare(frame, tmp_path / "b", [secondread.load_recipe("auto", cohort={"label": "label"}), other])


def test_compare_varies_the_recipe_that_run_uses(tmp_path):
    done = secondread.compare(table(), tmp_path / "a", classifiers="all", budget="quick", jobs=1, quiet=True)
    study = secondread.run(table(), tmp_path / "b", budget="quick", audit=False, quiet=True)
    assert len(done.ranks) == 5
    assert done.predictions.query("entry == 'vote'").p_ill.tolist() == pytest.approx(study.predictions.p_ill.tolist())


def test_with_two_cohorts_the_paired_tests_lead(tmp_path):
    recipes = [light_recipe(cohort={"exclude": names}) for names in ([], ["f0"])]
    done = secondread.compare([table(100, seed=seed) for seed in (0, 1)], tmp_path, recipes, jobs=1, quiet=True)
    lead = done.report.read_text("utf-8").split("<h2>")[0]
    assert "DeLong" in lead and "in 2 of 2 cohorts" in lead and "chance" not in lead


def test_the_usual_backbone_is_used_on_volumes_when_it_is_named(tmp_path, pretrained):
    bulbs = pd.read_csv(write_bulb_phantoms(tmp_path, {"Normal": 4, "Severe": 4})).filter(regex="label|flair")
    bulbs.to_csv(tmp_path / "index.csv", index=False)
    recipe = secondread.load_recipe("auto", "quick", network={"size": 32, "slices": 1, "stages": False})
    study = secondread.run(tmp_path / "index.csv", tmp_path / "out", recipe, backbone="mobilenet", folds=2, quiet=True)
    assert "embedding" in study.results["cohort"]["feature_set"]


def test_a_named_backbone_that_cannot_be_had_stops_the_study(phantoms, tmp_path, monkeypatch):
    def offline(network):
        raise DownloadError("The weights cannot be downloaded.")

    monkeypatch.setattr("secondread.deep.backbone.load_backbone", offline)
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache"))
    for backbone in ("mobilenet", "densenet"):
        with pytest.raises(secondread.InputError, match="cannot be downloaded"):
            secondread.run(phantoms, tmp_path / "out", backbone=backbone, quiet=True)


def test_an_option_that_the_cohort_would_ignore_is_refused(phantoms, tmp_path):
    with pytest.raises(secondread.InputError, match="--backbone is for images"):
        secondread.run(table(), tmp_path, backbone="densenet", quiet=True)
    with pytest.raises(secondread.InputError, match="--patient names a column"):
        secondread.check(phantoms.parent, patient="patient", quiet=True)


def test_a_resolved_recipe_takes_a_test_sheet_with_other_headings(tmp_path):
    first = secondread.run(table().assign(site="a", id=range(40)), tmp_path / "a", light_recipe(), quiet=True)
    test = table(seed=1).drop(columns="patient").rename(columns={"label": "diagnosis"}).assign(subject=range(40))
    again = secondread.run(table().assign(site="a", id=range(40)), tmp_path / "b", first.out / "recipe.toml", test=test)
    assert again.results["cohort"]["without_patient_id"] == 0
