"""The conditions under which classifiers are fitted."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits


@contextmanager
def steady() -> Iterator[None]:
    """BLAS keeps to one thread, as its rounding would otherwise depend on the number of workers. And a
    solver that stops at its limit of steps is no news: tuning judges it by its score like any other."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn's network turns Ctrl-C into this warning, and would carry on half trained.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            yield
        except UserWarning as warning:
            raise KeyboardInterrupt if "Training interrupted" in str(warning) else warning from None
