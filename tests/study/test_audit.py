"""Planted faults are found, and clean cohorts raise nothing."""

import cv2
import numpy as np
import pandas as pd
import pytest
from builders import dicom, light_recipe, nifti, picture, table
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import secondread
from secondread.cohort.phantoms import chest
from secondread.study.audit.run import Achieved, run_audit
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.terminal import Terminal


def audited(cohort, recipe=None, folds=5, **options):
    """Without fitting the recipe."""
    cases, recipe = open_cohort(cohort, recipe or light_recipe(), None, cohort=options, validation={"folds": folds})
    data = take_in(cases, None, recipe, 1, Terminal(True))
    perfect = np.eye(len(data.classes))[data.labels][None]
    measured, findings = run_audit(data, cut_folds(data, recipe), Achieved(0.9, perfect, 0.9), 0, 1)
    return measured, {finding["kind"]: finding for finding in findings}


def films(folder, change=lambda film, ill: film, save=lambda path, film, ill: picture(path, film)):
    ill = np.arange(50) % 2
    paths = [save(folder / f"{p}.png", change(chest(p, ["Normal", "Focal"][i]), i), i) for p, i in enumerate(ill)]
    return pd.DataFrame({"image": paths, "label": np.array(["normal", "ill"])[ill], "patient": range(100, 150)})


def test_clean_films_raise_nothing(tmp_path):
    measured, findings = audited(
        films(tmp_path).assign(site=np.arange(50) // 25, view=["AP", "AP", "PA", "PA", "PA"] * 10)
    )
    assert findings == {}
    assert [row["kind"] for row in measured["controls"]] == ["border", "metadata", "shuffled", "baseline"]
    assert len(measured["sites"]) == 2


@pytest.mark.parametrize("corner", [(6, 6), (228, 30)])
def test_a_small_corner_mark_on_one_class_is_found(tmp_path, corner):
    def mark(film, ill):
        return cv2.rectangle(film, corner, (corner[0] + 6, corner[1] + 6), 255, -1) if ill else film

    findings = audited(films(tmp_path, mark))[1]
    assert list(findings) == ["border"] and findings["border"]["value"] > 0.95


def test_a_duplicated_patient_is_found_and_named_in_no_model(tmp_path):
    sheet = films(tmp_path)
    sheet.loc[50] = [picture(tmp_path / "again.png", cv2.add(chest(3, "Focal"), 20)), "normal", 999]
    study = secondread.run(sheet, tmp_path / "out", light_recipe(), audit=True, quiet=True)
    ((kind, text),) = ((one["kind"], one["text"]) for one in study.results["findings"])
    assert kind == "duplicates" and "1 across patients, 1 across classes" in text
    assert text in study.report.read_text("utf-8").split("<h2>")[0]
    shared = secondread.run(sheet, tmp_path / "out", light_recipe(), pictures=False, quiet=True)
    assert "again.png" not in shared.report.read_text("utf-8")
    assert b"again" not in (study.out / "model.secondread").read_bytes()


def test_format_size_and_a_dicom_view_are_found(tmp_path):
    def save(path, film, ill):
        return dicom(path, film[:, 8:-8].copy(), ViewPosition="AP") if ill else picture(path, film)

    findings = audited(films(tmp_path, save=save))[1]
    assert findings.keys() >= {"format", "size", "view", "metadata"}
    assert findings["format"]["value"] == pytest.approx(1)


def test_mask_volume_and_what_lies_outside_the_mask_are_found(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for p in range(30):
        mask, side = np.zeros((24, 24, 24), np.uint8), 4 + 3 * (p % 2) + rng.integers(2)
        mask[8 : 8 + side, 8:14, 8:14] = 1
        image = rng.normal(100, 10, mask.shape) + 30 * (p % 2) * (1 - mask)
        rows.append(
            (nifti(tmp_path / f"{p}.nii", image, np.eye(4)), nifti(tmp_path / f"m{p}.nii", mask, np.eye(4)), p % 2)
        )
    assert audited(pd.DataFrame(rows, columns=["image", "mask", "label"]), "auto")[1].keys() == {
        "border",
        "mask_volume",
    }


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, noise: y,
        lambda y, noise: 100 - 3 * y + 0.5 * noise,
        lambda y, noise: np.where(np.arange(len(y)) % 20 == 3, 1 - y, y),
        lambda y, noise: np.where(y, np.nan, noise),
        lambda y, noise: np.where(y, 2 + np.sign(noise), 2),
    ],
    ids=["copy", "noisy", "a few slips", "gaps", "codes"],
)
def test_a_leaking_column_is_found(leak):
    frame = table(80, columns=600, signal=1)
    frame = frame.assign(stay=leak(1 * (frame.label == "ill"), np.random.default_rng(1).standard_normal(80)))
    findings = audited(frame)[1]
    assert list(findings) == ["leaking_column"] and "column 'stay' gives" in findings["leaking_column"]["text"]


