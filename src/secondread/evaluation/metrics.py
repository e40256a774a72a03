"""Scores of predictions, as fractions."""

import numpy as np

SIGNED = ("mcc", "kappa")  # these run from -1; the others from 0
PLAIN = ("accuracy", "balanced_accuracy", "mcc", "auc")


def confusion_metrics(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Of a confusion matrix with true classes in rows, or a stack of them.

    With two classes, the second is positive. A ratio with nothing beneath it is 0, and balanced accuracy
    is over the classes that occur.
    """
    classes = matrix.shape[-1]
    right, true, called = np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(axis=-1), matrix.sum(axis=-2)
    total, recalls = true.sum(axis=-1), _ratio(right, true)
    spread = np.sqrt((total**2 - (true**2).sum(axis=-1)) * (total**2 - (called**2).sum(axis=-1)))
    metrics = {
        "accuracy": right.sum(axis=-1) / total,
        "balanced_accuracy": recalls.sum(axis=-1) / (true > 0).sum(axis=-1),
        "mcc": _ratio(right.sum(axis=-1) * total - (true * called).sum(axis=-1), spread),
    }
    if classes == 2:
        metrics["specificity"], metrics["recall"] = recalls[..., 0], recalls[..., 1]
        metrics["precision"] = _ratio(right, called)[..., 1]
        metrics["f1"] = _ratio(2 * right, true + called)[..., 1]
    else:
        penalty = np.subtract.outer(np.arange(classes), np.arange(classes)) ** 2
        by_chance = np.einsum("...i,ij,...j->...", true, penalty, called) / total
        metrics["kappa"] = _ratio(by_chance - (penalty * matrix).sum(axis=(-2, -1)), by_chance)
    specificities = _ratio(total[..., None] - true - called + right, total[..., None] - true)
    for label in range(classes):
        metrics |= {f"recall_{label}": recalls[..., label], f"specificity_{label}": specificities[..., label]}
    return metrics


def weighted_metrics(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """The anosmia paper's: each class against the rest, averaged by class size.

    Its "accuracy" counts true negatives for every class, so it exceeds the share of cases graded rightly,
    which is its recall. A class that is never predicted has precision 1.
    """
    tp, true, called = np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(axis=-1), matrix.sum(axis=-2)
    total = true.sum(axis=-1, keepdims=True)
    tn = total - true - called + tp
    each = {
        "accuracy": (tp + tn) / total,
        "precision": _ratio(tp, called) + (called == 0),
        "recall": _ratio(tp, true),
        "specificity": _ratio(tn, total - true),
        "f1": _ratio(2 * tp, true + called),
        "iou": _ratio(tp, true + called - tp),
    }
    each["bac"] = (each["recall"] + each["specificity"]) / 2
    return {f"weighted_{name}": (values * true / total).sum(axis=-1) for name, values in each.items()}


def placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each case, the share of the other class that it is rightly ordered against, ties counting half.

    The mean over either class is the ROC AUC (DeLong, DeLong and Clarke-Pearson 1988).
    """
    result = np.empty(len(scores))
    for side, sign in ((positive, 1), (~positive, -1)):
        own, others = sign * scores[side], np.sort(sign * scores[~side])
        result[side] = (np.searchsorted(others, own) + np.searchsorted(others, own, "right")) / (2 * len(others))
    return result


def auc_influence(positive: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """The ROC AUC over the repeats of `scores`, and each case's part in its deviation."""
    places = np.mean([placements(positive, repeat) for repeat in scores], axis=0)
    auc = float(places[positive].mean())
    return auc, (places - auc) / np.where(positive, positive.sum(), (~positive).sum())


def plain_scores(labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Without intervals. The AUC of one class alone is NaN."""
    classes, present = probabilities.shape[1], np.unique(labels)
    metrics = confusion_metrics(
        np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, -1) / 1
    )
    aucs = [auc_influence(labels == label, probabilities.T[[label]])[0] for label in present if len(present) > 1]
    return {name: float((metrics | {"auc": np.mean(aucs or np.nan)})[name]) for name in PLAIN}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.shape(below)), where=below > 0)
