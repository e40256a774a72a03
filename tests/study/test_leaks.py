"""The rules that keep an estimate honest."""

from dataclasses import asdict, replace

import cv2
import numpy as np
import pandas as pd
import pytest
from builders import dicom, light_recipe, picture, table
from sklearn.metrics import roc_auc_score

import secondread
from secondread.cohort.phantoms import chest
from secondread.evaluation.splits import Split, inner_folds
from secondread.study.fitting import fit_folds
from secondread.study.folds import Folds, cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.panel import Numbers, Task, fit_panel
from secondread.study.planning import planned
from secondread.study.results import Pooled
from secondread.terminal import Terminal


def deviations_from_chance(predictions, patients):
    """Accuracy, against its spread when labels are permuted among patients; refitting widens that by sqrt 2."""
    rng = np.random.default_rng(0)
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    labels, predicted = predictions.label.to_numpy(), predictions.predicted.to_numpy()
    null = [np.mean(rng.permutation(labels[first])[patient] == predicted) for _ in range(2000)]
    return (np.mean(labels == predicted) - np.mean(null)) / (np.sqrt(2) * np.std(null))


def test_random_labels_score_at_chance_with_everything_on(tmp_path):
    labels = np.random.default_rng(0).permutation(np.repeat(["normal", "mild", "severe"], 20))
    sheet = pd.DataFrame(
        {"image": picture(tmp_path / f"{p}_{film}.png", chest(p, "Normal", film)), "label": label, "patient": f"p{p}"}
        for p, label in enumerate(labels)
        for film in range(3)
    )
    recipe = secondread.load_recipe("acos", decision={"choose_voters": True})
    assert recipe.augmentation.copies and recipe.selection.iterations > 10
    honest = secondread.run(sheet, tmp_path / "honest", recipe, quiet=True).predictions
    assert abs(deviations_from_chance(honest, sheet.patient)) < 2.58
    # The control: with the ids withheld, this cohort does leak, and the same measure sees it.
    leaky = secondread.run(sheet.drop(columns="patient"), tmp_path / "leaky", "acos", budget="quick", quiet=True)
    assert deviations_from_chance(leaky.predictions, sheet.patient) > 2.58
    assert any("no patient ids" in note for note in leaky.results["notes"])


@pytest.mark.parametrize(
    ("name", "selector"), [("acos", None), ("anosmia", None), ("acos", "anova"), ("acos", "lasso"), ("auto", None)]
)
def test_nothing_outside_the_training_part_changes_what_is_learned(name, selector):
    recipe = secondread.load_recipe(
        name,
        "quick",
        decision={"voters": None if name == "auto" else ["svm_rbf", "tree"]},
        selection={"optimizer": selector},
        cohort={"harmonise": True},
        certainty={"sensitivity": 0.9},
    )
    frame = table(60, classes=("0", "1", "2")).assign(site=np.arange(60) // 30)
    data = take_in(open_cohort(frame, recipe, None)[0], None, recipe, 1, Terminal(True))
    recipe = planned(recipe, data)[0]
    data = replace(data, table=np.vstack([data.table, data.table + 0.1]))  # with an augmented copy of each
    held_out = data.patients % 4 == 0
    folds = Folds([[Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))]], True, [])
    spoiled = replace(
        data, table=np.where(held_out[:, None], 1e9, data.table), labels=np.where(held_out, 0, data.labels)
    )
    (first,), (second,) = (fit_folds(one, folds, recipe, 1, abs) for one in (data, spoiled))
    choices = [[made.choices for phase in fit.panels_made for made in phase] for fit in (first, second)]
    assert (choices[0], first.rule) == (choices[1], second.rule)
    ballots = [
        [panel.ballots(data.table[0], np.arange(60)) for phase in fit.panels for panel in phase]
        for fit in (first, second)
    ]
    np.testing.assert_equal(*ballots)
    np.testing.assert_equal(
        *([asdict(p) for p in (fit.limits(), fit.harmoniser, *fit.neighbourhoods.values())] for fit in (first, second))
    )


def test_inner_folds_never_score_a_copy_or_train_on_the_copy_of_what_they_score():
    """Each copy equals its original, so either slip would let one neighbour be always right."""
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    numbers = Numbers(np.tile(rng.standard_normal((200, 30)), (2, 1, 1)), labels)
    recipe = light_recipe(selection={"iterations": 1, "neighbors": 1}, decision={"voters": {"knn": {"neighbors": 1}}})
    inner = inner_folds(labels, np.arange(200), 3, rng)
    fitted = fit_panel(numbers, Task([[0], [1]], ["knn"], np.arange(200), inner, [0]), recipe)
    assert np.mean(fitted.inner_ballots["knn"].predicted == labels[np.concatenate([test for _, test in inner])]) < 0.7
    assert fitted.made.choices["selection_costs"][-1] > 0.3


