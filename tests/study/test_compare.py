import numpy as np
import pandas as pd
import pytest
from builders import light_recipe, table
from sklearn.metrics import roc_auc_score

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms
from secondread.cohort.phantoms import CLASSES, PHANTOM_NOTE
from secondread.selection.optimizers import SWARMS

QUICK = {"jobs": 1, "quiet": True, "folds": 3}


def test_selectors_meet_the_baselines_on_the_same_folds(tmp_path):
    cohorts = [table(60, 40, 3, seed) for seed in range(3)]
    done = secondread.compare(
        cohorts, tmp_path, classifiers="knn", selectors="all", agents=4, iterations=2, repeats=2, **QUICK
    )
    assert set(done.ranks.entry) == {*SWARMS, "all_features", "random", "anova", "lasso"}
    assert set(done.ranks.entry[:2]) == {"anova", "lasso"}  # one column of 40 holds all the signal
    assert (done.predictions.groupby(["cohort", "case", "repeat"]).fold.nunique() == 1).all()
    assert done.folds.subsets_scored.max() == 12

    scores, predictions = (pd.read_csv(tmp_path / name) for name in ("scores.csv", "predictions.csv"))
    aucs = predictions.groupby(["cohort", "entry", "repeat"]).apply(
        lambda rows: roc_auc_score(rows.label == "ill", rows.p_ill)
    )
    assert scores.set_index(["cohort", "entry"]).auc.sort_index().tolist() == pytest.approx(
        aucs.groupby(["cohort", "entry"]).mean().tolist()
    )
    kept = done.ranks.set_index("entry")
    assert (kept.features_kept["all_features"], kept.features_kept["random"]) == (40, 20)
    assert kept.stability["anova"] > 0.3 > abs(kept.stability["random"])
    assert (done.results["ranking"]["block"], len(done.contrasts), len(done.paired)) == ("cohort", 78, 3 * 78)
    assert all(part in done.report.read_text("utf-8") for part in ("Critical-difference diagram", "Convergence"))


def test_an_entry_is_the_study_that_run_makes(tmp_path):
    frame = table(60, classes=("0", "1", "2"))
    done = secondread.compare(frame, tmp_path / "all", "acos", classifiers=["tree", "svm_rbf"], budget="quick", **QUICK)
    for name, voters in [("tree", ["tree"]), ("vote", ["tree", "svm_rbf"])]:
        quick = secondread.load_recipe("acos", "quick")
        recipe = secondread.load_recipe(quick, decision={"voters": {one: quick.decision.voters[one] for one in voters}})
        alone = secondread.run(frame, tmp_path / name, recipe, **QUICK).predictions
        entry = done.predictions[done.predictions.entry == name]
        pd.testing.assert_frame_equal(entry[alone.columns].reset_index(drop=True), alone)


def test_the_acos_experiment(phantoms, tmp_path):
    options = {"classifiers": "all", "copies": "0,1", "budget": "quick", "classes": CLASSES, "metric": "accuracy"}
    done = secondread.compare(phantoms, tmp_path, "acos", **options, **QUICK | {"jobs": 2})
    assert (len(done.ranks), done.scores.task.nunique(), len(done.paired)) == (16, 3, 3 * (2 * 28 + 8))
    assert PHANTOM_NOTE in done.report.read_text("utf-8")


def test_families_and_modalities_alone_and_together(tmp_path):
    bulbs = write_bulb_phantoms(tmp_path / "bulbs", {"Normal": 5, "Severe": 5})
    recipe = secondread.load_recipe("anosmia", "quick", decision={"voters": ["knn"]}, selection={"optimizer": "none"})
    done = secondread.compare(bulbs, tmp_path / "out", recipe, modalities="all", families="all", **QUICK)
    kept = done.ranks.set_index("entry").features_kept
    assert kept[["flair, glcm", "flair, together", "dti, diffusion", "together, sh"]].tolist() == [56, 201, 4, 170]
    assert (kept["together, together"], "flair, diffusion" in kept) == (406, False)
    chosen = secondread.load_recipe(recipe, selection={"families": ["GLRLM"], "modalities": ["dti"]})
    secondread.run(bulbs, tmp_path / "study", chosen, **QUICK)
    model = secondread.load_model(tmp_path / "study/model.secondread")
    assert (len(model.feature_names), len(model.predict(bulbs, quiet=True))) == (16, 10)


@pytest.mark.parametrize(
    ("options", "block"),
    [({"repeats": 3}, "repeat"), ({}, "repeat"), ({"exclude": "split", "folds": "loso"}, "repeat")],
)
def test_whole_recipes_whose_names_stay_text(tmp_path, options, block):
    recipes = [light_recipe(name="=<b>"), light_recipe(name="other", decision={"voters": ["tree"]})]
    frame = table(24).assign(split=np.repeat(["train", "test"], 12))
    done = secondread.compare(frame, tmp_path, recipes, **QUICK | options)
    assert (done.results["ranking"]["block"], done.results["ranking"]["blocks"]) == (block, options.get("repeats", 1))
    assert "=<b>" not in done.report.read_text("utf-8")
    assert "'=<b>" in pd.read_csv(tmp_path / "ranks.csv").entry.tolist()


def test_families_are_those_that_all_cohorts_have_and_leave_nothing_out(tmp_path):
    names = {"f0": "T1_GLCMcontrast", "f1": "original_firstorder_Mean", "f2": "hog_1"}
    cohorts = [table().rename(columns=names), table(seed=1).rename(columns=names).drop(columns="hog_1")]
    for order in (1, -1):
        done = secondread.compare(cohorts[::order], tmp_path / str(order), light_recipe(), families="all", **QUICK)
        kept = done.ranks.set_index("entry").features_kept.to_dict()
        assert kept == {"glcm": 1, "firstorder": 1, "other": 5, "together": 7}
    with pytest.raises(secondread.InputError, match="one cohort"):
        secondread.compare([table(), table()], tmp_path / "twice", **QUICK)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"selectors": "wale"}, "'whale'"),
        ({"classifiers": "knn"}, "only one entry"),
        ({"classifiers": "knn,forest"}, "--classifiers has no 'forest'"),
        ({"families": "all"}, "show no families"),
        ({"families": "f1,glcm"}, "family 'glcm'"),
        ({"copies": "0,1"}, "no images"),
        ({"metric": "f2"}, "--metric"),
    ],
)
def test_bad_choices(tmp_path, options, cause):
    with pytest.raises(secondread.InputError, match=cause):
        secondread.compare(table(), tmp_path, **options, **QUICK)
    assert not list(tmp_path.iterdir())


def test_another_comparison_is_not_overwritten(tmp_path):
    for _ in range(2):
        secondread.compare(table(), tmp_path, light_recipe(), families="f0,f1", **QUICK)
    with pytest.raises(secondread.InputError, match="--overwrite"):
        secondread.compare(table(), tmp_path, light_recipe(), families="f0,f2", **QUICK)
