"""The classifiers by name."""

from secondread.models.classifiers import (
    bayes,
    boosters,
    boosting,
    head,
    logistic,
    neighbors,
    network,
    ridge,
    svm,
    tree,
)
from secondread.models.classifiers.base import Classifier

CLASSIFIERS: dict[str, type[Classifier]] = {
    "svm": svm.AnySVM,
    "svm_linear": svm.LinearSVM,
    "svm_rbf": svm.RadialSVM,
    "svm_poly": svm.PolynomialSVM,
    "tree": tree.Tree,
    "random_forest": tree.RandomForest,
    "extra_trees": tree.ExtraTrees,
    "adaboost": boosting.AdaBoost,
    "gradient_boosting": boosting.GradientBoosting,
    "hist_boosting": boosters.HistogramBoosting,
    "lightgbm": boosters.LightGBM,
    "xgboost": boosters.XGBoost,
    "knn": neighbors.NearestNeighbors,
    "naive_bayes": bayes.NaiveBayes,
    "logistic": logistic.Logistic,
    "ridge": ridge.Ridge,
    "ridge_rbf": ridge.RadialRidge,
    "ridge_additive": ridge.AdditiveRidge,
    "network": network.SmallNetwork,
    "mlp": network.Perceptron,
    "head": head.Head,
}


def kind_of(voter: str) -> type[Classifier]:
    """A voter is named for its classifier and, if it has one, its view: `ridge_rbf@embedding`."""
    return CLASSIFIERS[voter.partition("@")[0]]
