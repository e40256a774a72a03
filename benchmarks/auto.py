"""The figures of docs/auto.md and docs/referral.md.

python benchmarks/auto.py tables        # auto against a 200-tree random forest on the same folds
python benchmarks/auto.py alternatives  # what auto leaves out
python benchmarks/auto.py films         # cxr-ozturk, and its model on other films and on what is no film
python benchmarks/auto.py ct            # covid-ct, scored on its published test part
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import skimage.data
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from timing import DATA

import secondread
from secondread.evaluation.metrics import plain_scores
from secondread.study.fitting import fit_folds
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.planning import planned
from secondread.terminal import Terminal

TABLES = sorted(DATA.glob("radmlbench/datasets/*.gz"))
FILMS = DATA / "cxr-ozturk/index.csv"
CLASSES = ["No_findings", "Pneumonia", "Covid-19"]
PHOTOGRAPHS = "astronaut camera chelsea coffee rocket coins moon page text brick grass gravel clock".split()  # noqa: SIM905


def tables(out):
    rows = []
    for path in TABLES:
        started = time.perf_counter()
        study = secondread.run(path, out / path.stem, repeats=3, quiet=True)
        seconds, scored, table = time.perf_counter() - started, study.predictions, pd.read_csv(path)
        X, y = table.drop(columns=["ID", "Target"]).to_numpy(), table.Target.to_numpy(int)
        scored = scored.assign(row=np.tile(np.arange(len(y)), 3), auto=scored.iloc[:, -1], forest=0.0)
        for _, fold in scored.groupby(["repeat", "fold"]):
            train = np.setdiff1d(np.arange(len(y)), fold.row)
            forest = RandomForestClassifier(200, random_state=0, n_jobs=-1).fit(X[train], y[train])
            scored.loc[fold.index, "forest"] = forest.predict_proba(X[fold.row])[:, 1]
        row = {"table": path.stem, "seconds a repeat": seconds / 3}
        for kind, keys in (("pooled", ["repeat"]), ("by fold", ["repeat", "fold"])):
            for name in ("auto", "forest"):
                aucs = [roc_auc_score(y[part.row], part[name]) for _, part in scored.groupby(keys)]
                row[f"{name} {kind}"] = np.mean(aucs)
        rows.append(row | {key: study.results["certainty"][key] for key in ("coverage", "referred")})
        print(path.stem, [finding["text"] for finding in study.results["findings"]], flush=True)
    summary = pd.DataFrame(rows).set_index("table")
    print(pd.concat([summary, summary.mean().to_frame("mean").T]).round(3).to_string())


def mean_aucs(cohort, **sections):
    """By fold: of the recipe, and of a logistic regression stacked on its voters' inner probabilities."""
    cases, recipe = open_cohort(cohort, "auto", None, certainty={"unfamiliar": 0})
    data = take_in(cases, None, recipe, 2, Terminal(quiet=True))
    recipe = planned(recipe, data)[0]
    if sections.pop("tuned", False):
        grids = {"ridge": {"penalty": [0.03, 0.1, 1, 10]}, "forest": {"leaf_size": [1, 3, 8]}}
        voters = {
            name: space | grids["ridge" if "ridge" in name else "forest"]
            for name, space in recipe.decision.voters.items()
        }
        sections["decision"] = {"voters": voters}
    recipe, aucs = secondread.load_recipe(recipe, **sections), []
    for fit in fit_folds(data, cut_folds(data, recipe), recipe, 2, lambda share: None, saving=False):
        inner, outer = (
            np.hstack([one.probabilities for one in cast[0].values()]) for cast in (fit.inner.ballots, fit.ballots)
        )
        stacked = LogisticRegression(class_weight="balanced").fit(inner, fit.inner.labels).predict_proba(outer)
        labels = data.labels[fit.split.test]
        aucs.append([plain_scores(labels, p.argmax(axis=1), p)["auc"] for p in (fit.judged().probabilities, stacked)])
    return np.mean(aucs, axis=0)


