"""The three papers' recipes on public data, beside the figures that the papers print."""

from pathlib import Path

import numpy as np
import pandas as pd
from timing import DATA, FILM_CLASSES, FILMS, TABLES, head, interval, main, row

import secondread
from secondread.models.classifiers import CLASSIFIERS


def acos(out):
    results = secondread.run(FILMS, out, "acos", classes=FILM_CLASSES, leaky=True, quiet=True).results
    first, second = (phase["vote"]["metrics"] for phase in results["phases"])
    head("Task", "Published accuracy", "Ours", "Balanced accuracy", "ROC AUC")
    for task, published, ours in [
        ("Normal against abnormal", "0.981", first),
        ("Pneumonia against COVID-19", "0.913", second),
        ("All three classes", "0.934; by its tables, 0.922 to 0.930", results["metrics"]),
    ]:
        row(task, published, *(interval(ours[name]) for name in ("accuracy", "balanced_accuracy", "auc")))
    row("All three, in the leaky order: inflated", "", f"{results['leaky']['metrics']['accuracy']:.3f}", "", "")


def augmentation(out):
    choices = {"classifiers": "all", "copies": "0,1", "metric": "accuracy", "classes": FILM_CLASSES}
    scores = secondread.compare(FILMS, out, "acos", quiet=True, **choices).scores.query("task == 'all classes'")
    head("Accuracy", *(CLASSIFIERS[name].title if name != "vote" else "Vote" for name in scores.classifier.unique()))
    for title, part in scores.groupby("augmentation", sort=False):
        row(title.capitalize(), *part.accuracy.map("{:.3f}".format))


def anosmia(out):
    folder = DATA / "sts-sarcoma-mri"
    sheet = pd.read_csv(folder / "clinical.csv").set_index("Patient ID")[["Grade", "LungMets"]]
    for role in ("image", "mask"):
        sheet[role] = [folder / f"nifti/{patient}/MR_T1_{role}.nii.gz" for patient in sheet.index]
    sheet = sheet[sheet.image.map(Path.exists)]
    head("Cohort", "Accuracy", "The paper's weighted accuracy", "ROC AUC")
    row("Published: 71 private subjects, 5 folds", "0.906", "0.941", "")
    for title, label in [("Ours: 49 sarcomas, lung metastases", "LungMets"), ("Ours: 46 sarcomas, grade", "Grade")]:
        study = secondread.run(sheet.dropna(subset=label), out / label, "anosmia", label=label, quiet=True)
        row(title, *(interval(study.results["metrics"][name]) for name in ("accuracy", "weighted_accuracy", "auc")))


def _with_and_without(cohort, out, **options):
    options |= {"selectors": "aquila", "metric": "accuracy", "quiet": True}
    accuracy = secondread.compare(cohort, out, "aquila", **options).ranks.set_index("entry").accuracy
    return accuracy[["aquila", "all_features"]].to_numpy()


def aquila_ct(out):
    scores = [_with_and_without(DATA / "covid-ct/index.csv", out / str(seed), seed=seed) for seed in range(3)]
    head("`covid-ct`, its test split", "With Aquila", "All 128 features", "Published")
    row("Mean of seeds 0, 1 and 2", *map("{:.3f}".format, np.mean(scores, axis=0)), "0.783")
    row("Each seed", *(", ".join(map("{:.3f}".format, column)) for column in np.transpose(scores)), "")


def aquila_films(out):
    scores = map("{:.3f}".format, _with_and_without(FILMS, out, classes=FILM_CLASSES))
    head("`cxr-ozturk`", "With Aquila", "All 128 features", "Published")
    row("Three classes, 5 folds by patient", *scores, "0.870 by Ozturk et al., not by patient")


def selectors(out):
    options = {"selectors": "all", "agents": 15, "iterations": 20, "repeats": 3, "quiet": True}
    both = [secondread.compare(TABLES, out / name, "acos", classifiers=name, **options) for name in ("knn", "logistic")]
    knn, logistic = (one.ranks.set_index("entry") for one in both)
    head("Selector", "k-NN: AUC", "Rank", "Logistic: AUC", "Rank", "Features kept", "Stability")
    for name, own in knn.sort_values("auc", ascending=False).iterrows():
        scores = (text for one in (own, logistic.loc[name]) for text in (f"{one.auc:.3f}", f"{one.mean_rank:.1f}"))
        stability = "" if np.isnan(own.stability) else f"{own.stability:z.2f}"
        row(f"`{name}`", *scores, f"{own.features_kept:.0f}", stability)
    first, second = (one.results["ranking"] for one in both)
    print(f"\nFriedman's p is {first['p']:.2f} with k-NN and {second['p']:.2f} with logistic regression. ", end="")
    print(f"The critical difference between mean ranks is {first['critical_difference']:.1f}.")


if __name__ == "__main__":
    main(acos, augmentation, anosmia, aquila_ct, aquila_films, selectors)