def films_with_copies(folder):
    rows = []
    for p in range(20):
        film, label = chest(p, "Normal"), ["normal", "ill"][p % 2]
        rows.append((picture(folder / f"{p}.png", film), label, f"p{p}"))
        if p < 6:
            copy = [cv2.add(film, 30), film, film[20:-30, 30:-10]][p % 3]
            rows.append((picture(folder / f"copy{p}.jpg", copy, quality=75), label, f"other{p}"))
    return pd.DataFrame(rows, columns=["image", "label", "patient"])


def test_copies_share_a_fold_whatever_their_ids(tmp_path):
    predictions = secondread.run(
        films_with_copies(tmp_path), tmp_path / "out", light_recipe(), repeats=3, quiet=True
    ).predictions
    folds = predictions.pivot(index="patient", columns="repeat", values="fold")
    assert all(folds.loc[f"p{p}"].equals(folds.loc[f"other{p}"]) for p in range(6))
    assert not folds[1].equals(folds[2])


def test_a_copy_across_a_given_split_leaves_training(tmp_path):
    sheet = films_with_copies(tmp_path)
    sheet["split"] = np.where(sheet.patient.isin(["other0", "other1", "p18", "p19"]), "test", "train")
    results = secondread.run(sheet, tmp_path / "out", light_recipe(), quiet=True).results
    assert (results["scored_cases"], results["phases"][0]["model"]["training_cases"]) == (4, 20)
    assert any("Left out of training" in note and "0.png" in note for note in results["notes"])


def test_a_patient_on_both_sides_is_refused(tmp_path):
    frame = table().assign(split=["train"] * 30 + ["test"] * 10)
    frame.loc[35, "patient"] = "P3"
    with pytest.raises(secondread.InputError, match=r"both sides.*'p3'"):
        secondread.run(frame, tmp_path, quiet=True)
    with pytest.raises(secondread.InputError, match="both sides"):
        secondread.run(table(), tmp_path, test=table(seed=1), quiet=True)
    first, second = (table(seed=seed).rename(columns={"patient": "ID"}) for seed in (0, 1))
    with pytest.raises(secondread.InputError, match="both sides"):
        secondread.run(first, tmp_path, test=second, quiet=True)


@pytest.mark.parametrize(("name", "patients"), [(lambda p: f"MRN{p}", 10), (lambda p: "ANONYMOUS", 20)])
def test_patients_come_from_dicom_and_stay_out_of_the_model(tmp_path, name, patients):
    for i in range(20):
        path = tmp_path / "films" / ["normal", "ill"][i // 2 % 2] / f"{i}"
        dicom(path, chest(i, "Normal"), PatientID=name(i // 2), PatientName="Phantom^Name")
    study = secondread.run(tmp_path / "films", tmp_path / "out", light_recipe(), quiet=True)
    assert study.results["cohort"]["patients"] == patients
    assert (study.predictions.groupby("patient").fold.nunique() == 1).all()
    assert not any(
        text in (study.out / "model.secondread").read_bytes() for text in (name(1).encode(), b"Phantom^Name")
    )


def test_leaving_one_out_does_not_turn_a_weak_signal_upside_down(tmp_path):
    """One column with a true AUC of 0.65, and a classifier so stiff that the class balance would decide."""
    recipe = light_recipe(decision={"voters": {"naive_bayes": {"smoothing": 100}}, "balance": False})
    aucs = []
    for seed in range(5):
        frame = table(patients=50, columns=1, signal=0.545, seed=seed)
        scored = secondread.run(frame, tmp_path / str(seed), recipe, folds="loso", quiet=True).predictions
        aucs.append(roc_auc_score(scored.label == "ill", scored.p_ill))
    assert 0.45 < np.mean(aucs) < 0.75


def test_patients_with_many_images_do_not_tilt_chance():
    aucs = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        patients = np.repeat(np.arange(16), rng.choice([1, 1, 2, 12], 16))
        frame = table(len(patients), signal=0, seed=seed).assign(patient=patients, label=patients % 2)
        data = take_in(open_cohort(frame, None, None)[0], None, recipe := light_recipe(), 1, Terminal(True))
        folds = cut_folds(data, recipe)
        chances = Pooled(data, folds, fit_folds(data, folds, recipe, 1, abs)).verdict.probabilities
        aucs.append(roc_auc_score(data.labels, chances[:, 1]))
    assert abs(np.mean(aucs) - 0.5) < 3 * np.std(aucs) / 30**0.5
