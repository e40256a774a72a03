"""The `anosmia` study in PyRadiomics, DIPY, scikit-learn and Optuna, at the budget of a resolved recipe.

    python peer_anosmia.py SHEET RECIPE.toml FEATURES.csv

It uses every core. No peer has the harmonic markers, so it takes ours from FEATURES.csv at no cost. It is
also spared the duplicate search, calibration, intervals and report.
"""

import json
import logging
import sys
import tomllib
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import SimpleITK
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from radiomics import firstorder, glcm, glrlm
from scipy import stats
from sklearn import ensemble, preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

GLCM = ["Contrast", "DifferenceAverage", "Idm", "JointEnergy", "Correlation", "MaximumProbability"]
SCALERS = {
    "standard": preprocessing.StandardScaler,
    "minmax": preprocessing.MinMaxScaler,
    "maxabs": preprocessing.MaxAbsScaler,
    "robust": preprocessing.RobustScaler,
} | {norm: lambda norm=norm: preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")}
MODELS = {
    "tree": DecisionTreeClassifier,
    "random_forest": ensemble.RandomForestClassifier,
    "extra_trees": ensemble.ExtraTreesClassifier,
    "svm": SVC,
    "knn": KNeighborsClassifier,
    "lightgbm": lambda leaf_size, **rest: LGBMClassifier(min_child_samples=leaf_size, n_jobs=1, verbose=-1, **rest),
    "gradient_boosting": ensemble.GradientBoostingClassifier,
    "xgboost": lambda **settings: XGBClassifier(n_jobs=1, tree_method="exact", **settings),
    "adaboost": ensemble.AdaBoostClassifier,
    "mlp": lambda units, schedule, **rest: MLPClassifier((units,), learning_rate=schedule, **rest),
    "hist_boosting": lambda leaf_size, **rest: ensemble.HistGradientBoostingClassifier(
        min_samples_leaf=leaf_size, **rest
    ),
    "logistic": LogisticRegression,
}
NAMES = {"depth": "max_depth", "trees": "n_estimators", "rate": "learning_rate", "neighbors": "n_neighbors"}


def texture(image, mask):
    def family(kind, names=(), **settings):
        extractor = kind(image, mask, binCount=32, **settings)
        for name in names:
            extractor.enableFeatureByName(name)
        return [float(value) for value in extractor.execute().values()]

    inside = SimpleITK.GetArrayFromImage(image)[SimpleITK.GetArrayFromImage(mask) > 0]
    values = family(firstorder.RadiomicsFirstOrder) + family(glrlm.RadiomicsGLRLM)
    values += [
        *np.percentile(inside, range(20, 90, 10)),
        *np.histogram(inside)[0].cumsum() / len(inside),
        *np.histogram(inside, 9)[0],
    ]
    for flat, distance in product((True, False), (1, 3, 5, 7)):
        pooled = family(glcm.RadiomicsGLCM, GLCM, distances=[distance], force2D=flat, weightingNorm="no_weighting")
        values += [*pooled, np.sqrt(pooled[3])]
    return values


def describe(folder, row):
    warnings.simplefilter("ignore")
    logging.disable()
    values = []
    for modality in ("flair", "dti"):
        image, labels = (SimpleITK.ReadImage(folder / row[f"{role}_{modality}"]) for role in ("image", "mask"))
        if modality == "dti":
            bvals, bvecs = (np.loadtxt(folder / row["image_dti"].replace("nii.gz", kind)) for kind in ("bval", "bvec"))
            sides = SimpleITK.GetArrayFromImage(labels)
            fit = TensorModel(gradient_table(bvals, bvecs=bvecs.T)).fit(
                SimpleITK.GetArrayFromImage(image)[:, sides > 0].T
            )
            values += [measure[sides[sides > 0] == side].mean() for measure in (fit.fa, fit.md) for side in (1, 2)]
            image = image[:, :, :, 0]
        (shape := SimpleITK.LabelShapeStatisticsImageFilter()).Execute(labels > 0)
        box = shape.GetBoundingBox(1)
        values += texture(*(SimpleITK.RegionOfInterest(one, box[3:], box[:3]) for one in (image, labels > 0)))
    return np.nan_to_num(values)


def suggest(trial, key, values, shape):
    if isinstance(values, list):
        return trial.suggest_categorical(key, values)
    if "lognormal" in values:
        return float(np.exp(stats.norm.ppf(trial.suggest_float(key, 0.001, 0.999), *values["lognormal"])))
    high = {"features": shape[1], "half_rows": shape[0] // 2}.get(values["high"], values["high"])
    if key == "subsample":
        return trial.suggest_float(key, values["low"], high)
    return trial.suggest_int(key, int(values["low"]), int(high), step=values["step"])


def out_of_fold(model, X, y, splits):
    """Trains on the rows with y of 0 or 1, and predicts all."""
    predicted = np.empty(len(y), int)
    for train, test in splits:
        predicted[test] = model.fit(X[train[y[train] >= 0]], y[train[y[train] >= 0]]).predict(X[test])
    return predicted


def recall(model, X, y, splits):
    right = out_of_fold(model, X, y, splits) == y
    return (right[y == 0].mean() + right[y == 1].mean()) / 2


def swarm(X, y, splits, settings, rng):
    def costs(x):
        return np.array(
            [1 - recall(KNeighborsClassifier(settings["neighbors"]), X[:, row > 0.5], y, splits) for row in x]
        )

    x = rng.random((settings["agents"], X.shape[1]))
    v, own, own_costs = 0 * x, x, costs(x)
    for w in np.linspace(0.9, 0.4, settings["iterations"]):
        pull = 2 * rng.random(x.shape) * (own - x) + 2 * rng.random(x.shape) * (own[own_costs.argmin()] - x)
        v = (w * v + pull).clip(-0.5, 0.5)
        x = (x + v).clip(0, 1)
        found = costs(x)
        own, own_costs = np.where((found < own_costs)[:, None], x, own), np.minimum(found, own_costs)
    return own[own_costs.argmin()] > 0.5


def member(X, labels, train, test, phase, name, recipe):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    np.random.seed(0)
    decision, y = recipe["decision"], np.sign(labels[train] - phase)
    splits = list(
        StratifiedKFold(recipe["validation"]["inner_folds"], shuffle=True, random_state=0).split(y, labels[train])
    )
    shape = min((y[rows] >= 0).sum() for rows, _ in splits), X.shape[1]

    def build(trial):
        scaled = SCALERS[trial.suggest_categorical("scaler", decision["scalers"])]().fit(X[train[y >= 0]]).transform(X)
        settings = {
            NAMES.get(key, key): suggest(trial, key, space, shape) for key, space in decision["voters"][name].items()
        }
        return MODELS[name](**settings), scaled

    def objective(trial):
        model, scaled = build(trial)
        return recall(model, scaled[train], y, splits)

    sampler = optuna.samplers.TPESampler(n_startup_trials=max(2, decision["trials"] // 3), seed=phase + len(train))
    (study := optuna.create_study(direction="maximize", sampler=sampler)).optimize(objective, decision["trials"])
    model, scaled = build(optuna.trial.FixedTrial(study.best_params))
    scaled = scaled[:, swarm(scaled[train], y, splits, recipe["selection"], np.random.default_rng(0))]
    inner = out_of_fold(model, scaled[train], y, splits)
    return inner, model.fit(scaled[train[y >= 0]], y[y >= 0]).predict(scaled)[test]


def vote(pairs, side):
    grades = np.array([first[side] * (1 + second[side]) for first, second in pairs])
    return (grades[..., None] == np.arange(3)).sum(axis=0).argmax(axis=1)


def main(sheet, recipe_file, features):
    recipe, rows = tomllib.loads(recipe_file.read_text()), pd.read_csv(sheet)
    labels, names = rows.label.map(recipe["cohort"]["classes"].index).to_numpy(), list(recipe["decision"]["voters"])
    X = np.array(Parallel(-1)(delayed(describe)(sheet.parent, row) for _, row in rows.iterrows()))
    X = np.hstack([X, pd.read_csv(features).filter(like="_sh_")])
    outer = StratifiedKFold(recipe["validation"]["folds"], shuffle=True, random_state=0)
    splits = [(np.arange(len(X)), np.arange(0)), *outer.split(X, labels)]
    jobs = product(splits, (0, 1), names)
    results = iter(Parallel(-1)(delayed(member)(X, labels, *split, phase, name, recipe) for split, phase, name in jobs))
    predicted = np.empty(len(X), int)
    for train, test in splits:
        pairs, chosen = list(product(*([next(results) for _ in names] for _ in (0, 1)))), []
        for _ in range(recipe["decision"]["pairs_kept"]):
            merits = [balanced_accuracy_score(labels[train], vote([*chosen, pair], 0)) for pair in pairs]
            chosen.append(pairs.pop(np.argmax(merits)))
        predicted[test] = vote(chosen, 1)
    print(json.dumps({"features": X.shape[1], "accuracy": np.mean(predicted == labels)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
