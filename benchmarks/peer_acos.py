"""The `acos` study in plain scikit-image and scikit-learn, with the steps and budget of a resolved recipe.

    python peer_acos.py SHEET RECIPE.toml

It uses every core and float32. It is spared our duplicate search, calibration, intervals and report.
"""

import csv
import json
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage
from skimage import exposure, feature, io, transform
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def guided(image):
    def box(values):
        return ndimage.uniform_filter(values, 5, mode="nearest")

    mean = box(image)
    variance = box(image * image) - mean * mean
    gain = variance / (variance + 650.25)
    return box(gain) * image + box((1 - gain) * mean)


def augmented(image, rng):
    match rng.integers(4):
        case 0:
            return image + 0.8 * (image - ndimage.gaussian_filter(image, 1, mode="nearest", truncate=2))
        case 1:
            return ndimage.gaussian_filter(image, rng.uniform(0.1, 1.5), mode="nearest", truncate=2)
        case 2:
            return image + rng.integers(-20, 21)
    return exposure.rescale_intensity(image, tuple(np.percentile(image, [1, 99])), (0, 255))


def entropy(p):
    return -np.sum(p[p > 0] * np.log(p[p > 0]))


def first_order(grey):
    p, z = np.bincount(grey.ravel(), minlength=256) / grey.size, np.arange(256)
    variance, third, fourth = (p @ (z - p @ z) ** k for k in (2, 3, 4))
    shape = [third / variance**1.5, fourth / variance**2, 1 - 1 / (1 + variance / 255**2)]
    return [p @ z, variance, variance**0.5, *shape, p @ p, entropy(p) / np.log(2)]


def haralick(p):
    i, j = np.mgrid[1:9, 1:9]
    gap, x, y = abs(i - j), i - (p * i).sum(), j - (p * j).sum()
    terms = [i + j, (x + y) ** 2, (gap - (p * gap).sum()) ** 2, p, i * j, gap**2, 1 / (1 + gap), 1 / (1 + gap**2)]
    terms += [(x + y) ** 4, (x + y) ** 3, x**2, gap, 1 / (1 + gap / 8), 1 / (1 + gap**2 / 64)]
    correlation = (p * x * y).sum() / max(np.sqrt((p * x * x).sum() * (p * y * y).sum()), 1e-12)
    hx, hy, hxy = entropy(p.sum(0)), entropy(p.sum(1)), entropy(p)
    rest = [hxy, *(entropy(np.bincount(k.ravel(), p.ravel())) for k in (i + j, gap)), correlation, correlation, p.max()]
    rest += [(hxy - hx - hy) / max(hx, hy, 1e-12), np.sqrt(1 - np.exp(-2 * max(hx + hy - hxy, 0)))]
    return [(p * term).sum() for term in terms] + rest