def test_a_category_that_gives_the_label_away_is_found():
    frame = table(120, signal=0).assign(ward=np.resize(["gp", "icu", "opd", "hdu", "screen", "covid"], 120))
    assert "'clinical_ward'" in audited(frame, clinical="ward")[1]["leaking_column"]["text"]


def test_a_mark_on_one_of_many_classes_is_found(tmp_path):
    marked = [cv2.rectangle(chest(p, "Normal"), (4, 4), (20, 20), 255 * (p % 6 == 2) or 20, -1) for p in range(60)]
    sheet = pd.DataFrame({"image": [picture(tmp_path / f"{p}.png", film) for p, film in enumerate(marked)]})
    assert "border" in audited(sheet.assign(label=np.arange(60) % 6))[1]


def test_clean_tables_seldom_raise_anything():
    raised = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        patients = np.repeat(np.arange(24), rng.choice([1, 2, 6], 24))
        frame = table(len(patients), columns=40, signal=0, seed=seed).assign(patient=patients, label=patients % 2)
        frame.iloc[:, :40] += rng.standard_normal((24, 40))[patients]
        raised += bool(audited(frame.assign(site=rng.choice(list("abc"), 24)[patients]))[1])
    assert raised <= 1


def test_clean_paired_and_small_loso_cohorts_raise_nothing():
    raised = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        origins = {"scanner": rng.choice(["GE", "Philips", "Siemens"], 40), "view": rng.choice(["AP", "PA"], 40)}
        frame = table(40, signal=1, seed=seed).assign(**origins)
        raised += bool(audited(frame.assign(patient=np.arange(40) // 2))[1])
        raised += bool(audited(frame[:14], folds="loso")[1])
    assert raised <= 1


def test_a_confound_within_paired_patients_is_found():
    frame = table(60).assign(patient=np.arange(60) // 2, scanner=["GE", "Philips"] * 30)
    assert "scanner" in audited(frame)[1]


@pytest.mark.parametrize("kind", ["noisy copies", "slices"])
def test_copies_without_ids_are_found_and_the_border_is_not_blamed(tmp_path, kind):
    rng, rows = np.random.default_rng(0), []
    for patient in range(24):
        volume = gaussian_filter(rng.standard_normal((4, 96, 96)), (2, 4, 4))
        slices = 128 + 40 * (volume if kind == "slices" else volume[[0] * 4]) / volume.std()
        noisy = (slices + rng.normal(0, 10, slices.shape)).clip(0, 255).astype(np.uint8)
        rows += [(picture(tmp_path / f"{patient}_{k}.png", grey), patient % 2) for k, grey in enumerate(noisy)]
    study = secondread.run(pd.DataFrame(rows, columns=["image", "label"]), tmp_path / "out", light_recipe(), audit=True)
    assert [finding["kind"] for finding in study.results["findings"]] == ["duplicates"]
    assert study.results["cohort"]["patients"] == 24
    assert study.results["metrics"]["auc"]["low"] < 0.5


def test_a_confounded_site_and_a_sign_that_does_not_travel_are_found():
    frame = table(200, signal=3)
    assert (
        "site" in audited(frame.assign(centre=np.where((frame.label == "ill") ^ (frame.index % 7 == 0), "A", "b")))[1]
    )
    frame.loc[100:, ["f0", "f1"]] = frame.loc[100:, ["f1", "f0"]].to_numpy()
    assert list(audited(frame.assign(site=frame.index // 100))[1]) == ["transfer"]


@pytest.mark.parametrize("columns", [8, 300])
def test_the_baseline_is_scikit_learns_logistic_regression(tmp_path, columns):
    frame = table(80, columns=columns)
    study = secondread.run(frame, tmp_path, light_recipe(), audit=True, quiet=True)
    X, y, chances = frame.iloc[:, :columns], frame.label == "ill", np.zeros(80)
    for test in (study.predictions.fold == fold for fold in range(1, 6)):
        line = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")).fit(X[~test], y[~test])
        chances[test] = line.predict_proba(X[test])[:, 1]
    controls = {row["kind"]: row["auc"] for row in study.results["audit"]["controls"]}
    assert controls["baseline"] == pytest.approx(roc_auc_score(y, chances), abs=0.01)
    assert controls["shuffled"] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("split", [False, True])
def test_the_leaky_order_inflates_noise_and_touches_nothing_else(tmp_path, split):
    frame = table(80, columns=1000, signal=0).assign(split=["train"] * 40 + ["test" if split else "val"] * 40)
    recipe = light_recipe(selection={"optimizer": "anova"})
    honest = secondread.run(frame, tmp_path / "a", recipe, quiet=True)
    both = secondread.run(frame, tmp_path / "b", recipe, leaky=True, quiet=True)
    assert both.results["leaky"]["metrics"]["auc"] > 0.8 > both.results["metrics"]["auc"]["value"]
    assert both.results["metrics"] == honest.results["metrics"]
    pd.testing.assert_frame_equal(both.model.predict(frame, quiet=True), honest.model.predict(frame, quiet=True))
    assert "Inflated" in both.report.read_text("utf-8")
