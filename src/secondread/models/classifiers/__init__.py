"""The classifiers by name."""

from secondread.models.classifiers import bayes, boosters, boosting, head, logistic, neighbors, network, svm, tree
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
    "network": network.SmallNetwork,
    "mlp": network.Perceptron,
    "head": head.Head,
}
