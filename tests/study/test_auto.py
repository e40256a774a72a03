import numpy as np
import pandas as pd
import pytest
import skimage.data
from builders import light_recipe, picture, table

import secondread
from secondread.bundle.predictions import UNFAMILIAR
from secondread.cohort.phantoms import chest
from secondread.study import planning

LIGHT = {"voters": {"ridge": {"penalty": 1, "focus": 1}}, "scalers": ["squashed"], "views": ["clinical"]}


def light(frame, out, **options):
    return secondread.run(
        frame, out, secondread.load_recipe("auto", decision=LIGHT), audit=False, quiet=True, **options
    )


def test_the_plan_is_written_and_its_recipe_repeats_the_run(tmp_path):
    frame = table(90, classes=("normal", "normal", "ill"), signal=0)
    frame["f0"] += 2 * (frame.label == "ill")
    frame.loc[::7, "f3"] = np.nan
    study = secondread.run(frame, tmp_path / "a", budget="quick", quiet=True)
    written = (study.out / "recipe.toml").read_text()
    assert all(step["reason"] in written for step in study.results["plan"])
    assert all(word in written for word in ("forest", "weighted equally", "13 values missing"))
    again = secondread.run(frame, tmp_path / "b", study.out / "recipe.toml", jobs=1, quiet=True)
    pd.testing.assert_frame_equal(again.predictions, study.predictions)
    assert again.results["study"] == study.results["study"]
    assert study.results["influential"][0]["feature"] == "f0"
    compared = secondread.compare(frame, tmp_path / "c", ["auto", light_recipe()], jobs=1, quiet=True)
    assert {"refer", "reason"} <= set(compared.predictions)


def test_a_sign_that_lies_between_two_near_copies_is_found(tmp_path):
    frame = table(80, columns=20, signal=0).assign(constant=1.5)
    frame["twin"] = frame.f1 + 0.15 * (frame.label == "ill") + 0.05 * np.random.default_rng(1).standard_normal(80)
    study = secondread.run(frame, tmp_path, budget="quick", audit=False, quiet=True)
    assert study.results["metrics"]["auc"]["value"] > 0.9
    loaded = secondread.load_model(tmp_path / "model.secondread")
    pd.testing.assert_frame_equal(loaded.predict(frame[:1], quiet=True), study.model.predict(frame, quiet=True)[:1])


def test_without_the_extra_it_runs_on_texture_and_says_so(phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "has_extra", lambda: False)
    results = secondread.run(phantoms, tmp_path, quiet=True).results
    assert results["cohort"]["feature_set"] == "acos"
    assert "secondread[deep]" in results["plan"][0]["reason"]


def test_what_is_no_film_is_referred(study, tmp_path):
    picture(tmp_path / "holiday.jpg", skimage.data.astronaut())
    picture(tmp_path / "slice.png", np.uint8(255 * skimage.data.shepp_logan_phantom()))
    for level in (0, 128):
        picture(tmp_path / f"blank{level}.png", np.full((256, 256), level, np.uint8))
    assert study.model.predict(tmp_path, quiet=True).reason.tolist() == [UNFAMILIAR] * 4
    new = [picture(tmp_path / "new" / f"{p}.png", chest(500 + p, "Normal")) for p in range(30)]
    assert np.mean(study.model.predict(new, quiet=True).reason == UNFAMILIAR) < 0.2


def test_a_rare_class_is_caught_and_its_probabilities_are_risks(tmp_path):
    frame = table(1000, columns=4, signal=0).assign(label=np.where(np.arange(1000) % 10, "normal", "ill"))
    frame["f0"] += 1.7 * (frame.label == "ill")
    study = light(frame, tmp_path)
    assert study.results["metrics"]["recall"]["value"] > 0.7  # the best rule has 0.80
    true = 1 / (1 + 9 * np.exp(-1.7 * frame.f0 + 1.7**2 / 2))
    assert np.abs(study.predictions.p_ill - true).mean() < 0.03
    assert all(0.86 < share < 0.95 for share in study.results["certainty"]["coverage_per_class"].values())


@pytest.mark.parametrize("classes", [("normal", "ill"), ("normal", "mild", "severe")])
def test_the_operating_point_holds_on_new_cases(tmp_path, classes):
    study = secondread.run(
        table(600, signal=1, classes=classes), tmp_path, light_recipe(), sensitivity=0.95, quiet=True
    )
    new = table(6000, signal=1, seed=1, classes=classes)
    called = study.model.predict(new, quiet=True).predicted != "normal"
    assert 0.92 < called[new.label != "normal"].mean() < 0.98
    assert study.results["certainty"]["operating_point"]["sensitivity"]["value"] == pytest.approx(0.95, abs=0.03)


def test_a_few_ill_cases_still_give_an_operating_point_and_its_class_must_be_plain(tmp_path):
    frame = table(120, signal=3).query("label == 'normal' or index < 30")
    results = secondread.run(frame, tmp_path, light_recipe(), sensitivity=0.95, quiet=True).results
    assert results["metrics"]["specificity"]["value"] > 0.6
    assert any("promises a sensitivity of 0.92" in note for note in results["notes"])
    with pytest.raises(secondread.InputError, match="--classes"):
        secondread.run(table(classes=("responder", "progressor")), tmp_path, sensitivity=0.9, quiet=True)


