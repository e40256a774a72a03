"""The rules that keep an estimate honest."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from builders import dicom, light_recipe, picture, table
from sklearn.metrics import roc_auc_score

import secondread
from secondread.cohort.phantoms import chest
from secondread.evaluation.splits import Split
from secondread.study.fitting import Job, fit_phase
from secondread.study.intake import take_in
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
    leaky = secondread.run(sheet.drop(columns="patient"), tmp_path / "leaky", budget="quick", quiet=True)
    assert deviations_from_chance(leaky.predictions, sheet.patient) > 2.58
    assert any("no patient ids" in note for note in leaky.results["notes"])


def test_nothing_outside_the_training_part_changes_what_is_learned(phantoms):
    recipe = secondread.load_recipe("acos", "quick", decision={"choose_voters": True})
    data = take_in(phantoms, None, recipe, 2, Terminal(quiet=True))
    held_out = data.patients % 4 == 0
    job = Job(1, 1, 0, [[0], [1, 2]], Split(np.flatnonzero(~held_out), np.flatnonzero(held_out)))
    spoiled = replace(
        data,
        table=np.where(held_out[:, None], 1e9, data.table).astype(np.float32),
        labels=np.where(held_out, 0, data.labels),
    )
    (first, first_choices), (second, second_choices) = (fit_phase(d, job, recipe, 1, float) for d in (data, spoiled))
    assert first_choices == second_choices
    assert np.array_equal(
        *(phase.ballots(data.table[0], job.split.test).vote.probabilities for phase in (first, second))
    )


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
