"""No number or sentence says more than was shown."""

import numpy as np
import pandas as pd
import pytest
from builders import light_recipe, table

import secondread

ASSURANCES = ("separates the classes", "patients that it has not seen", "The audit found nothing")


def run(frame, out, **options):
    return secondread.run(frame, out, budget="quick", quiet=True, **options)


def top(study):
    return study.report.read_text("utf-8").split("<h2>")[0]


def test_a_sound_study_is_called_sound_with_its_sensitivity_and_specificity(tmp_path):
    page = top(run(table(120), tmp_path))
    assert all(words in page for words in (*ASSURANCES, "Sensitivity", "for ill", "Specificity", "for normal"))


def test_a_model_that_misses_the_ill_at_another_site_gets_no_assurance(tmp_path):
    shifted = table(60, seed=1).assign(f0=lambda frame: frame.f0 - 2, patient=range(60))
    study = run(table(120), tmp_path, test=shifted)
    recall = study.results["metrics"]["recall"]["value"]
    assert recall < 0.4 and f"only {recall:.0%} of the &#39;ill&#39; cases" in top(study)
    assert "trained on 120 cases of 120 patients, and tested on 60 cases of 60 patients" in top(study)
    assert not any(words in top(study) for words in ASSURANCES)


def test_without_ids_no_new_patient_is_claimed(tmp_path):
    page = top(run(table(120).drop(columns="patient"), tmp_path))
    assert "No case has a patient id" in page and not any(words in page for words in ASSURANCES)


@pytest.mark.parametrize("clinical", [[], ["age", "sex"]])
def test_features_that_add_nothing_to_age_and_sex(tmp_path, clinical):
    frame = table(160, signal=0)
    frame = frame.assign(age=(50 + 10 * table(160, seed=1).f0).round(), sex=["F", "F", "M", "M"] * 40)
    study = run(frame, tmp_path / "a", clinical=clinical)
    assert [finding["kind"] for finding in study.results["findings"]] == ["clinical"]
    assert "not shown to add" in top(study) and not any(words in top(study) for words in ASSURANCES)
    adding = frame.assign(f0=table(160, signal=2.5, seed=2).f0, age=(50 + 10 * table(160, signal=1, seed=1).f0).round())
    assert not run(adding, tmp_path / "b", clinical=clinical).results["verdict"]["doubtful"]


def test_the_training_cohorts_findings_stay_under_a_clean_test_cohort(tmp_path):
    train = table(80).assign(scanner=["GE", "Philips"] * 40)
    test = table(400, seed=1).assign(scanner=["GE", "GE", "Philips", "Philips"] * 100, patient=range(400))
    findings = {one["kind"]: one["text"] for one in run(train, tmp_path, test=test).results["findings"]}
    assert findings.keys() == {"scanner", "metadata"}
    assert all("training cases" in text and "test cases" not in text for text in findings.values())


def test_a_patients_cases_are_never_grouped_by_their_label(tmp_path):
    frame = table(160, signal=0.8).assign(patient=np.arange(160) // 8)
    study = secondread.run(frame, tmp_path, light_recipe(), quiet=True)
    assert study.results["per_patient"] is None and "Per patient" not in study.report.read_text("utf-8")


def test_a_perfect_score_on_12_against_12_is_not_chance(tmp_path):
    study = run(table(24, signal=20), tmp_path)
    auc = study.results["metrics"]["auc"]
    assert auc["value"] == 1 and 0.7 < auc["low"] < 0.9 and "chance" not in top(study)


def test_the_interval_of_specificity_allows_for_the_fitted_threshold(tmp_path):
    def cohort(seed, patients):
        ill = np.arange(patients) % 10 == 0
        return table(patients, 6, 0, seed).assign(label=np.where(ill, "ill", "normal"), f0=lambda f: f.f0 + 2 * ill)

    new, covered = cohort(999, 2000).query("label == 'normal'"), 0
    for seed in range(15):
        study = secondread.run(cohort(seed, 300), tmp_path / str(seed), light_recipe(), sensitivity=0.95, quiet=True)
        interval = study.results["certainty"]["operating_point"]["specificity"]
        covered += (
            interval["low"] <= (study.model.predict(new, quiet=True).predicted == "normal").mean() <= interval["high"]
        )
        assert interval == pytest.approx(study.results["metrics"]["specificity"])
    assert covered >= 13


def test_further_rows_of_a_patient_promise_no_more(tmp_path):
    """With 12 ill patients no threshold can promise 95%, however many rows each has."""
    frame = table(24, signal=3)
    repeated = pd.concat([frame] * 10).assign(f1=np.random.default_rng(0).standard_normal(240))
    study = secondread.run(repeated, tmp_path, light_recipe(), sensitivity=0.95, quiet=True)
    assert any("ill patients to set the operating point" in note for note in study.results["notes"])


@pytest.fixture(scope="module")
def with_sex(tmp_path_factory):
    frame = table(200, 10, signal=4).assign(age=40 + np.arange(200) * 7 % 31, sex=["F", "F", "M", "M"] * 50)
    frame = frame.assign(smoker=np.resize(["no", "no", "yes"], 200))
    return frame, run(frame, tmp_path_factory.mktemp("study"), clinical="age,sex,smoker").model


def test_missing_values_are_the_reason_for_a_referral(with_sex):
    frame, model = with_sex
    empty = model.predict(frame.assign(**dict.fromkeys([f"f{i}" for i in range(2, 10)], np.nan)), quiet=True)
    assert empty.refer.all() and set(empty.reason) == {"Missing values: 8 of its 10 features."}
    assert set(model.predict(frame.assign(sex="", age=""), quiet=True).reason) == {"Missing values: age, sex."}
    assert model.predict(frame.assign(sex=""), quiet=True).reason.str.contains("Unlike").mean() < 0.05


@pytest.mark.parametrize("recipe", ["auto", "acos"])
@pytest.mark.parametrize("sensitivity", [None, 0.9])
@pytest.mark.parametrize("classes", [("normal",) * 7 + ("mild",), ("normal",) * 5 + ("mild",) * 2 + ("severe",)])
def test_the_predicted_class_is_in_its_set_and_reaches_its_threshold(tmp_path, recipe, sensitivity, classes):
    frame = table(160, signal=0.2, classes=classes)
    recipe = light_recipe() if recipe == "acos" else secondread.load_recipe("auto", "quick")
    rows = secondread.run(frame, tmp_path, recipe, sensitivity=sensitivity, audit=False, quiet=True).predictions
    own = np.array([row[f"p_{row.predicted}"] for _, row in rows.iterrows()])
    assert all(one in members.split("|") for one, members in zip(rows.predicted, rows.prediction_set, strict=True))
    assert (own >= rows.threshold - 1e-9).all() and (own < rows.filter(like="p_").max(axis=1)).any()
    for _, fold in rows.groupby("fold") if len(set(classes)) == 2 else ():
        cut = fold.threshold[fold.predicted == "mild"]
        assert np.ptp(cut) < 1e-6 and (fold.p_mild[fold.predicted == "normal"] <= cut.max() + 1e-9).all()


def test_the_terminal_shows_the_threshold_of_a_less_probable_class(command):
    table(200, signal=0, classes=("normal",) * 9 + ("cancer",)).to_csv("a.csv", index=False)
    assert command("run", "a.csv", "--out", "out", "--budget", "quick", "--no-audit")[0] == 0
    lines = command("predict", "out/model.secondread", "a.csv", "--out", "b.csv")[1].splitlines()
    cancers = [line for line in lines if ": cancer" in line]
    assert cancers and all("reaches its threshold of 0.10" in line for line in cancers)
