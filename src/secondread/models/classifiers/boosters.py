"""LightGBM and XGBoost. Their trees are copied into our own table, so that prediction needs neither."""

import re
from typing import Annotated, Any, ClassVar

import numpy as np
import orjson
from pydantic import Field, PositiveInt

from secondread.models.classifiers.base import Arrays
from secondread.models.classifiers.forest import Depth, Forest, Rate, Trees, constant, for_class, joined
from secondread.models.classifiers.growing import Nodes
from secondread.models.rows import Training

_LIGHTGBM_LINES = re.compile(r"^(?:split_feature|threshold|left_child|right_child|leaf_value)=(.*)$", re.MULTILINE)


class LightGBM(Forest):
    title = "LightGBM"
    space = {"leaf_size": [5, 20]}
    options: ClassVar[dict[str, Any]] = {}
    trees: Trees = 100
    depth: Depth = 1000
    rate: Rate = 0.1
    leaf_size: PositiveInt = 20

    def fit(self, training: Training, seed: int) -> Arrays:
        import lightgbm

        classes = training.classes
        settings: dict[str, Any] = (
            {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
        )
        settings |= {
            "learning_rate": self.rate,
            "max_depth": self.depth,
            "min_data_in_leaf": self.leaf_size,
            "seed": seed,
        }
        settings |= {
            "num_threads": 1,
            "verbose": -1,
            "force_row_wise": True,
            "feature_pre_filter": False,
            **self.options,
        }
        data = lightgbm.Dataset(training.values, training.labels, weight=training.weights, params=settings)
        booster = lightgbm.Booster(settings, data)
        for _ in range(self.trees):
            if booster.update():  # no split is left to make
                break
        lines = [np.array(line.split(), float) for line in _LIGHTGBM_LINES.findall(booster.model_to_string())]
        trees = [constant(np.zeros(classes))]
        for number in range(len(lines) // 5):
            column, threshold, left, right, leaves = lines[5 * number : 5 * number + 5]
            # The leaves follow the inner nodes, and child -1 is the first leaf.
            own, nothing = len(column) + np.arange(len(leaves)), np.zeros(len(leaves))
            left, right = (np.append(np.where(side < 0, len(column) - 1 - side, side), own) for side in (left, right))
            nodes = Nodes(
                np.append(column, nothing).astype(int),
                np.append(threshold, nothing),
                left.astype(int),
                right.astype(int),
            )
            values = np.append(np.zeros(len(column)), leaves)
            trees.append((nodes, for_class(values, 1 if classes == 2 else number % classes, classes)))
        return joined(trees)


class HistogramBoosting(LightGBM):
    """scikit-learn's `HistGradientBoostingClassifier` is LightGBM's algorithm with these settings."""

    title = "Histogram boosting"
    options = {"min_data_in_bin": 1, "enable_bundle": False}


class XGBoost(Forest):
    title = "XGBoost"
    space = {"depth": [2, 6]}
    trees: Trees = 100
    depth: Depth = 6
    rate: Rate = 0.3
    subsample: Annotated[float, Field(gt=0, le=1)] = 1.0

    def fit(self, training: Training, seed: int) -> Arrays:
        import xgboost

        classes = training.classes
        settings: dict[str, Any] = (
            {"objective": "binary:logistic"} if classes == 2 else {"objective": "multi:softprob", "num_class": classes}
        )
        settings |= {"eta": self.rate, "max_depth": self.depth, "subsample": self.subsample, "base_score": 0.5}
        settings |= {"tree_method": "exact" if len(training.labels) < 500 else "hist", "nthread": 1, "seed": seed}
        data = xgboost.DMatrix(training.values, training.labels, weight=training.weights, nthread=1)
        # Its random numbers carry on within a thread unless they are seeded for each round.
        booster = xgboost.Booster(settings | {"seed_per_iteration": True}, [data])
        for number in range(self.trees):
            booster.update(data, number)
        model = orjson.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees = []
        for tree, label in zip(model["trees"], model["tree_info"], strict=True):
            left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
            own, leaf, numbers = np.arange(len(left)), left < 0, np.array(tree["split_conditions"], np.float32)
            below = np.nextafter(numbers, -np.inf).astype(float)  # it goes left only below the threshold
            nodes = Nodes(
                np.where(leaf, 0, tree["split_indices"]), below, np.where(leaf, own, left), np.where(leaf, own, right)
            )
            trees.append((nodes, for_class(numbers, 1 if classes == 2 else label, classes)))
        return joined(trees)
