"""Pure noise scores at chance, however its table was prepared."""

import numpy as np
import pandas as pd
import pytest
from builders import table

import secondread

FEATURES = [f"f{i}" for i in range(20)]


def noise(patients=60):
    return table(patients, len(FEATURES), signal=0)


def at_chance(frame, out, **options):
    study = secondread.run(frame, out, budget="quick", audit=False, quiet=True, **options)
    assert study.results["metrics"]["auc"]["low"] < 0.5
    return study


COPIES = {
    "rounded": lambda frame: frame.round(2),
    "single precision": lambda frame: frame.astype(dict.fromkeys(FEATURES, np.float32)),
    "one cell changed": lambda frame: frame.assign(f3=frame.f4 + 5),
    "one cell emptied": lambda frame: frame.assign(f3=np.nan),
    "jittered": lambda frame: frame.assign(
        **frame[FEATURES] + np.random.default_rng(1).normal(0, 0.1, (len(frame), 20))
    ),
}


@pytest.mark.parametrize("kind", COPIES)
def test_near_copies_count_as_one_patient(tmp_path, kind):
    copies = COPIES[kind](noise()).assign(patient=[f"q{i}" for i in range(60)])
    folds = at_chance(pd.concat([noise(), copies]), tmp_path).predictions.fold.to_numpy()
    assert (folds[:60] == folds[60:]).all()


def test_near_copies_of_test_cases_leave_the_training_set(tmp_path):
    copies = noise(100).round(3).assign(patient=[f"q{i}" for i in range(100)])
    parts = at_chance(noise(100), tmp_path, test=copies[:50]).results["cohort"]["parts"]
    assert (parts["training"]["cases"], parts["test"]["cases"]) == (50, 50)
    with pytest.raises(secondread.InputError, match="100 are duplicates of test cases"):
        secondread.run(noise(100), tmp_path / "all", test=copies, quiet=True)


def test_smote_rows_are_refused_or_skipped(tmp_path):
    real, rng = noise(100).assign(label=["ill"] * 20 + ["normal"] * 80), np.random.default_rng(1)
    first = rng.integers(20, size=60)
    a, b = (real[FEATURES].to_numpy()[rows] for rows in (first, (first + rng.integers(1, 6, 60)) % 20))
    made = pd.DataFrame(a + rng.random((60, 1)) * (b - a), columns=FEATURES)
    frame = pd.concat([real, made.assign(label="ill", patient=[f"s{i}" for i in range(60)])])
    with pytest.raises(secondread.InputError, match=r"(?s)60 cases cannot be used.*SMOTE.*--skip-bad"):
        secondread.run(frame, tmp_path, quiet=True)
    assert at_chance(frame, tmp_path, skip_bad=True).predictions.patient.tolist() == real.patient.tolist()


@pytest.mark.parametrize(("columns", "decimals"), [(5, 2), (10, 2), (10, 1)])
def test_a_rounded_table_with_smote_rows_is_refused_whole(columns, decimals):
    real, rng = np.random.default_rng(0).standard_normal((125, columns)), np.random.default_rng(1)
    first = rng.integers(25, size=75)
    nearest = np.linalg.norm(real[:25, None] - real[:25], axis=2).argsort(axis=1)[first, rng.integers(1, 6, 75)]
    rows = np.vstack([real, real[first] + rng.random((75, 1)) * (real[nearest] - real[first])]).round(decimals)
    frame = pd.DataFrame(rows).add_prefix("f").assign(label=[1] * 25 + [0] * 100 + [1] * 75)
    with pytest.raises(secondread.InputError, match="SMOTE"):
        secondread.check(frame, skip_bad=True, quiet=True)


@pytest.mark.parametrize(("columns", "decimals"), [(10, 0), (4, 1)])
def test_coarsely_rounded_copies_count_as_one_patient(columns, decimals):
    frame = table(100, columns, signal=0).drop(columns="patient")
    assert secondread.check(pd.concat([frame, frame.round(decimals)]), quiet=True)["cohort"]["patients"] <= 110


@pytest.mark.parametrize("column", ["patient", "id"])
@pytest.mark.parametrize("forms", [("P{:03}", "p-{:03}", "P {}"), ("{:03}", "{}", "{}.0"), ("12-3{:02}", "123{:02}")])
def test_spellings_of_an_id_are_one_patient(tmp_path, column, forms):
    visits = [table(30, seed=seed).drop(columns="patient") for seed in range(len(forms))]
    visits = [
        one.assign(**{column: [form.format(k) for k in range(30)]}) for one, form in zip(visits, forms, strict=True)
    ]
    assert secondread.check(pd.concat(visits), quiet=True)["cohort"]["patients"] == 30
    with pytest.raises(secondread.InputError, match=r"both sides.*leading zeros"):
        secondread.run(visits[0], tmp_path, test=visits[1], quiet=True)


def test_ids_that_really_differ_stay_apart():
    ids = ["1-11", "11-1", "111", "P1", "C1", "1", "P10", "P1a"]
    assert secondread.check(table(8).assign(patient=ids), quiet=True)["cohort"]["patients"] == 8


def features_of(frame, **options):
    return secondread.check(frame, quiet=True, **options)["cohort"]["features"]


@pytest.mark.parametrize(
    "heading",
    [
        *("time", "OS_months", "Survival.time", "PFS (days)", "followUp", "FU_yrs", "days_to_death", "futime"),
        *("Time - diagnosis to last follow-up (days)", "LRC_months", "event", "Vital status", "age_at_death"),
        *(
            "StudyDate",
            "date_of_surgery",
            "scan_year",
            "length of stay",
            "timetodeath",
            "TTP",
            "rectime",
            "fuyears",
            "DFI",
        ),
    ],
)
def test_follow_up_is_a_feature_only_if_named(heading):
    frame = table().assign(**{heading: np.random.default_rng(0).exponential(20, 40)})
    assert [features_of(frame), features_of(frame, include=[heading]), features_of(frame, clinical=[heading])] == [
        8,
        9,
        9,
    ]


@pytest.mark.parametrize(
    "headings",
    [
        ["time_to_peak", "MeanTransitTime", "prothrombin time", "age_years", "pack_years", "volume_day_7"],
        ["T2_time", "os_calcis_bmd", "TTP", "MTT", "lifetime_risk"],
        ["Left-Caudate", "smoking_status", "followup_original_glcm_Contrast", "RNFL_OS", "RNFL_OD", "dose"],
    ],
)
def test_measurements_with_such_words_stay(headings):
    assert features_of(table().rename(columns={f"f{i}": name for i, name in enumerate(headings)})) == 8


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m", "%Y", "%Y%m%d%H%M%S", "%s", "spreadsheet"])
def test_dates_are_known_by_their_values(form):
    days = np.random.default_rng(0).integers(42_000, 45_000, 40)
    dates = pd.Timestamp("1899-12-30") + pd.to_timedelta(days, "D")
    assert features_of(table().assign(mri=days if form == "spreadsheet" else dates.strftime(form).astype(int))) == 8


def test_time_beside_event_on_a_real_table(data, tmp_path):
    frame = pd.read_csv(data / "radcure-clinical/index.csv").drop(columns="split")
    study = secondread.run(frame, tmp_path, budget="quick", label="event", audit=False, quiet=True)
    assert "time" not in study.model.feature_names
    assert 0.6 < study.results["metrics"]["auc"]["value"] < 0.75