def features(image):
    grey = np.rint(image).clip(0, 255).astype(np.uint8)
    matrices = feature.graycomatrix(grey // 32, [1], np.arange(4) * np.pi / 4, levels=8, normed=True)[:, :, 0]
    hog = feature.hog(grey.astype(np.float32), 9, (32, 32), (2, 2), "L2-Hys")
    return np.concatenate([first_order(grey), *map(haralick, matrices.transpose(2, 0, 1)), hog], dtype=np.float32)


def describe(path, number):
    image = io.imread(path).astype(np.float32)
    if image.shape != (512, 512):
        image = transform.resize(image, (512, 512), order=3, preserve_range=True)
    image = guided(image)
    return features(image), features(augmented(image, np.random.default_rng(number)))


def grey_wolf(X, y, splits, settings, rng):
    def cost(mask):
        kept, knn = X[:, mask], KNeighborsClassifier(settings["neighbors"])
        wrong = [knn.fit(kept[train], y[train]).predict(kept[test]) != y[test] for train, test in splits]
        return (1 - settings["size_weight"]) * np.concatenate(wrong).mean() + settings["size_weight"] * mask.mean()

    wolves, seen = rng.random((settings["agents"], X.shape[1])) < 0.5, []
    for t in range(1, settings["iterations"] + 2):
        seen = sorted(seen + [(cost(wolf), wolf) for wolf in wolves], key=lambda pair: pair[0])[:3]
        leaders, a = np.array([wolf for _, wolf in seen])[:, None], 2 * (1 - t / settings["iterations"])
        A, C = a * (2 * rng.random((3, *wolves.shape)) - 1), 2 * rng.random((3, *wolves.shape))
        mean = (leaders - A * abs(C * leaders - wolves)).mean(axis=0)
        wolves = 1 / (1 + np.exp(-10 * (mean - 0.5))) >= rng.random(wolves.shape)
    return seen[0][1]


def voters(grids, rows, width):
    def svm(kernel, name):
        space = grids[name] | {"gamma": [gamma / width for gamma in grids[name]["gamma"]]}
        return SVC(kernel=kernel, coef0=1, class_weight="balanced"), space

    passes = -(-grids["network"]["steps"][0] // -(-rows // 200))
    network = MLPClassifier(grids["network"]["units"], "tanh", learning_rate_init=0.1 / width**0.5, max_iter=passes)
    return [
        (SVC(kernel="linear", class_weight="balanced"), {"C": [C / width for C in grids["svm_linear"]["C"]]}),
        svm("rbf", "svm_rbf"),
        svm("poly", "svm_poly"),
        (DecisionTreeClassifier(class_weight="balanced"), {"min_samples_leaf": grids["tree"]["leaf_size"]}),
        (KNeighborsClassifier(), {"n_neighbors": grids["knn"]["neighbors"]}),
        (GaussianNB(priors=[0.5, 0.5]), {"var_smoothing": grids["naive_bayes"]["smoothing"]}),
        (network, {"alpha": grids["network"]["alpha"]}),
    ]


def phase(table, labels, patients, train, test, number, recipe):
    warnings.simplefilter("ignore")
    np.random.seed(0)
    train = train[labels[train] >= number]
    X, y = np.vstack([table[train, 0], table[train, 1]]), np.tile(labels[train] > number, 2)
    inner = StratifiedGroupKFold(recipe["validation"]["inner_folds"], shuffle=True, random_state=0)
    splits = [(np.r_[a, a + len(train)], b) for a, b in inner.split(train, y[: len(train)], patients[train])]
    scaler = StandardScaler().fit(X)
    X = scaler.transform(X)
    mask = grey_wolf(X, y, splits, recipe["selection"], np.random.default_rng(0))
    X = np.ascontiguousarray(X[:, mask])
    models = [
        GridSearchCV(model, grid, scoring="balanced_accuracy", cv=splits).fit(X, y)
        for model, grid in voters(recipe["decision"]["voters"], len(X), mask.sum())
    ]
    if not len(test):
        return np.zeros(0, bool)
    return np.mean([model.predict(scaler.transform(table[test, 0])[:, mask]) for model in models], axis=0) >= 0.5


def main(sheet, recipe_file):
    recipe, rows = tomllib.loads(recipe_file.read_text()), list(csv.DictReader(sheet.read_text().splitlines()))
    classes = recipe["cohort"]["classes"]
    labels = np.array([classes.index(row["label"]) for row in rows])
    patients = np.array([row["patient_id"] for row in rows])
    table = np.array(Parallel(-1)(delayed(describe)(sheet.parent / row["path"], n) for n, row in enumerate(rows)))
    outer = StratifiedGroupKFold(recipe["validation"]["folds"], shuffle=True, random_state=0)
    splits = [(np.arange(len(rows)), np.arange(0)), *outer.split(labels, labels, patients)]
    jobs = [(*split, number) for number in range(len(classes) - 1) for split in splits]
    votes = Parallel(-1)(delayed(phase)(table, labels, patients, *job, recipe) for job in jobs)
    predicted = np.zeros(len(rows), int)
    for (_, test, number), passed_on in zip(jobs, votes, strict=True):
        predicted[test] += (predicted[test] == number) & passed_on
    scores = {"accuracy": np.mean(predicted == labels), "balanced_accuracy": balanced_accuracy_score(labels, predicted)}
    print(json.dumps(scores))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
