"""The results of the recipe `auto`."""

import cv2
import numpy as np
import pandas as pd
import skimage.data
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from timing import DATA, FILM_CLASSES, FILMS, TABLES, head, interval, main, row

import secondread
from secondread.evaluation.metrics import plain_scores
from secondread.study.fitting import fit_folds
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.planning import planned
from secondread.terminal import Terminal

PHOTOGRAPHS = "astronaut camera chelsea coffee rocket coins moon page text brick grass gravel clock".split()  # noqa: SIM905


def tables(out):
    rows = []
    for path in TABLES:
        study = secondread.run(path, out / path.stem, repeats=3, quiet=True)
        scored, table = study.predictions, pd.read_csv(path)
        X, y = table.drop(columns=["ID", "Target"]).to_numpy(), table.Target.to_numpy(int)
        scored = scored.assign(row=np.tile(np.arange(len(y)), 3), auto=scored.iloc[:, -1], forest=0.0)
        for _, fold in scored.groupby(["repeat", "fold"]):
            train = np.setdiff1d(np.arange(len(y)), fold.row)
            forest = RandomForestClassifier(200, random_state=0, n_jobs=-1).fit(X[train], y[train])
            scored.loc[fold.index, "forest"] = forest.predict_proba(X[fold.row])[:, 1]
        own = {}
        for kind, keys in (("pooled", ["repeat"]), ("by fold", ["repeat", "fold"])):
            for name in ("auto", "forest"):
                aucs = [roc_auc_score(y[part.row], part[name]) for _, part in scored.groupby(keys)]
                own[name, kind] = np.mean(aucs)
        rows.append(own | {"referred": study.results["certainty"]["referred"]})
    head("`radmlbench`, mean AUC of twelve tables", "`auto`", "A 200-tree random forest", "Tables that the forest wins")
    for kind, title in (("pooled", "Pooled"), ("by fold", "By fold")):
        ours, theirs = (np.array([own[name, kind] for own in rows]) for name in ("auto", "forest"))
        row(title, f"{ours.mean():.3f}", f"{theirs.mean():.3f}", np.sum(theirs > ours))
    print(f"\nOn these weak tables {np.mean([own['referred'] for own in rows]):.0%} of the cases are referred.")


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
    images = {"`cxr-ozturk`": FILMS, "`cxr-cohen`, COVID-19 against other pneumonia": cohen}
    images["`covid-ct`, its training and validation parts"] = ct.drop(columns="split")
    images["`covid-ct`, from training to validation"] = ct.replace({"split": {"val": "test"}})
    head("Cohort", "`auto`", "Stacked", "Tuned", "Grey wolf selection")
    for title, cohorts in ({"`radmlbench`": TABLES} | {name: [one] for name, one in images.items()}).items():
        plain, stacked = np.mean([mean_aucs(one) for one in cohorts], axis=0)
        tuned = np.mean([mean_aucs(one, tuned=True)[0] for one in cohorts])
        swarm = np.mean([mean_aucs(one, selection={"optimizer": "grey_wolf"})[0] for one in cohorts])
        row(title, *map("{:.3f}".format, (plain, stacked, tuned, swarm)))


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
    runs = {f"`auto`, seed {seed}": {"seed": seed} for seed in range(3)}
    runs |= {"`auto`, `quick`": {"budget": "quick"}, "`auto` without `deep`": {"features": "acos"}}
    own = ["Sets that hold the class", "Referred", "Accuracy on the rest"]
    others = ["Other films: wrong", "Referred", "Wrong and not referred", "No film: referred"]
    head("`cxr-ozturk`", "Accuracy", "AUC", *own, *others)
    for title, options in (runs | {"`acos`": {"recipe": "acos"}}).items():
        study = secondread.run(FILMS, out / "study", classes=FILM_CLASSES, overwrite=True, quiet=True, **options)
        metrics, new = study.results["metrics"], study.model.predict(other, quiet=True)
        shares = [study.results["certainty"][name] for name in ("coverage", "referred", "accuracy_unreferred")]
        wrong = new.predicted != "Covid-19"
        shares += [wrong.mean(), new.refer.mean(), np.mean(wrong & ~new.refer)]
        refer = study.model.predict([*ct, odd], quiet=True).refer
        scores = interval(metrics["accuracy"]), f"{metrics['auc']['value']:.3f}"
        row(title, *scores, *map("{:.0%}".format, shares), f"{refer.sum()} of {len(refer)}")


def ct(out):
    auc = secondread.run(DATA / "covid-ct/index.csv", out, quiet=True).results["metrics"]["auc"]
    print(f"On the published test part of `covid-ct`, the AUC is {interval(auc)}.")


if __name__ == "__main__":
    main(tables, alternatives, films, ct)