def alternatives(out):
    ct = pd.read_csv(DATA / "covid-ct/index.csv").query("split != 'test'")
    ct["path"] = [DATA / "covid-ct" / path for path in ct.path]
    cohen = pd.read_csv(DATA / "cxr-cohen/index.csv").query("label in ['COVID-19', 'Other pneumonia']")
    cohen["path"] = [DATA / "cxr-cohen" / path for path in cohen.path]
    images = {"cxr-ozturk": FILMS, "cxr-cohen": cohen, "covid-ct, train and val": ct.drop(columns="split")}
    images["covid-ct, train to val"] = ct.replace({"split": {"val": "test"}})
    for title, cohorts in ({"radmlbench": TABLES} | {name: [one] for name, one in images.items()}).items():
        plain, stacked = np.mean([mean_aucs(one) for one in cohorts], axis=0)
        tuned = np.mean([mean_aucs(one, tuned=True)[0] for one in cohorts])
        swarm = np.mean([mean_aucs(one, selection={"optimizer": "grey_wolf"})[0] for one in cohorts])
        print(f"{title}: auto {plain:.3f}, stacked {stacked:.3f}, tuned {tuned:.3f}, grey wolf {swarm:.3f}", flush=True)


def strangers(out):
    """COVID films of patients who are not in cxr-ozturk, and pictures that are no chest film."""
    cohen = pd.read_csv(DATA / "cxr-cohen/index.csv")
    cohen = cohen[
        ~cohen.patient_in_ozturk & (cohen.label == "COVID-19") & ~cohen.patient_id.isin(["cohen-178", "cohen-201"])
    ]
    ct = pd.read_csv(DATA / "covid-ct/index.csv").query("split != 'test'")
    odd = {name: getattr(skimage.data, name)() for name in PHOTOGRAPHS}
    odd |= {f"blank{level}": np.full((512, 512), level, np.uint8) for level in (0, 128, 255)}
    (out / "odd").mkdir()
    for name, pixels in odd.items():
        cv2.imwrite(str(out / "odd" / f"{name}.png"), pixels)
    return (
        [DATA / "cxr-cohen" / path for path in cohen.path],
        [DATA / "covid-ct" / path for path in ct.path],
        out / "odd",
    )


def films(out):
    other, ct, odd = strangers(out)
    runs = {f"auto, seed {seed}": {"seed": seed} for seed in range(3)}
    runs |= {
        "auto on texture": {"features": "acos"},
        "auto, quick": {"budget": "quick"},
        "acos": {"recipe": "acos", "leaky": True},
    }
    for title, options in runs.items():
        study = secondread.run(FILMS, out / "study", classes=CLASSES, overwrite=True, quiet=True, **options)
        results, new = study.results, study.model.predict(other, quiet=True)
        figures = {name: results["metrics"][name]["value"] for name in ("accuracy", "auc")}
        figures |= {
            name: results["certainty"][name]
            for name in ("coverage", "referred", "accuracy_unreferred", "calibration_error")
        }
        figures |= {"other: wrong": np.mean(new.predicted != "Covid-19"), "other: referred": new.refer.mean()}
        figures["other: wrong unreferred"] = np.mean((new.predicted != "Covid-19") & ~new.refer)
        figures |= {
            f"{name} referred": study.model.predict(inputs, quiet=True).refer.mean()
            for name, inputs in (("CT", ct), ("odd", odd))
        }
        print(
            title, {name: round(float(value), 3) for name, value in figures.items()}, results["leaky"] or "", flush=True
        )


def ct(out):
    results = secondread.run(DATA / "covid-ct/index.csv", out, quiet=True).results
    print({name: results["metrics"][name] for name in ("auc", "accuracy")}, results["certainty"], results["findings"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {job.__name__: job for job in (tables, alternatives, films, ct)}[sys.argv[1]](Path(folder))