def test_a_useless_clinical_column_does_not_dilute_the_rest(tmp_path):
    frame = table(60).assign(sex=np.random.default_rng(1).choice(["f", "m"], 60))
    plain, more = (light(frame, tmp_path / str(len(c)), clinical=c).predictions.refer.mean() for c in ([], ["sex"]))
    assert more < plain + 0.15


def test_clinical_columns_count_only_when_named(phantoms, tmp_path, capsys):
    sheet = pd.read_csv(phantoms).assign(image=lambda frame: [phantoms.parent / path for path in frame.image])
    sheet["label"] = np.where(sheet.patient.str[-1].astype(int) % 2, "ill", "normal")
    sheet["Age"] = (40 + 25 * (sheet.label == "ill") + np.arange(len(sheet)) % 9).astype(object)
    sheet["sex"] = np.resize(["F", "m", "female ", "Male", "NA"], len(sheet))
    sheet.loc[3, "Age"] = ""
    assert light(sheet, tmp_path / "a", features="acos").results["metrics"]["auc"]["value"] < 0.75
    study = light(sheet, tmp_path / "b", features="acos", clinical="age,sex", subgroups="sex,age")
    assert study.model.feature_names[-3:] == ["clinical_age", "clinical_sex=f", "clinical_sex=m"]
    assert study.results["metrics"]["auc"]["value"] > 0.9
    assert [len(groups) for groups in study.results["subgroups"].values()] == [3, 4]
    assert f"'NA' is read as an unknown sex, in {len(sheet) // 5} cases" in str(study.results)
    model = secondread.load_model(study.out / "model.secondread")
    assert model.predict(sheet[:1].assign(Age=70), quiet=True).p_ill[0] > model.predict(sheet[:1], quiet=True).p_ill[0]
    model.predict(sheet[:5])
    assert "'NA' is read as an unknown sex, in 1 case" in capsys.readouterr().err
    for wrong, cause in [
        (sheet.image[0], "are needed"),
        (sheet.drop(columns="sex"), "'sex'"),
        (sheet.assign(sex="other"), "none of 'f', 'm'"),
        (sheet.assign(Age="old"), "not a number"),
    ]:
        with pytest.raises(secondread.InputError, match=cause):
            model.predict(wrong, quiet=True)
    assert (
        len(model.predict(sheet[:3].assign(sex=["x", "f", ""], Age=["50", "060Y", ">89"]), skip_bad=True, quiet=True))
        == 1
    )
    for column, cause in [("label", "is the label column"), ("name", "no names or ids")]:
        with pytest.raises(secondread.InputError, match=cause):
            light(sheet.assign(name=sheet.patient), tmp_path / "c", clinical=column)


def test_harmonising_recovers_a_signal_and_leaves_a_new_site_alone(tmp_path):
    frame = table(120, columns=12).assign(hospital=np.repeat(list("ABC"), 40))
    frame.loc[0, "hospital"] = "Smith.dcm"
    frame.iloc[:, :12] += np.repeat([0, 8, -8], 40)[:, None] + np.random.default_rng(1).normal(0, 3, (3, 12)).repeat(
        40, 0
    )
    plain, study = light(frame, tmp_path / "a"), light(frame, tmp_path / "b", harmonise=True)
    assert study.results["metrics"]["auc"]["value"] > max(0.85, plain.results["metrics"]["auc"]["value"])
    model = secondread.load_model(study.out / "model.secondread")
    assert b"Smith" not in (study.out / "model.secondread").read_bytes()
    known = model.predict(frame[40:80].assign(hospital=" b"), quiet=True)
    assert np.mean(known.predicted == known.label) > 0.75 and np.mean(known.reason == UNFAMILIAR) < 0.2
    new = model.predict(frame[40:80].assign(hospital="elsewhere"), quiet=True)
    pd.testing.assert_frame_equal(new, model.predict(frame[40:80].drop(columns="hospital"), quiet=True))
    assert (new.reason == UNFAMILIAR).all()
    for sites, cause in [(frame.label, "determines a class"), ("A", "two sites")]:
        with pytest.raises(secondread.InputError, match=cause):
            light(frame.assign(hospital=sites), tmp_path / "c", harmonise=True)


def test_real_chest_films(data, pretrained, tmp_path):
    study = secondread.run(data / "cxr-ozturk/index.csv", tmp_path, quiet=True)
    results, certainty = study.results, study.results["certainty"]
    assert results["metrics"]["accuracy"]["value"] >= 0.87
    assert {"border", "site"} <= {finding["kind"] for finding in results["findings"]}
    assert 0.87 <= certainty["coverage"] <= 0.95 and certainty["referred"] <= 0.3
    slices = sorted(data.glob("covid-ct/Images/*/*"))[::40]
    assert study.model.predict(slices, quiet=True).refer.all()
