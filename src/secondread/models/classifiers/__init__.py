"""The classifiers by name."""

from secondread.models.classifiers.base import Classifier
from secondread.models.classifiers.bayes import NaiveBayes
from secondread.models.classifiers.neighbors import NearestNeighbors
from secondread.models.classifiers.network import Network
from secondread.models.classifiers.svm import LinearSVM, PolynomialSVM, RadialSVM
from secondread.models.classifiers.tree import Tree

CLASSIFIERS: dict[str, type[Classifier]] = {
    "svm_linear": LinearSVM,
    "svm_rbf": RadialSVM,
    "svm_poly": PolynomialSVM,
    "tree": Tree,
    "knn": NearestNeighbors,
    "naive_bayes": NaiveBayes,
    "network": Network,
}
